"""`--record` keeps the latest evidence, in two parts that can each be replayed."""

import json
import os
import signal

import pytest

from tests.harness.sidecar import run_command
from tests.harness.waiting import wait_until

LARGEST_PART = 2 << 20


@pytest.fixture
def file(tmp_path):
    return tmp_path / "evidence"


@pytest.fixture
def older(file):
    return file.with_name("evidence.1")


@pytest.fixture
def record(app, start_sidecar, file):
    """Runs a sidecar for a moment."""

    def run(settings=None, **options):
        sidecar = start_sidecar(app, {"record": file, **(settings or {})}, **options)
        sidecar.wait_for_state("healthy")
        return sidecar

    return run


def times_in(part):
    """Checks what a replay needs: the limits, and then whole steps in order."""
    limits, *steps = map(json.loads, part.read_text().splitlines())
    times = [step["at"] for step in steps]
    assert "hung_after" in limits and times == sorted(times)
    assert part.stat().st_size <= LARGEST_PART
    return times


def fill(file, size):
    """Repeats the last step until the file has almost this size."""
    text = file.read_text()
    last = text.splitlines(keepends=True)[-1]
    file.write_text(text + last * ((size - len(text)) // len(last)))


@pytest.mark.sanitized
def test_a_full_part_makes_way_and_only_one_older_part_is_kept(record, file, older):
    record().stop()
    for _ in range(2):
        fill(file, LARGEST_PART - 300)
        before = times_in(file)
        sidecar = record()
        wait_until(lambda: 1000 < file.stat().st_size < LARGEST_PART / 2, "a new part")
        sidecar.stop()
        assert times_in(older)[: len(before)] == before
        assert times_in(older)[-1] <= times_in(file)[0]
    assert sorted(file.parent.iterdir()) == [file, older]


@pytest.mark.sanitized
def test_restarts_of_the_container_and_of_the_worker_lose_nothing(record, file):
    record().stop()
    first = times_in(file)
    for _ in range(3):
        sidecar = record()
        os.kill(sidecar.worker_pid(), signal.SIGKILL)
        sidecar.wait_for_log("was replaced")
        sidecar.stop()
    assert times_in(file)[: len(first)] == first
    assert len(times_in(file)) > len(first)


@pytest.mark.parametrize("change", ["other limits", "half a line", "an earlier boot"])
def test_a_part_that_cannot_be_continued_is_kept_as_the_older_one(record, file, older, change):
    record().stop()
    if change == "half a line":
        file.write_text(file.read_text() + '{"at":')
    if change == "an earlier boot":
        os.utime(file, (0, 0))
    before = file.read_text()
    record({"liveness.hung_after": "3s"} if change == "other limits" else {}).stop()
    assert older.read_text() == before
    assert times_in(file)


def test_a_reload_that_changes_the_limits_starts_a_new_part(record, file, older, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("liveness: {start_within: 1m}")
    sidecar = record({"config": config})
    config.write_text("liveness: {start_within: 2m}")
    sidecar.wait_for_log("settings reloaded")
    sidecar.stop()
    assert older.read_text().splitlines()[0] != file.read_text().splitlines()[0]
    assert times_in(older)[-1] <= times_in(file)[0]


def test_a_full_volume_still_gets_the_latest_evidence(record, file):
    mount = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs -o size=8k none "$0" && exec "$@"',
        file.parent,
    ]
    sidecar = record({"app.interval": "1ms"}, prefix=mount)
    sidecar.wait_for_log("--record: steps are being lost")
    inside = type(file)(f"/proc/{sidecar.pid}/root{file}")
    seen = set()

    def first_steps():
        seen.update(inside.read_text().splitlines()[1:2])
        return len(seen)

    wait_until(lambda: first_steps() >= 4, "part after part")


def test_a_file_that_cannot_be_written_is_an_error(app, tmp_path):
    result = run_command("run", f"--app.url={app.url}", f"--record={tmp_path}/absent/file")
    assert result.returncode == 2
    assert "absent/file: No such file" in result.stderr
