"""How each server's app is built and started."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

APPS = Path(__file__).parent / "apps"
BUILD = Path(__file__).parents[2] / "build" / "matrix"
TOMCAT = "/usr/share/java/tomcat10-embed-core.jar:/usr/share/java/jakarta-annotation-api.jar"
JAVA = "java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xmx128m"
PHP_FPM = "php-fpm8.2 --force-stderr --fpm-config {apps}/php-fpm.conf"


@dataclass(frozen=True)
class Build:
    name: str  # Of the folder that it makes, among the apps.
    sources: str  # A pattern under apps/.
    make: Callable[[Path], None]


def _make_go(folder: Path) -> None:
    subprocess.run(["env", "CGO_ENABLED=0", "go", "build", "-o", folder / "app", APPS / "app.go"], check=True)


def _make_classes(folder: Path) -> None:
    subprocess.run(["javac", "-cp", TOMCAT, "-d", folder, *APPS.glob("*.java")], check=True)


def _make_next(folder: Path) -> None:
    project = shutil.copytree(APPS / "node", folder.with_name("next-project"), dirs_exist_ok=True)
    for command in ("npm ci --ignore-scripts --no-audit --no-fund", "node_modules/.bin/next build"):
        environment = os.environ | {"NEXT_TELEMETRY_DISABLED": "1"}
        subprocess.run(command.split(), cwd=project, env=environment, stdout=sys.stderr, check=True)
    shutil.copytree(project / ".next/standalone", folder, symlinks=True, dirs_exist_ok=True)
    shutil.rmtree(project)


GO = Build("go", "app.go", _make_go)
CLASSES = Build("classes", "*.java", _make_classes)
NEXT = Build("next", "node/**/*", _make_next)


@dataclass(frozen=True)
class Server:
    name: str
    command: str  # Run in the folder that `install` fills.
    programs: str  # Needed on PATH.
    build: Build | None = None
    several_workers: bool = False  # Processes, or a pool of threads.
    blocking_workers: int | None = None  # Set where even a request that only waits holds a worker.
    slow_boot: bool = False  # Its author would write a startup probe.
    fastcgi: str = ""  # Where it listens, if nginx must stand in front.
    grpc: bool = False


SERVERS = [
    Server("next", "env HOSTNAME={host} node next/server.js", "node npm", NEXT, slow_boot=True),
    Server("php-unix", PHP_FPM, "php-fpm8.2", several_workers=True, fastcgi="{scratch}/php.sock"),
    Server("php-tcp", PHP_FPM, "php-fpm8.2", several_workers=True, fastcgi="127.0.0.1:9000"),
    Server(
        "puma",
        "puma --environment production --bind tcp://{host}:{port}",
        "puma",
        several_workers=True,
        slow_boot=True,
    ),
    Server(
        "tomcat",
        f"{JAVA} -cp classes:{TOMCAT} TomcatApp",
        "javac",
        CLASSES,
        several_workers=True,
        slow_boot=True,
    ),
    Server(
        "uwsgi",
        "uwsgi_python3 --http-socket {host}:{port} --master --processes 3 --disable-logging -w app:wsgi",
        "uwsgi_python3",
        several_workers=True,
    ),
    Server("grpc", "/usr/bin/python3 grpc_app.py", "python3", several_workers=True, grpc=True),
    Server("node", "node node/server.mjs", "node"),
    Server("cluster", "env WORKERS=2 node node/server.mjs", "node", several_workers=True),
    Server(
        "uvicorn", "uvicorn --host {host} --port {port} --lifespan off --no-access-log app:asgi", "uvicorn"
    ),
    # With a timeout gunicorn would replace hung workers itself, and leave no hang to find.
    Server(
        "gunicorn",
        "gunicorn --bind {host}:{port} --workers 3 --timeout 0 --preload app:wsgi",
        "gunicorn",
        several_workers=True,
        blocking_workers=3,
    ),
    Server("go", "go/app", "go", GO),
    Server("java", f"{JAVA} -cp classes App", "javac", CLASSES, several_workers=True),
]


def _built(build: Build) -> Path:
    """The build's folder, made again only if a source has changed."""
    sources = sorted(path for path in APPS.glob(build.sources) if path.is_file())
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    folder, stamp = BUILD / build.name, BUILD / f"{build.name}.sha256"
    if not (folder.exists() and stamp.exists() and stamp.read_text() == digest):
        print(f"building {folder}", file=sys.stderr)
        stamp.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build.make(folder)
        stamp.write_text(digest)
    return folder


def install(servers: set[Server], folder: Path) -> None:
    """Puts the apps in a folder that their unprivileged user can read, as a checkout may not be."""
    shutil.copytree(APPS, folder)
    for build in {server.build for server in servers if server.build}:
        shutil.copytree(_built(build), folder / build.name, symlinks=True)
    subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
