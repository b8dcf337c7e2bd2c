"""The process behind FakeApp. Commands come as JSON lines, on a thread that a blocked loop leaves running."""

import asyncio
import contextlib
import itertools
import json
import socket
import struct
import sys
import threading
import time
from typing import Any


class Server:
    def __init__(self, host: str, port: int, backlog: int) -> None:
        self._replies: dict[str, list[dict[str, Any]]] = {}
        self._requests: list[tuple[str, int]] = []
        self._stalls: list[float] = []
        self._open: set[int] = set()
        self._numbers = itertools.count(1)
        self._loop = asyncio.new_event_loop()
        self._serving = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._listener = self._loop.run_until_complete(
            asyncio.start_server(self._serve, host, port, backlog=backlog)
        )

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        number = next(self._numbers)
        self._open.add(number)
        with contextlib.suppress(OSError, EOFError), contextlib.closing(writer):
            while await self._exchange(number, reader, writer):
                pass
        self._open.remove(number)

    async def _exchange(
        self, number: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> bool:
        head = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").rstrip()
        replies = self._replies.get(head.split(" ")[1]) or self._replies["*"]
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        self._requests.append((head, number))
        if reply["delay"]:
            await asyncio.sleep(reply["delay"])
        time.sleep(reply["block"])
        writer.write(reply["data"].encode("latin-1"))
        await writer.drain()
        match reply["then"]:
            case "hold":
                await reader.read()
            case "reset":
                no_linger = struct.pack("ii", 1, 0)
                writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_linger)
            case "flood":
                while True:
                    writer.write(b"x" * 4096)
                    await writer.drain()
                    await asyncio.sleep(0.005)
        return bool(reply["then"] == "keep")

    def answer(self, path: str, replies: list[dict[str, Any]]) -> None:
        self._replies[path] = replies
        if not self._serving.is_alive():  # Not before there is something to answer with.
            self._serving.start()

    def requests(self) -> list[tuple[str, int]]:
        return self._requests.copy()

    def open_connections(self) -> int:
        return len(self._open)

    def stall(self, seconds: float) -> None:
        begun = threading.Event()

        def block() -> None:
            start = time.monotonic()
            begun.set()
            time.sleep(seconds)
            self._stalls.append(time.monotonic() - start)

        self._loop.call_soon_threadsafe(block)
        begun.wait()

    def stalls(self) -> list[float]:
        return self._stalls.copy()

    def close_listener(self) -> None:
        self._loop.call_soon_threadsafe(self._listener.close)


def main() -> None:
    server = Server(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
    for line in sys.stdin:  # Ends with the test's process, however that ends.
        command, *arguments = json.loads(line)
        print(json.dumps(getattr(server, command)(*arguments)), flush=True)


if __name__ == "__main__":
    main()
