"""Free TCP ports that parallel test processes never hand out twice."""

import random
import socket
from collections import deque

# Below Linux's ephemeral range, so that no outgoing connection takes a port before its server does.
_PORTS = range(20000, 30000)
# Bounded, so that a long run does not use up its descriptors. An old port is in use or done with.
_claims: deque[socket.socket] = deque()
_MAX_CLAIMS = 128


def free_port() -> int:
    for port in random.SystemRandom().sample(_PORTS, 200):
        # An abstract socket is a lock that the kernel releases when its process ends.
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0stillalive-harness-port-{port}")
            with socket.socket() as trial:
                trial.bind(("", port))
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        if len(_claims) > _MAX_CLAIMS:
            _claims.popleft().close()
        return port
    raise RuntimeError(f"no free port from {_PORTS.start} to {_PORTS.stop}")
