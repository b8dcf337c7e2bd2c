"""The matrix's app on gRPC, with the pool of ten threads that gRPC's examples use. See README.md."""

import os
from concurrent.futures import ThreadPoolExecutor

import app
import grpc

SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"


def serve(path):
    app.run_blocking_part(*app.parse(path))
    return not app.DEPENDENCY_HOST or app.query_sync()


def check(_request, _context):
    return SERVING if serve("/health") else NOT_SERVING


def get(request, context):
    if not serve(request.decode()):
        context.abort(grpc.StatusCode.UNAVAILABLE, "the query failed")
    return b"done\n"


def service(name, method, handler):
    return grpc.method_handlers_generic_handler(name, {method: grpc.unary_unary_rpc_method_handler(handler)})


services = [service("grpc.health.v1.Health", "Check", check), service("matrix.App", "Get", get)]
server = grpc.server(ThreadPoolExecutor(10), services)
server.add_insecure_port(f"{os.environ['HOST']}:{os.environ['PORT']}")
server.start()
server.wait_for_termination()
