"""The table of scenarios, which the modules beside this one fill."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.matrix.pod import Layout, Pod

# Brings the condition about and holds it. Returns what it measured of it, or raises NotProduced.
Script = Callable[[Pod], str]


@dataclass(frozen=True)
class Scenario:
    name: str
    must_live: bool
    script: Script
    layout: Layout
    runtimes: tuple[str, ...]  # Empty for all.


SCENARIOS: dict[str, Scenario] = {}


def _registrar(must_live: bool) -> Callable[..., Callable[[Script], Script]]:
    def named(name: str, runtimes: tuple[str, ...] = (), **layout) -> Callable[[Script], Script]:
        def register(script: Script) -> Script:
            SCENARIOS[name] = Scenario(name, must_live, script, Layout(**layout), runtimes)
            return script

        return register

    return named


lives = _registrar(must_live=True)
dies = _registrar(must_live=False)
