"""How each runtime's app is built and started."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

APPS = Path(__file__).parent / "apps"
BUILD = Path(__file__).parents[2] / "build" / "matrix"


@dataclass(frozen=True)
class Runtime:
    name: str
    command: str  # Run in the folder that `install` fills.
    program: str  # Needed on PATH.
    blocking_workers: int | None = None  # Set where a request holds a whole worker to its end.


RUNTIMES = [
    Runtime("node", "node app.mjs", "node"),
    Runtime("cluster", "env WORKERS=2 node app.mjs", "node"),
    Runtime(
        "uvicorn",
        "uvicorn --host {host} --port {port} --lifespan off --no-access-log app:asgi",
        "uvicorn",
    ),
    # With a timeout gunicorn would replace hung workers itself, and leave no hang to find.
    Runtime(
        "gunicorn",
        "gunicorn --bind {host}:{port} --workers 3 --timeout 0 --preload app:wsgi",
        "gunicorn",
        blocking_workers=3,
    ),
    Runtime("go", "./app", "go"),
    Runtime("java", "java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xmx128m App", "javac"),
]


def _compile(source: str, product: str, command: list[str]) -> None:
    built = BUILD / product
    if not built.exists() or built.stat().st_mtime < (APPS / source).stat().st_mtime:
        subprocess.run([*command, str(APPS / source)], check=True)


def install(names: set[str], folder: Path) -> None:
    """Puts the apps in a folder that their unprivileged user can read, as a checkout may not be."""
    BUILD.mkdir(parents=True, exist_ok=True)
    if "go" in names:
        _compile("app.go", "app", ["env", "CGO_ENABLED=0", "go", "build", "-o", str(BUILD / "app")])
    if "java" in names:
        _compile("App.java", "App.class", ["javac", "-d", str(BUILD)])
    for file in [APPS / "app.mjs", APPS / "app.py", *BUILD.iterdir()]:
        Path(shutil.copy(file, folder)).chmod(0o755)
