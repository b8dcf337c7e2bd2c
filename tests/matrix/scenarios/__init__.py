"""Importing the modules in this order fills the table in the order in which it is printed."""

# isort: off
from tests.matrix.scenarios import alive, hung, topologies, measures  # noqa: F401
from tests.matrix.scenarios.table import SCENARIOS, Scenario

__all__ = ["SCENARIOS", "Scenario"]
