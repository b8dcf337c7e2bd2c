"""An outage of the database stops every limit, so the sidecar must report exactly the real ones."""

import socket

import pytest

from tests.harness.fake_app import NO_ANSWER
from tests.harness.mounted import MountedFile
from tests.harness.ports import free_port
from tests.harness.postgres import PASSWORD, USER, Postgres
from tests.harness.waiting import holds_for, wait_until

LIMITS = {
    "database.interval": "200ms",
    "readiness.budget": "500ms",
    "liveness.hung_after": "2s",
    "liveness.stuck_after": "2s",
    "liveness.give_up_after": "3s",
}
ALWAYS_CHECKS = {**LIMITS, "readiness.on_database_outage": "unready"}
UNHURRIED = {"liveness.hung_after": "6s", "liveness.stuck_after": "6s", "liveness.give_up_after": "1m"}


def last_check(sidecar):
    return sidecar.status()["evidence"]["database"]


def wait_for_outcome(sidecar, outcome):
    wait_until(lambda: last_check(sidecar)["outcome"] == outcome, lambda: f"{outcome}: {sidecar.log()}")


@pytest.fixture
def resolving(tmp_path):
    """A command prefix under which the name `db` has these addresses."""

    def prefix(*addresses):
        hosts = tmp_path / "hosts"
        hosts.write_text("".join(f"{address} db\n" for address in addresses))
        mount = 'mount --bind "$0" /etc/hosts && exec "$@"'
        return ["env", "RESOLV_MULTI=on", "unshare", "--mount", "sh", "-c", mount, hosts]

    return prefix


@pytest.mark.sanitized
@pytest.mark.parametrize("named_in", ["the URL", "PGHOST"])
def test_silent_addresses_behind_a_name_are_no_outage(app, enter, start_sidecar, resolving, named_in):
    postgres = enter(Postgres(host="127.0.0.4"))
    silent = ["127.0.0.2", "127.0.0.3"]
    for address in silent:
        enter(socket.create_server((address, postgres.port)))
    url = f"port={postgres.port} user={USER} password={PASSWORD} dbname=postgres"
    url, env = (url, {"PGHOST": "db"}) if named_in == "PGHOST" else (f"host=db {url}", {})
    settings = {**ALWAYS_CHECKS, **UNHURRIED, "database.url": url}
    sidecar = start_sidecar(app, settings, env=env, prefix=resolving(*silent, postgres.host))
    wait_for_outcome(sidecar, "up")
    assert sidecar.metric("database_connections_total") == 3
    assert "database: down" not in sidecar.log()


def test_an_address_that_falls_silent_is_no_outage_while_another_answers(
    app, enter, start_sidecar, resolving
):
    first = enter(Postgres(host="127.0.0.2"))
    second = enter(Postgres(host="127.0.0.3", port=first.port))
    settings = {**ALWAYS_CHECKS, **UNHURRIED, "database.url": first.url.replace(first.host, "db")}
    sidecar = start_sidecar(app, settings, prefix=resolving(first.host, second.host))
    wait_for_outcome(sidecar, "up")
    assert first.connections()
    first.freeze()
    wait_until(second.connections, "a connection to the second address")
    assert "database: down" not in sidecar.log()
    second.freeze()
    wait_for_outcome(sidecar, "down")


def test_a_name_that_does_not_resolve_is_named_as_the_cause(app, start_sidecar):
    sidecar = start_sidecar(app, {**ALWAYS_CHECKS, "database.url": "host=db..example user=app"})
    wait_for_outcome(sidecar, "down")
    assert last_check(sidecar)["message"] == "the host's name does not resolve"


def test_the_sidecars_own_refused_connections_do_not_excuse_a_hang(app, enter, start_sidecar, resolving):
    postgres = enter(Postgres(host="127.0.0.4"))
    url = postgres.url_with("wrong").replace(postgres.host, "db")  # So that each check connects again.
    settings = {**LIMITS, "liveness.stuck_after": "5m", "liveness.give_up_after": "5m", "database.url": url}
    sidecar = start_sidecar(app, settings, prefix=resolving("127.0.0.2", "127.0.0.3", postgres.host))
    sidecar.wait_for_ready()
    app.freeze()
    assert sidecar.wait_for_state("dead", "waiting")["reason"] == "hung"
    assert sidecar.metric("database_connections_total") >= 6


@pytest.fixture
def outage(app, postgres, start_sidecar, tmp_path):
    """A sidecar whose app is silent while its database is down, and the Secret that holds the URL."""
    secret = MountedFile(tmp_path / "secret", "url", postgres.url)
    sidecar = start_sidecar(app, {**LIMITS, "database.url_file": secret.path})
    sidecar.wait_for_ready()
    wait_until(postgres.logins, "the first check")
    wait_until(lambda: not postgres.connections(), "the first check to end")
    postgres.stop()
    app.answer(NO_ANSWER)
    sidecar.wait_for_state("waiting")
    return sidecar, secret


def assert_outlasts_the_limits(sidecar):
    holds_for(4, lambda: sidecar.state() == "waiting", sidecar.log)
    assert last_check(sidecar)["outcome"] == "down"
    assert sidecar.status()["last_death"] is None


@pytest.mark.sanitized
def test_a_password_rotated_during_an_outage_does_not_end_the_proof(postgres, outage):
    sidecar, secret = outage
    secret.swap(postgres.url_with("rotated", user="next"))
    sidecar.wait_for_log("settings reloaded")
    assert_outlasts_the_limits(sidecar)


@pytest.mark.parametrize("fault", ["missing", "empty"])
def test_a_secret_that_cannot_be_read_does_not_end_the_proof(outage, fault):
    sidecar, secret = outage
    if fault == "missing":
        secret.path.resolve().unlink()
    else:
        secret.swap("")
    assert "database.url_file" in sidecar.wait_for_log("database: going on with the last URL")
    assert_outlasts_the_limits(sidecar)


def test_another_server_proves_nothing_until_it_has_passed(postgres, outage):
    sidecar, secret = outage
    secret.swap(postgres.url.replace(str(postgres.port), str(free_port())))
    sidecar.wait_for_state("dead")


def test_with_writable_a_read_only_primary_shows_while_the_app_is_healthy(app, postgres, start_sidecar):
    settings = {**LIMITS, **UNHURRIED, "readiness.budget": "5s", "database.writable": True}
    sidecar = start_sidecar(app, {**settings, "database.url": postgres.url})
    sidecar.wait_for_ready()
    holds_for(1, lambda: postgres.logins() <= 1, "one connection serves every check")

    for read_only, up in ("on", 0), ("off", 1):
        postgres.sql(f"ALTER SYSTEM SET default_transaction_read_only = {read_only}")
        postgres.sql("SELECT pg_reload_conf()")
        wait_until(lambda up=up: sidecar.metrics().get("stillalive_database_up") == up, sidecar.log)
        holds_for(0.5, lambda: sidecar.ready() and sidecar.state() == "healthy", sidecar.log)
