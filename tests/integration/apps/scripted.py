"""Servers and callers as threads of the test, for pods whose every socket a test must arrange."""

import contextlib
import ctypes
import socket
import subprocess
import threading

POD_IP = "192.0.2.2"
OUTSIDE_IP = "192.0.2.1"


def response(status=200):
    return f"HTTP/1.1 {status} Scripted\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode()


@contextlib.contextmanager
def as_user(user):
    """Sockets that this thread makes meanwhile belong to `user`."""
    libc = ctypes.CDLL(None)
    before = libc.setfsuid(user)
    try:
        yield
    finally:
        libc.setfsuid(before)


class Stage:
    """A context manager. Its threads end with it, and OUTSIDE_IP passes for a host outside the pod."""

    def __init__(self):
        self.over = threading.Event()
        self._listeners = []

    def __enter__(self):
        script = f"address add {POD_IP}/32 dev lo\nroute add local {OUTSIDE_IP} dev lo src {POD_IP}\n"
        subprocess.run(["ip", "-batch", "-"], input=script, text=True, check=True)
        return self

    def __exit__(self, *_):
        self.over.set()
        for listener in self._listeners:
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()

    def start(self, work, *arguments):
        def run():
            with contextlib.suppress(OSError):
                work(*arguments)

        threading.Thread(target=run, daemon=True).start()

    def repeat(self, seconds, work, *arguments):
        def loop():
            while not self.over.wait(seconds):
                with contextlib.suppress(OSError):
                    work(*arguments)

        self.start(loop)

    def listen(self, address):
        family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
        self._listeners.append(socket.create_server(address, family=family, backlog=1024))
        return self._listeners[-1]

    def serve(self, address, reply, one_worker=False):
        """`reply(path, connection)` returns the bytes to send. A number stands for that port."""
        listener = self.listen(("", address) if isinstance(address, int) else address)

        def handle(connection):
            with connection, contextlib.suppress(OSError):
                if request := connection.recv(4096):
                    connection.sendall(reply(request.split()[1].decode(), connection) or b"")

        def accept():
            while connection := listener.accept()[0]:
                handle(connection) if one_worker else self.start(handle, connection)

        self.start(accept)

    def hang(self, *_):
        self.over.wait()


def ask(address, path="/", timeout=None):
    """Returns the answer's first bytes. With no timeout, the socket blocks in connect() too."""
    with socket.socket(socket.AF_UNIX if isinstance(address, str) else socket.AF_INET) as connection:
        connection.settimeout(timeout)
        connection.connect(address)
        connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        return connection.recv(4096)
