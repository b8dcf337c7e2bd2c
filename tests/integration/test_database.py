"""The sidecar's own check of a real PostgreSQL, and what each outage policy makes of it."""

import subprocess

import pytest

from tests.harness.fake_app import NO_ANSWER, http_reply
from tests.harness.postgres import PgBouncer, Postgres
from tests.harness.waiting import holds_for, wait_until

POLICY = "readiness.on_database_outage"
# A slow machine then makes neither the app late nor a check time out.
UNHURRIED = {"database.interval": "200ms", "readiness.budget": "5s", "liveness.hung_after": "6s"}
SHORT_LIMIT = {"readiness.budget": "500ms", "liveness.hung_after": "2s"}


@pytest.fixture
def watch(app, start_sidecar):
    """Starts a sidecar that checks `url` often, and waits for a check with this outcome."""

    def start(url, settings=None, outcome="up"):
        sidecar = start_sidecar(app, {"database.url": url, **UNHURRIED, **(settings or {})})
        wait_until(lambda: last_check(sidecar)["outcome"] == outcome, lambda: f"{outcome}: {sidecar.log()}")
        return sidecar

    return start


def last_check(sidecar):
    return sidecar.status()["evidence"]["database"]


def database_up(sidecar):
    return sidecar.metrics().get("stillalive_database_up")


def wait_for_database(sidecar, up):
    wait_until(lambda: database_up(sidecar) == up, lambda: f"database_up to be {up}; log:\n{sidecar.log()}")


@pytest.mark.sanitized
def test_while_the_app_is_healthy_one_check_is_made_and_no_connection_is_held(postgres, watch):
    sidecar = watch(postgres.url)
    sidecar.wait_for_ready()
    wait_until(lambda: not postgres.connections(), "the connection to be closed")
    holds_for(1.5, lambda: postgres.logins() == 1, "there has been one login")
    assert sidecar.metric("database_connections_total") == 1
    wait_for_database(sidecar, None)


@pytest.mark.sanitized
def test_while_the_app_fails_one_connection_is_reused_and_afterwards_released(app, enter, watch):
    postgres = enter(Postgres({"log_statement": "all"}))
    sidecar = watch(postgres.url)
    sidecar.wait_for_ready()
    app.answer(http_reply(500))
    sidecar.wait_for_state("failing")

    def wait_for_queries(count):
        target = postgres.log().count("pg_is_in_recovery") + count
        wait_until(lambda: postgres.log().count("pg_is_in_recovery") >= target, "more checks")

    wait_for_queries(2)
    held, logins = postgres.connections(), postgres.logins()
    wait_for_queries(4)
    assert len(held) == 1
    assert (postgres.connections(), postgres.logins()) == (held, logins)
    app.answer(http_reply())
    wait_until(lambda: not postgres.connections(), "the connection to be closed")


def test_follow_app_leaves_a_healthy_app_ready_through_an_outage(postgres, watch):
    sidecar = watch(postgres.url)
    sidecar.wait_for_ready()
    postgres.stop()
    holds_for(1, sidecar.ready, sidecar.log)


def test_follow_app_drains_an_app_that_fails_with_the_database(app, postgres, watch):
    sidecar = watch(postgres.url)
    sidecar.wait_for_ready()
    postgres.stop()
    app.answer(http_reply(503))
    wait_for_database(sidecar, 0)
    sidecar.wait_for_state("failing")
    assert (sidecar.live(), sidecar.ready()) == (True, False)


@pytest.mark.sanitized
@pytest.mark.parametrize(("begin", "end"), [("stop", "start"), ("freeze", "thaw")])
def test_unready_drains_a_healthy_app_for_as_long_as_the_outage(postgres, watch, begin, end):
    sidecar = watch(postgres.url, {POLICY: "unready"})
    sidecar.wait_for_ready()
    getattr(postgres, begin)()
    wait_for_database(sidecar, 0)
    assert (sidecar.live(), sidecar.ready()) == (True, False)
    assert "database" in sidecar.get("/readyz?verbose").text
    getattr(postgres, end)()
    sidecar.wait_for_ready()
    assert database_up(sidecar) == 1


@pytest.mark.sanitized
def test_stay_ready_keeps_a_failing_pod_only_while_the_outage_is_confirmed(app, postgres, watch):
    sidecar = watch(postgres.url, {POLICY: "stay_ready"})
    sidecar.wait_for_ready()
    postgres.stop()
    app.answer(http_reply(503))
    wait_for_database(sidecar, 0)
    sidecar.wait_for_state("failing")
    sidecar.wait_for_ready()
    holds_for(1, sidecar.ready, sidecar.log)
    postgres.start()
    sidecar.wait_for_ready(False)


def test_stay_ready_does_not_admit_a_pod_that_was_never_ready(app, postgres, watch):
    app.answer(http_reply(503))
    sidecar = watch(postgres.url, {POLICY: "stay_ready"})
    postgres.stop()
    wait_for_database(sidecar, 0)
    holds_for(1, lambda: not sidecar.ready(), sidecar.log)


