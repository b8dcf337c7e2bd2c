"""inject and lint with long Lists, little memory, few descriptors and signals."""

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.harness.sidecar import ROOT, binary, run_command

ORIGINAL = (ROOT / "k8s/before.yaml").read_text()


def limited(limit, *arguments):
    command = ["sh", "-c", f'ulimit {limit}; exec "$@"', "sh", binary(), *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def long_list(count):
    """With `kind` last, as kubectl writes it."""
    item = json.dumps(yaml.safe_load(ORIGINAL))
    return {"items": [json.loads(item.replace('"web"', f'"web-{n}"')) for n in range(count)], "kind": "List"}


@pytest.mark.parametrize(
    "dump",
    [
        json.dumps,
        lambda data: json.dumps(data, indent=1),
        lambda data: yaml.dump(data, Dumper=yaml.CSafeDumper),
    ],
    ids=["one-line", "json", "yaml"],
)
def test_a_long_list_goes_through_every_command_in_less_memory_than_it_takes_whole(dump, tmp_path):
    count, memory = 1000, "-d 32768"  # KiB
    path = tmp_path / "list"
    path.write_text(original := dump(long_list(count)))
    assert limited(memory, "lint", path).stdout.count("[shared-route]") == count
    injected = limited(memory, "inject", "--peers", path)
    assert (injected.returncode, injected.stdout.count("/livez")) == (0, count)

    diff = limited(memory, "inject", "--peers", "--diff", path).stdout
    subprocess.run(["patch", "--quiet", "--fuzz=0", path], input=diff, text=True, check=True)
    assert path.read_text() == injected.stdout
    linted = limited(memory, "lint", path)
    assert (linted.returncode, linted.stdout) == (0, "")
    assert limited(memory, "inject", "--remove", "--in-place", path).returncode == 0
    assert yaml.load(path.read_text(), yaml.CSafeLoader) == yaml.load(original, yaml.CSafeLoader)


@pytest.mark.parametrize("command", ["inject", "lint"])
def test_running_out_of_memory_says_so(command, tmp_path):
    path = tmp_path / "one-document.yaml"
    path.write_text("kind: Pod\nvalues: [" + "a, " * 1_000_000 + "]\n")
    result = limited("-d 32768", command, path)
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("out of memory")


def test_a_failed_read_back_exits_1_and_changes_no_file(tmp_path):
    good, bad = tmp_path / "good.yaml", tmp_path / "bad.yaml"
    good.write_text(ORIGINAL)
    bad.write_text(
        "kind: Pod\nspec:\n  containers:\n  - {name: a, livenessProbe: {httpGet: {port: 80}}}\n"
        "metadata:\n  note: |\n    no final line break"
    )
    result = run_command("inject", "--in-place", good, bad)
    assert result.returncode == 1
    assert f"{bad}:1:1: inject's own error" in result.stderr
    assert "end the file with a line break" in result.stderr
    assert good.read_text() == ORIGINAL


def is_writing_in(process, folder):
    with contextlib.suppress(OSError):
        for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
            target = descriptor.readlink()
            if target.parent == folder and target.suffix != ".yaml":
                return True
    return False


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_an_interrupted_in_place_leaves_no_draft(name, tmp_path):
    original = ORIGINAL + "# padding\n" * 100_000
    paths = [tmp_path / f"{number}.yaml" for number in range(30)]
    for _ in range(10):  # The signal may come too late.
        for path in paths:
            path.write_text(original)
        with subprocess.Popen(
            [binary(), "inject", "--in-place", *paths],
            preexec_fn=lambda: [
                signal.signal(each, signal.SIG_DFL) for each in (signal.SIGINT, signal.SIGHUP)
            ],
        ) as process:
            while process.poll() is None and not is_writing_in(process, tmp_path):
                pass
            process.send_signal(signal.Signals[name])
        if process.returncode != 0:
            break
    assert process.returncode == -signal.Signals[name]
    assert sorted(tmp_path.iterdir()) == sorted(paths)
    assert {path.read_text() for path in paths} in ({original}, {run_command("inject", paths[0]).stdout})


def test_in_place_takes_more_files_than_it_has_descriptors(tmp_path):
    paths = [tmp_path / f"{number}.yaml" for number in range(60)]
    for path in paths:
        path.write_text(ORIGINAL)
    assert limited("-n 20", "inject", "--in-place", *paths).returncode == 0
    assert len(os.listdir(tmp_path)) == len(paths)
    assert all("/livez" in path.read_text() for path in paths)
