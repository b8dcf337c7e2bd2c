"""Private PostgreSQL and PgBouncer servers, in temporary folders, for root or any other user."""

import atexit
import functools
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from tests.harness import processes
from tests.harness.certificates import self_signed
from tests.harness.ports import free_port
from tests.harness.waiting import accepts_connections, wait_until

USER = "app"
DATABASE = "postgres"
PASSWORD = "s3cret-Pa55word"

_SMALL_AND_QUICK = {
    "fsync": "off",
    "shared_buffers": "4MB",
    "autovacuum": "off",
    "max_connections": "50",
    "dynamic_shared_memory_type": "mmap",
    "log_connections": "on",
}

_ServerType = TypeVar("_ServerType", bound="_Server")


def _program(name: str) -> str:
    """Debian keeps the server's programs off PATH, in a folder for each version."""
    versions = sorted(
        Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[-3])
    )
    if versions:
        return str(versions[-1])
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    if not found:
        raise RuntimeError(f"{name} is not installed: run scripts/install-packages test")
    return found


def _run(command: Sequence[str | Path], stdin: str = "") -> str:
    # In a session of its own: a signal from the terminal would end initdb and orphan the server that it runs.
    result = subprocess.run(
        command, input=stdin, capture_output=True, text=True, cwd="/", timeout=120, start_new_session=True
    )
    if result.returncode != 0:
        raise ConnectionError(f"{' '.join(map(str, command))} failed: {result.stderr.strip()}")
    return result.stdout.strip()


@functools.cache
def _template() -> Path:
    """A data folder made once a process: copying it is ten times cheaper than initdb."""
    data = Path(tempfile.mkdtemp(prefix="stillalive-initdb-"))
    atexit.register(shutil.rmtree, data, ignore_errors=True)
    processes.give_to_unprivileged(data)
    as_owner = processes.unprivileged_prefix()
    options = "--username=postgres --auth=trust --no-sync --no-locale --encoding=UTF8 --wal-segsize=1"
    _run([*as_owner, _program("initdb"), "-D", data, *options.split()])
    _run(
        [*as_owner, _program("postgres"), "--single", "-F", "-D", data, DATABASE],
        f"CREATE ROLE {USER} LOGIN PASSWORD '{PASSWORD}'\nGRANT ALL ON SCHEMA public TO {USER}\n",
    )
    (data / "pg_hba.conf").write_text(
        "local all all trust\nlocal replication all trust\nhost all all all scram-sha-256\n"
    )
    return data


class _Server:
    """A context manager that starts on entry and removes everything on exit."""

    def __init__(self, host: str, port: int | None, prefix: Sequence[str]) -> None:
        self.host = host
        self.port = port or free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="stillalive-db-"))
        self._prefix = [*prefix, *processes.unprivileged_prefix()]
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self: _ServerType) -> _ServerType:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    def _command(self) -> list[str]:
        raise NotImplementedError

    def _is_up(self) -> bool:
        raise NotImplementedError

    @property
    def url(self) -> str:
        return self.url_with()

    def url_with(self, password: str = PASSWORD, user: str = USER) -> str:
        return f"postgresql://{user}:{password}@{self.host}:{self.port}/{DATABASE}"

    @property
    def pid(self) -> int:
        assert self._process, "the server is not running"
        return self._process.pid

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def start(self: _ServerType) -> _ServerType:
        """Returns once the server takes connections. Also starts a stopped server again."""
        if self._process is None:
            with (self.folder / "log").open("ab") as log:
                processes.give_to_unprivileged(self.folder)
                self._process = subprocess.Popen(
                    [*self._prefix, *self._command()],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd="/",
                    start_new_session=True,
                )
            wait_until(self._is_up, lambda: f"the server to start; log:\n{self.log()}", timeout=60)
        return self

    def stop(self) -> None:
        """Drops every connection and refuses new ones. The data stays, for start()."""
        if self._process:
            processes.end(self._process, self._stop_signal)
            self._process = None

    _stop_signal = signal.SIGTERM

    def freeze(self) -> None:
        """The kernel still accepts connections and bytes, but nothing answers."""
        processes.freeze(self.pid)

    def thaw(self) -> None:
        processes.thaw(self.pid)

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(_Server):
    """`url` logs in as an ordinary user with a password; `sql` runs as the superuser, over a Unix socket."""

    _stop_signal = signal.SIGINT  # PostgreSQL's "fast" shutdown, which does not wait for clients.

    def __init__(
        self,
        settings: Mapping[str, object] | None = None,
        *,
        tls: bool = False,
        host: str = "127.0.0.1",
        port: int | None = None,
        prefix: Sequence[str] = (),
        replica_of: "Postgres | None" = None,
    ) -> None:
        template = _template()
        super().__init__(host, port, prefix)
        self._data = self.folder / "data"
        self._settings = {
            **_SMALL_AND_QUICK,
            "listen_addresses": host,
            "port": self.port,
            "unix_socket_directories": self.folder,
            "ssl": "on" if tls else "off",
            **(settings or {}),
        }
        if replica_of:
            options = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
            _run([_program("pg_basebackup"), *replica_of._superuser(), "-D", self._data, *options])
        else:
            shutil.copytree(template, self._data)
        if tls:
            self_signed(self._data)

    def _command(self) -> list[str]:
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        return [_program("postgres"), "-D", str(self._data), *settings]

    def _is_up(self) -> bool:
        return "\nready" in (self._data / "postmaster.pid").read_text()

    def _superuser(self) -> list[str]:
        return ["-h", str(self.folder), "-p", str(self.port), "-U", "postgres"]

    def sql(self, query: str) -> str:
        return _run([_program("psql"), *self._superuser(), "-d", DATABASE, "-XAtc", query])

    def connections(self) -> list[int]:
        """The server's process ids for the connections now open through `url`."""
        return [
            int(pid) for pid in self.sql(f"SELECT pid FROM pg_stat_activity WHERE usename = '{USER}'").split()
        ]

    def logins(self) -> int:
        """How many connections have ever been made through `url`."""
        return self.log().count(f"connection authorized: user={USER} ")

    def replica(self) -> "Postgres":
        """A streaming replica, not yet started. `SELECT pg_promote()` makes it a primary."""
        return Postgres(replica_of=self)


class PgBouncer(_Server):
    """PgBouncer in front of `server`, pooling by transaction."""

    def __init__(self, server: Postgres, *, port: int | None = None, prefix: Sequence[str] = ()) -> None:
        super().__init__("127.0.0.1", port, prefix)
        (self.folder / "users").write_text(f'"{USER}" "{PASSWORD}"\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n{DATABASE} = host={server.host} port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = {self.host}\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {self.folder}/users\n"
            "pool_mode = transaction\nserver_login_retry = 1\n"
        )

    def _command(self) -> list[str]:
        return [_program("pgbouncer"), str(self.folder / "pgbouncer.ini")]

    def _is_up(self) -> bool:
        return "process up" in self.log() and accepts_connections(self.port)
