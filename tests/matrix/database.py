"""A stand-in for PostgreSQL on its port. The sidecar gets no database.url, so only its sockets matter."""

import contextlib
import socket
import threading

from harness.pod_network import OUTSIDE_IP

DATABASE_PORT = 5432


class Database:
    """Answers each query with a line, until made silent or stopped."""

    def __init__(self) -> None:
        self.silent = False
        self.ignored = 0
        self.connections: set[socket.socket] = set()
        self._listener = socket.create_server((OUTSIDE_IP, DATABASE_PORT))
        threading.Thread(target=self._accept, daemon=True).start()

    def stop(self) -> None:
        for open_socket in [self._listener, *self.connections]:
            open_socket.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                self.connections.add(connection)
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while connection.recv(64):
                if self.silent:
                    self.ignored += 1
                else:
                    connection.sendall(b"1\n")
        self.connections.remove(connection)
