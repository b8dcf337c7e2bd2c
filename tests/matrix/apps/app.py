"""The matrix's app in Python: `asgi` for uvicorn, `wsgi` for gunicorn and uWSGI. See README.md."""

import asyncio
import atexit
import os
import queue
import socket
import threading
import time
from pathlib import Path

WORK_SECONDS = 0.006
POOL_SIZE = 2
DEPENDENCY_HOST = os.environ.get("DEPENDENCY_HOST")
DEPENDENCY = DEPENDENCY_HOST, int(os.environ.get("DEPENDENCY_PORT", 0))
LOGIN, QUERY = (bytes.fromhex(os.environ.get(f"DEPENDENCY_{name}", "")) for name in ("LOGIN", "QUERY"))
FIRST_PROCESS = os.getpid()


def fault():
    return Path(os.environ["FAULT_FILE"]).read_text()


def block_while(name):
    while fault() == name:
        time.sleep(0.05)


def deadlock():
    lock = threading.Lock()
    with lock, lock:
        pass


def beat(client):
    while True:
        time.sleep(0.25)
        os.write(client, b"beat\n")


def start_heartbeat(client):
    threading.Thread(target=beat, args=(os.dup(client.fileno()),), daemon=True).start()


def run_blocking_part(route, seconds):
    """Does all that holds the loop or the worker, and returns the body."""
    current = fault()
    if route == "hang":
        os.write(1, b"hanging\n")
    if current == "deadlock" or route == "hang":
        deadlock()
    while current == "spin":
        pass
    block_while("stall")
    if route == "block":
        time.sleep(seconds)
    if route == "work":
        end = time.thread_time() + WORK_SECONDS
        while time.thread_time() < end:
            pass
        os.write(1, b"worked\n")
    return b"x" * (8 << 20) if route == "large" else b"done\n"


def parse(path):
    route, _, ms = path[1:].partition("/")
    return route, int(ms or 0) / 1000


def new_pool(kind):
    """A slot holds a connection, or None while it has none."""
    pool = kind()
    for _ in range(POOL_SIZE):
        pool.put_nowait(None)
    return pool


async_pool = new_pool(asyncio.Queue)
sync_pool = new_pool(queue.Queue)
leaked = []  # Keeps the garbage collector from closing them.


def release(pool, connection):
    if fault() == "leak":
        leaked.append(connection)
    else:
        pool.put_nowait(connection)


def check_reply(reply):
    if reply[:1] in (b"", b"E"):
        raise ConnectionError("refused")


async def query_async():
    connection = await async_pool.get()
    try:
        messages = [QUERY] if connection else [LOGIN, QUERY]
        reader, writer = connection = connection or await asyncio.open_connection(*DEPENDENCY)
        for message in messages:
            writer.write(message)
            check_reply(await reader.read(4096))
    except OSError:
        connection = None
    release(async_pool, connection)
    return bool(connection)


def query_sync():
    connection = sync_pool.get()
    try:
        messages = [QUERY] if connection else [LOGIN, QUERY]
        connection = connection or socket.create_connection(DEPENDENCY)
        for message in messages:
            connection.sendall(message)
            check_reply(connection.recv(4096))
    except OSError:
        connection = None
    release(sync_pool, connection)
    return bool(connection)


async def asgi(scope, _receive, send):
    route, seconds = parse(scope["path"])
    if fault() == "handlers":
        lock = asyncio.Lock()
        leaked.append(lock)
        async with lock, lock:
            pass
    body = run_blocking_part(route, seconds)
    if route == "heartbeat":
        await send({"type": "http.response.start", "status": 200})
        start_heartbeat(send.__self__.transport.get_extra_info("socket"))
        await asyncio.sleep(3600)
    if route == "wait":
        await asyncio.sleep(seconds)
    status = 200 if not DEPENDENCY_HOST or await query_async() else 503
    headers = [(b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def wsgi(environ, start_response):
    route, seconds = parse(environ["PATH_INFO"])
    if fault() == "handlers":
        deadlock()
    body = run_blocking_part(route, seconds)
    if route == "heartbeat":
        start_heartbeat(environ["gunicorn.socket"])
        start_response("200 OK", [])
        return []
    if route == "wait":
        time.sleep(seconds)
    status = "200 OK" if not DEPENDENCY_HOST or query_sync() else "503 Service Unavailable"
    start_response(status, [("Content-Length", str(len(body)))])
    return [body]


@atexit.register
def linger():
    if os.getpid() == FIRST_PROCESS:
        block_while("linger")


if fault() == "booting":
    os.write(1, b"booting\n")
    block_while("booting")
