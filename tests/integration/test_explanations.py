"""The log says why each change happened, and neither it nor any route shows a secret."""

import json
import re
from datetime import UTC, datetime

import pytest

from tests.harness.fake_app import NO_ANSWER, Reply, http_reply
from tests.harness.load import BackgroundLoad, Load
from tests.harness.postgres import PASSWORD
from tests.harness.sidecar import flags, run_command
from tests.harness.waiting import holds_for, wait_until

DURATION = r"\d+(\.\d+)? (ms|s)"


@pytest.mark.parametrize(("status", "state"), [(200, "healthy"), (500, "failing")])
def test_nothing_is_logged_in_a_steady_state(app, start_sidecar, status, state):
    app.answer(http_reply(status))
    sidecar = start_sidecar(
        app, {"readiness.budget": "30s", "liveness.hung_after": "1m", "liveness.stuck_after": "1m"}
    )
    sidecar.wait_for_log(f" {state}: ")
    log = sidecar.log()
    steady = (True, status == 200, log)
    holds_for(1.5, lambda: (sidecar.live(), sidecar.ready(), sidecar.log()) == steady, sidecar.log)


@pytest.mark.sanitized
def test_each_change_of_state_is_one_json_line(app, start_sidecar):
    sidecar = start_sidecar(app, {"log.format": "json"})
    for status, state in [(200, "healthy"), (500, "failing"), (200, "healthy")]:
        app.answer(http_reply(status))
        sidecar.wait_for_state(state)
    app.freeze()
    history = sidecar.wait_for_state("dead")["history"]
    sidecar.stop()
    lines = [json.loads(line) for line in sidecar.log().splitlines()]
    changes = [line for line in lines if "state" in line]
    assert [line["state"] for line in changes] == [change["state"] for change in history]
    assert changes[-1]["reason"] == "hung"
    for line in lines:
        assert datetime.fromisoformat(line["time"]).tzinfo == UTC
        assert line["level"] in ("info", "warn", "error") and line["message"]


def test_a_busy_line_gives_the_budget_and_the_progress(app, sidecar):
    app.answer(http_reply(then="keep"))
    with BackgroundLoad(Load(app.port, 20, 60, keep_alive=True)):
        app.answer(NO_ANSWER, path="/health")
        line = sidecar.wait_for_log(r" busy: .*\d+ answers? sent")
    assert re.search(f"late.*800ms.* in the last (second|{DURATION}); not restarting", line)


def test_a_death_is_logged_with_its_reason_duration_and_limit(app, sidecar):
    app.freeze()
    line = sidecar.wait_for_log(" dead")
    assert "hung" in line
    assert re.search(f"for {DURATION}", line)
    assert re.search(r"\b2 ?s\b", line)


def test_log_level_hides_the_lesser_lines(app, start_sidecar):
    sidecar = start_sidecar(app, {"log.level": "warn"})
    sidecar.wait_for_state("healthy")
    app.freeze()
    sidecar.wait_for_log(" dead")
    assert " info " not in sidecar.log()


@pytest.mark.sanitized
@pytest.mark.parametrize("log_format", ["text", "json"])
def test_what_the_app_sends_cannot_forge_a_line_or_break_json(app, start_sidecar, log_format):
    text = '"}\\ \x1b[31m \xff\xfe'
    app.answer(Reply(f"HTTP/1.1 500 {text}\r\n\r\n{text}\nforged line\n"))
    sidecar = start_sidecar(app, {"log.format": log_format})
    sidecar.wait_for_state("failing")
    sidecar.stop()
    assert "\x1b" not in sidecar.log()
    for line in sidecar.log().splitlines():
        time = json.loads(line)["time"] if log_format == "json" else line.split()[0]
        assert datetime.fromisoformat(time).tzinfo == UTC


@pytest.mark.sanitized
def test_no_secret_reaches_the_log_or_a_route(app, postgres, start_sidecar):
    settings = {
        "app.url": app.url_of("/health?token=query-secret"),
        "app.headers": "Authorization: Bearer header-secret",
        "database.url": postgres.url,
        "database.interval": "100ms",
        "log.level": "debug",
    }
    app.answer(http_reply(500))
    sidecar = start_sidecar(None, settings)
    shown = []

    def look_once(words):
        wait_until(lambda: words in sidecar.get("/status").text, words)
        shown.extend(sidecar.get(route).text for route in ("/", "/status", "/metrics", "/readyz?verbose"))
        shown.append(sidecar.get("/livez?verbose").text)

    wait_until(postgres.connections, "a login")
    postgres.sql("ALTER ROLE app PASSWORD 'rotated'")
    postgres.stop()
    look_once("refused")
    postgres.start()
    look_once("password authentication failed")
    shown.append(run_command("status", f"--listen=:{sidecar.port}").stdout)
    shown.append(run_command("check-config", *flags(settings)).stdout)
    sidecar.stop()
    everything = "\n".join([*shown, sidecar.log()])
    assert [secret for secret in (PASSWORD, "query-secret", "header-secret") if secret in everything] == []


SECRET = "hunter2"
ARGUMENTS_WITH_A_SECRET = {
    "a URI": [f"--database.url=postgresql://app:{SECRET}@127.0.0.1/app"],
    "a URI's query": [f"--database.url=postgresql://127.0.0.1/app?password={SECRET}"],
    "keywords": [f"--database.url=host=127.0.0.1 password='a {SECRET}' sslpassword={SECRET}"],
    "an unquoted space": [f"--database.url=host=127.0.0.1 password=a {SECRET}"],
    "an unencoded @": [f"--database.url=postgresql://app:a@{SECRET}@127.0.0.1/app"],
    "an unencoded /": [f"--database.url=postgresql://app:{SECRET}/a@127.0.0.1/app"],
    "an unencoded %": [f"--database.url=postgresql://app:%{SECRET}@127.0.0.1/app"],
    "another database's URL": [f"--database.url=mysql://app:{SECRET}@127.0.0.1/app"],
    "the wrong setting": [f"--database.url-file=postgresql://app:{SECRET}@127.0.0.1/app"],
    "a misspelt flag": [f"--database.uri=postgresql://app:{SECRET}@127.0.0.1/app"],
    "a misspelt flag and a space": ["--database.uri", f"postgresql://app:{SECRET}@127.0.0.1/app"],
    "a header with no colon": [f"--app.headers=Authorization Bearer {SECRET}"],
    "a user in a URL": [f"--lag.url=http://app:{SECRET}@127.0.0.1:3000/"],
}


@pytest.mark.parametrize("arguments", ARGUMENTS_WITH_A_SECRET.values(), ids=ARGUMENTS_WITH_A_SECRET)
def test_check_config_prints_no_secret_even_from_a_mistake(arguments):
    result = run_command("check-config", "--app.url=http://127.0.0.1:3000/", *arguments)
    assert result.returncode in (0, 2)
    assert result.stdout or result.stderr
    assert SECRET not in result.stdout + result.stderr


@pytest.mark.parametrize(
    "line",
    ['url: "postgresql://app:{}@db/app', "uri: postgresql://app:{}@db/app", "postgresql://app:{}@db/app"],
    ids=["an open quote", "a misspelt key", "no key"],
)
def test_an_error_in_the_file_does_not_quote_a_secret(tmp_path, line):
    (tmp_path / "c.yaml").write_text(
        f"app:\n  url: http://127.0.0.1:3000/\ndatabase:\n  {line.format(SECRET)}\n"
    )
    result = run_command("check-config", "--config", tmp_path / "c.yaml")
    assert result.returncode == 2
    assert SECRET not in result.stdout + result.stderr
