"""Scenarios on a real kubelet. scripts/e2e prepares the cluster and runs them inside its network."""

import contextlib
import fcntl
import os
from pathlib import Path

import pytest

from tests.cluster.kube import Namespace


@pytest.fixture(autouse=True)
def results():
    if "E2E_RESULTS" not in os.environ:
        pytest.skip("needs a cluster: run scripts/e2e")
    return Path(os.environ["E2E_RESULTS"])


@pytest.fixture(autouse=True)
def turn(request, results):
    """Tests run side by side, but one that is marked `alone` has the cluster to itself."""
    with (results / "turn.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if request.node.get_closest_marker("alone") else fcntl.LOCK_SH)
        yield


@pytest.fixture
def new_namespace():
    with contextlib.ExitStack() as stack:
        made = []

        def create(name):
            made.append(stack.enter_context(Namespace(name)))
            return made[-1]

        yield create
        for namespace in made:
            print(namespace.describe())  # pytest shows it only for a test that failed.


@pytest.fixture
def namespace(new_namespace):
    return new_namespace("test")


@pytest.fixture
def measured(record_property, request, results):
    """Adds a line to the figures printed at the end, and to the scenario's own file."""
    path = results / f"{request.node.name.removeprefix('test_')}.txt"
    path.unlink(missing_ok=True)

    def add(text):
        record_property("measured", text)
        with path.open("a") as file:
            print(text, file=file)

    return add


def pytest_configure(config):
    config.addinivalue_line("markers", "long: takes over three minutes")
    config.addinivalue_line("markers", "alone: needs a kubelet that no other test slows down")


def pytest_collection_modifyitems(config, items):
    """xdist first gives each worker two tests in a row. Make those a slow one and a quick one."""
    quick_files = ["test_image.py", "test_manifests.py", "test_component.py"]

    def quickness(item):
        if item.path.name in quick_files:
            return quick_files.index(item.path.name)
        return -2 if item.get_closest_marker("long") else -1

    items.sort(key=quickness)
    workers = getattr(config, "workerinput", {}).get("workercount", 0)
    if len(items) >= 2 * workers:
        for index in range(workers):
            items.insert(2 * index + 1, items.pop())


def pytest_terminal_summary(terminalreporter):
    reports = terminalreporter.getreports("passed") + terminalreporter.getreports("failed")
    for text in sorted(
        text for report in reports for key, text in report.user_properties if key == "measured"
    ):
        terminalreporter.write_line(text)
