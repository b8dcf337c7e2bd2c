"""A one-threaded app with a switch for each fault that needs more than sockets to judge.

Usage: faulty.py PORT [--count-scrape] [--database URL] [--marker TEXT]
"""

import argparse
import asyncio
import base64
import hashlib
import itertools
import os
import socket
import struct
import threading
import time
from urllib.parse import parse_qsl, urlsplit

import psycopg2

parser = argparse.ArgumentParser()
parser.add_argument("port", type=int)
parser.add_argument("--count-scrape", action="store_true", help="the gauge includes the request for it")
parser.add_argument("--database", help="connect once, and never again")
parser.add_argument("--marker", help="text for app.process to find")
options = parser.parse_args()

seen = {}
in_flight = 0
pool = psycopg2.connect(options.database) if options.database else None


def answer(status, body="", headers=""):
    return f"HTTP/1.1 {status} X\r\n{headers}Content-Length: {len(body)}\r\n\r\n{body}".encode()


def compute(seconds):
    os.nice(10)  # Waiting for a CPU is as good a sign of life, and leaves it to the other tests.
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        pass


def pool_works():
    try:
        pool.cursor().execute("SELECT 1")
    except psycopg2.Error:
        return False
    return True


ENDINGS = {
    "good": answer(200, "ok"),
    "error": answer(500, "no"),
    "garbage": b"\x00\xffnot HTTP\r\n\r\n",
    "closed": b"",
    "cut head": b"HTTP/1.1 200 OK\r\nContent-",
    "cut body": b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhalf",
    "ended by close": b"HTTP/1.0 200 OK\n\nok",
    "bad chunk": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    "informational": b"HTTP/1.1 103 Early Hints\r\n\r\n" + answer(204),
    "long body": answer(200, "x" * 20_000),
    "long head": answer(200, headers=f"X: {'x' * 300_000}\r\n"),
    "redirect": answer(302, headers="Location: /health\r\n"),
    "redirect loop": answer(302, headers="Location: /loop\r\n"),
    "redirect to a closed port": answer(302, headers="Location: http://{host}:1/\r\n"),
    "reset": b"",
    "late": answer(200, "ok"),
}
QUICK_ENDINGS = [name for name in ENDINGS if name not in ("late", "long head", "redirect loop")]
endings = itertools.cycle([*ENDINGS, *QUICK_ENDINGS * 20])


async def next_ending(writer):
    ending = next(endings)
    seen[f"ending {ending}"] = seen.get(f"ending {ending}", 0) + 1
    if ending == "reset":
        writer.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0)
        )
        writer.transport.abort()
    elif ending == "late":
        await asyncio.sleep(0.06)
    return ENDINGS[ending].replace(b"{host}", writer.get_extra_info("sockname")[0].encode())


async def websocket(headers, reader, writer):
    digest = hashlib.sha1((headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11").encode())
    writer.write(
        b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        b"Sec-WebSocket-Accept: " + base64.b64encode(digest.digest()) + b"\r\n\r\n"
    )
    await reader.read()
    return b""


async def route(path, query, headers, reader, writer):
    match path:
        case "/health":
            return answer(503 if pool and not pool_works() else 200)
        case "/every-ending":
            return await next_ending(writer)
        case "/loop":
            return ENDINGS["redirect loop"]
        case "/seen":
            return answer(200, "".join(f"{count} {name}\n" for name, count in seen.items()))
        case "/compute":
            asyncio.get_running_loop().call_soon(compute, float(query.get("seconds", "inf")))
        case "/deadlock":
            asyncio.get_running_loop().call_soon(threading.Event().wait)
        case "/panic":
            raise RuntimeError("handler panicked")
        case "/long":
            await reader.read()
        case "/websocket":
            return await websocket(headers, reader, writer)
        case "/metrics":
            return answer(
                200, f'# TYPE requests_in_flight gauge\nrequests_in_flight{{pool="a"}} {in_flight}\n'
            )
        case _:
            return answer(404)
    return answer(200)


async def serve(reader, writer):
    global in_flight
    try:
        request, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
        target = urlsplit(request.split()[1])
        seen[target.path] = seen.get(target.path, 0) + 1
        slots = int(target.path != "/metrics" or options.count_scrape)
        in_flight += slots
        try:
            reply = await route(target.path, dict(parse_qsl(target.query)), headers, reader, writer)
            in_flight -= slots
        except RuntimeError:  # the leak: recovered from, answered with 200, and never counted out
            reply = answer(200)
        if not writer.is_closing():
            writer.write(reply)
    except (asyncio.IncompleteReadError, ConnectionError):
        pass
    finally:
        writer.close()


async def main():
    server = await asyncio.start_server(serve, "0.0.0.0", options.port)
    await server.serve_forever()


asyncio.run(main())
