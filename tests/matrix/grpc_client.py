"""Clients of the gRPC app. Import it only in a cell's own process: gRPC does not survive a fork."""

import contextlib
import functools

import grpc

from tests.harness.kubelet import OWN_GRPC_CONNECTION
from tests.harness.load import Client

METHOD = "/matrix.App/Get"  # Its request is a path.


def call(host: str, port: int, path: str, timeout: float) -> None:
    """Returns when the call has ended, in whatever way."""
    with (
        grpc.insecure_channel(f"{host}:{port}", OWN_GRPC_CONNECTION) as channel,
        contextlib.suppress(grpc.RpcError),
    ):
        channel.unary_unary(METHOD)(path.encode(), timeout)


class GrpcClient(Client):
    """Kept alive, all calls share one connection. A client that gives up cancels its call.

    A process can have only one such load, as grpc.aio serves one event loop.
    """

    def _connect(self) -> grpc.aio.Channel:
        return grpc.aio.insecure_channel(f"{self._load.host}:{self._load.port}", OWN_GRPC_CONNECTION)

    @functools.cached_property
    def _shared(self) -> grpc.aio.Channel:
        return self._connect()

    async def exchange(self, path: str) -> int:
        channel = self._shared if self._load.keep_alive else self._connect()
        try:
            await channel.unary_unary(METHOD)(path.encode())
            return 200
        except grpc.RpcError:
            return 503
        finally:
            if not self._load.keep_alive:
                await channel.close()