@pytest.mark.parametrize("outage", ["stop", pytest.param("freeze", marks=pytest.mark.sanitized)])
def test_an_outage_never_restarts_an_app_that_it_silences(app, postgres, watch, outage):
    sidecar = watch(postgres.url, {**SHORT_LIMIT, "liveness.stuck_after": "2s"})
    sidecar.wait_for_ready()
    getattr(postgres, outage)()
    app.answer(NO_ANSWER)
    sidecar.wait_for_state("waiting")
    sidecar.stays_live(3)
    assert sidecar.status()["last_death"] is None


@pytest.mark.sanitized
def test_a_wrong_password_does_not_turn_liveness_off(app, postgres, watch):
    sidecar = watch(postgres.url_with("wrong"), SHORT_LIMIT, outcome="refusing")
    assert "password authentication failed" in sidecar.wait_for_log("database: .*refuses")
    sidecar.wait_for_ready()
    app.freeze()
    assert sidecar.wait_for_state("dead")["reason"] == "hung"


def test_a_password_that_stops_working_does_not_turn_liveness_off(app, postgres, watch):
    sidecar = watch(postgres.url, SHORT_LIMIT)
    sidecar.wait_for_ready()
    postgres.sql("ALTER ROLE app PASSWORD 'rotated'")
    postgres.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'app'")
    app.freeze()
    assert sidecar.wait_for_state("dead")["reason"] == "hung"


def test_a_database_that_never_answered_does_not_turn_liveness_off(app, postgres, watch):
    postgres.stop()
    sidecar = watch(postgres.url, SHORT_LIMIT, outcome="down")
    sidecar.wait_for_ready()
    app.freeze()
    assert sidecar.wait_for_state("dead")["reason"] == "hung"


def test_a_server_out_of_connections_is_not_an_outage(enter, watch):
    postgres = enter(Postgres({"max_connections": 2, "superuser_reserved_connections": 1}))
    enter(subprocess.Popen(["psql", "-X", postgres.url], stdin=subprocess.PIPE))
    wait_until(postgres.logins, "the last connection to be taken")
    sidecar = watch(postgres.url, {POLICY: "unready"}, outcome="refusing")
    assert "connection slots" in last_check(sidecar)["message"]
    sidecar.wait_for_ready()
    assert database_up(sidecar) == 1


@pytest.mark.sanitized
def test_a_replica_is_an_outage_only_with_writable_and_only_until_promoted(enter, postgres, watch):
    replica = enter(postgres.replica())
    reader = watch(replica.url, {POLICY: "unready"})
    writer = watch(replica.url, {POLICY: "unready", "database.writable": True}, outcome="down")
    reader.wait_for_ready()
    writer.wait_for_log("database: down.*replica")
    assert (writer.live(), writer.ready(), database_up(writer)) == (True, False, 0)
    replica.sql("SELECT pg_promote()")
    writer.wait_for_ready()


@pytest.mark.sanitized
def test_an_outage_is_seen_through_pgbouncer_which_still_takes_logins(enter, postgres, watch):
    sidecar = watch(enter(PgBouncer(postgres)).url, {POLICY: "unready"})
    postgres.stop()
    wait_for_database(sidecar, 0)
    holds_for(1.5, lambda: sidecar.live() and not sidecar.ready(), sidecar.log)
    postgres.start()
    sidecar.wait_for_ready()


def test_a_connection_that_the_server_drops_is_replaced(postgres, watch):
    sidecar = watch(postgres.url, {POLICY: "unready"})
    (first,) = wait_until(postgres.connections, "a connection")
    postgres.sql(f"SELECT pg_terminate_backend({first})")
    wait_until(lambda: set(postgres.connections()) - {first}, "a new connection")
    sidecar.wait_for_ready()


@pytest.mark.sanitized
def test_the_check_works_over_tls(enter, watch):
    postgres = enter(Postgres(tls=True))
    wait_for_database(watch(f"{postgres.url}?sslmode=require", {POLICY: "unready"}), 1)
    assert "SSL enabled" in postgres.log()


def test_a_second_host_is_tried_when_the_first_refuses(enter, postgres, watch):
    down = enter(Postgres())
    down.stop()
    url = postgres.url.replace("@", f"@127.0.0.1:{down.port},")
    wait_for_database(watch(url, {POLICY: "unready"}), 1)


@pytest.mark.parametrize("form", ["{}", "{}\n", "\ufeff{}\r\n"], ids=["bare", "newline", "from Notepad"])
def test_the_connection_string_may_come_from_a_file(postgres, watch, tmp_path, form):
    (tmp_path / "url").write_text(form.format(postgres.url), newline="")
    wait_for_database(watch(None, {"database.url_file": tmp_path / "url", POLICY: "unready"}), 1)
