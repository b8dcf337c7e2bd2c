"""Runs examples/node-ssr."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence

from tests.harness import processes
from tests.harness.ports import free_port
from tests.harness.sidecar import ROOT
from tests.harness.waiting import accepts_connections, wait_until

HEALTH_PATH = "/api/health/live"


class NodeApp:
    """A context manager; kill() then start() is a restart. `env` takes the variables in the app's README."""

    def __init__(
        self, database_url: str, env: Mapping[str, object] | None = None, *, prefix: Sequence[str] = ()
    ) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}{HEALTH_PATH}"
        variables = {"NODE_ENV": "production", "HOST": "127.0.0.1", "PORT": self.port, **(env or {})}
        self._env = {**os.environ, "DATABASE_URL": database_url, **{k: str(v) for k, v in variables.items()}}
        self._command = [*prefix, "node", str(ROOT / "examples/node-ssr/server.js")]
        self.process: subprocess.Popen[bytes]

    def __enter__(self) -> "NodeApp":
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self, wait: bool = True) -> "NodeApp":
        """With `wait`, returns once the app listens."""
        self.process = subprocess.Popen(
            self._command,
            env=self._env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            if wait:
                wait_until(self._is_up, "node-ssr to listen", timeout=60)
        except BaseException:
            self.kill()
            raise
        return self

    def _is_up(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(
                f"node-ssr exited with {self.process.returncode}; has `npm ci` been run there?"
            )
        return accepts_connections(self.port)

    def hang(self) -> None:
        """Deadlocks the event loop. The listener stays open."""
        self.process.send_signal(signal.SIGUSR2)

    def kill(self) -> None:
        processes.end(self.process, signal.SIGKILL)
