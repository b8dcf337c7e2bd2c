"""The table of scenarios, which the modules beside this one fill."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tests.matrix.pod import Layout, Pod
from tests.matrix.servers import SERVERS

# Brings the condition about and holds it. Returns what it measured of it, or raises NotProduced.
Script = Callable[[Pod], str]


@dataclass(frozen=True)
class Scenario:
    name: str
    must_live: bool
    twinned: bool  # One of the main scenarios, in which the author's own probes are tried too.
    script: Script
    layout: Layout
    servers: Sequence[str]


SCENARIOS: dict[str, Scenario] = {}


def _registrar(must_live: bool, twinned: bool) -> Callable[..., Callable[[Script], Script]]:
    def named(name: str, servers: Sequence[str] = (), **layout) -> Callable[[Script], Script]:
        def register(script: Script) -> Script:
            names = servers or [server.name for server in SERVERS]
            # A live app must survive the strictest rule, and a hung one must be found without it.
            strict = Layout(**{"unanswered_after": must_live, **layout})
            SCENARIOS[name] = Scenario(name, must_live, twinned, script, strict, names)
            return script

        return register

    return named


lives = _registrar(must_live=True, twinned=True)
dies = _registrar(must_live=False, twinned=True)
also_lives = _registrar(must_live=True, twinned=False)
also_dies = _registrar(must_live=False, twinned=False)
