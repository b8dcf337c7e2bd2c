"""The real servers that an app depends on. Each pod has its own, in the namespace outside it."""

import struct
import subprocess
from pathlib import Path

from tests.harness import postgres, processes
from tests.harness.pod_network import OUTSIDE_IP
from tests.harness.waiting import accepts_connections, wait_until


def _with_length(body: bytes) -> bytes:
    return struct.pack("!I", len(body) + 4) + body


class Database(postgres.Postgres):
    """PostgreSQL on its usual port. It asks for no password, so that the apps need no driver."""

    LOGIN = _with_length(f"\0\3\0\0user\0{postgres.USER}\0database\0{postgres.DATABASE}\0\0".encode())
    QUERY = b"Q" + _with_length(b"SELECT 1\0")

    def __init__(self, folder: Path) -> None:
        rules = folder / "pg_hba.conf"
        rules.write_text("local all all trust\nhost all all all trust\n")
        super().__init__({"hba_file": rules}, host=OUTSIDE_IP, port=5432)


class Cache:
    """Redis on its usual port, which is not among the sidecar's dependency ports."""

    LOGIN = b"PING\r\n"
    QUERY = b"GET page\r\n"
    host, port = OUTSIDE_IP, 6379

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.client = ["redis-cli", "-h", self.host]  # A command prefix.

    def start(self) -> "Cache":
        command = ["redis-server", "--bind", self.host, "--protected-mode", "no", "--save", "", "--hz", "1"]
        with (self._folder / "redis.log").open("ab") as log:
            self._process = subprocess.Popen(
                [*processes.unprivileged_prefix(), *command], stdout=log, cwd="/", start_new_session=True
            )
        wait_until(lambda: accepts_connections(self.port, self.host), "Redis to listen")
        return self

    def freeze(self) -> None:
        processes.freeze(self._process.pid)

    def stop(self) -> None:
        processes.end(self._process)

    close = stop


def environment(dependency: Database | Cache) -> dict[str, str]:
    """What tells an app how to ask it: see apps/README.md."""
    return {
        "DEPENDENCY_HOST": dependency.host,
        "DEPENDENCY_PORT": str(dependency.port),
        "DEPENDENCY_LOGIN": dependency.LOGIN.hex(),
        "DEPENDENCY_QUERY": dependency.QUERY.hex(),
    }
