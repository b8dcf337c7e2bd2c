"""Usage: python3 app.py PORT, or gunicorn app:application. /hang takes a lock that it already holds."""

import sys
import threading
from wsgiref.simple_server import make_server


def wait_for_the_cart():
    lock = threading.Lock()
    with lock, lock:
        pass


def application(environ, start_response):
    if environ["PATH_INFO"] == "/hang":
        wait_for_the_cart()
    start_response("200 OK", [])
    return [b"ok"]


if __name__ == "__main__":
    make_server("127.0.0.1", int(sys.argv[1]), application).serve_forever()
