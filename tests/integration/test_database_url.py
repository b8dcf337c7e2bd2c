"""The database's URL is the app's own Secret: any spelling is checked, and none stops the sidecar."""

import socket
from urllib.parse import quote

import pytest

from tests.harness.certificates import self_signed
from tests.harness.mounted import MountedFile
from tests.harness.postgres import PASSWORD, Postgres
from tests.harness.sidecar import run_command
from tests.harness.waiting import wait_until
from tests.integration.apps import cause_of_death

ALWAYS_CHECKS = {
    "readiness.on_database_outage": "unready",
    "database.interval": "200ms",
    "liveness.hung_after": "6s",
}
NEEDS_A_DATABASE = {**ALWAYS_CHECKS, "liveness.unready_after": "1m", "database.writable": True}
ODD_PASSWORD = "a b;c=d&e'f\"g@h/i+j%k\\l?m"

# {login} is user:password@host:port/name, and {place} is host:port/name.
SPELLINGS = {
    "Prisma": "postgresql://{login}?schema=public&connection_limit=5&pool_timeout=2&pgbouncer=true",
    "JDBC": "jdbc:postgresql://{place}?user=app&password={encoded}&currentSchema=a,b&targetServerType=primary"
    "&ApplicationName=My+Shop&ssl=false&connectTimeout=10",
    "JDBC, wrapped": "jdbc:otel:postgresql://{place}?user=app&password={encoded}&",
    "psycopg2": "postgresql+psycopg2://{login}",
    "asyncpg": "postgresql+asyncpg://{login}?prepared_statement_cache_size=0",
    "SQLAlchemy's hosts": "postgresql+psycopg://app:{encoded}@/postgres?host=127.0.0.1:1&host=127.0.0.1:{port}",
    "Django": "postgis://{login}?conn_max_age=600",
    "Rails": "postgres://{login}?pool=5&encoding=unicode&reaping_frequency=10",
    "Doctrine": "pdo-pgsql://{login}?serverVersion=15&charset=utf8",
    "R2DBC": "r2dbc:pool:postgresql://{login}?maxSize=5&options=lock_timeout=10s",
    "pgx": "postgres://{login}?pool_max_conns=10&default_query_exec_mode=exec&search_path=shop",
    "pgx pairs": "host=127.0.0.1 port={port} user=app password='{escaped}' dbname=postgres pool_max_conns=10",
    "GORM": "host=127.0.0.1 user=app password='{escaped}' dbname=postgres port={port} TimeZone=Asia/Shanghai",
    "Npgsql": 'Host=127.0.0.1;Port={port};Username=app;Password="{doubled}";Database=postgres;Pooling=true;',
    "Npgsql's aliases": 'Server = 127.0.0.1:{port}; User Id = app; Pwd = "{doubled}"; DB = postgres',
    "libpq": "host=127.0.0.1 port={port} user=app password='{escaped}' dbname=postgres",
    "quotes and a newline": '"postgresql://{login}"\n',
    "single quotes": "'postgresql://{login}'\r\n",
}


def last_check(sidecar):
    return sidecar.status()["evidence"]["database"]


@pytest.fixture
def check(app, start_sidecar):
    """Gives the sidecar, and the result of its first check of `url`."""

    def start(url, settings=None):
        env = {"STILLALIVE_DATABASE_URL": url}
        sidecar = start_sidecar(app, {**ALWAYS_CHECKS, **(settings or {})}, env=env)
        result = wait_until(
            lambda: (found := last_check(sidecar))["outcome"] != "unchecked" and found,
            sidecar.log,
            timeout=10,
        )
        return sidecar, result

    return start


def outcomes(check, urls, settings=None):
    found = {}
    for name, url in urls.items():
        sidecar, result = check(url, settings)
        sidecar.stop()
        found[name] = result["outcome"]
    return found


@pytest.mark.sanitized
def test_postgresql_is_checked_in_every_drivers_spelling(postgres, check):
    postgres.sql(f"ALTER ROLE app PASSWORD $${ODD_PASSWORD}$$")
    place, encoded = f"127.0.0.1:{postgres.port}/postgres", quote(ODD_PASSWORD, safe="")
    parts = {
        "login": f"app:{encoded}@{place}",
        "place": place,
        "port": postgres.port,
        "encoded": encoded,
        "escaped": ODD_PASSWORD.replace("\\", "\\\\").replace("'", "\\'"),
        "doubled": ODD_PASSWORD.replace('"', '""'),
    }
    urls = {name: spelling.format(**parts) for name, spelling in SPELLINGS.items()}
    assert outcomes(check, urls) == dict.fromkeys(urls, "up")


def test_passwords_that_need_no_quotes_for_their_driver_need_none_here(postgres, check):
    port = postgres.port
    for password, url in {
        "a?b#c@d": postgres.url_with("a?b#c@d"),
        "a b": f"jdbc:postgresql://127.0.0.1:{port}/postgres?user=app&password=a+b",
        "a+b": f"postgresql://127.0.0.1:{port}/postgres?user=app&password=a+b",
        "a;host=b": f"password=a;host=b host=127.0.0.1 port={port} user=app dbname=postgres",
        "pdo": f"pgsql:host=127.0.0.1;port={port};dbname=postgres;user=app;password=pdo",
        "net": f"password=net;host=127.0.0.1;port={port};database=postgres;username=app",
    }.items():
        postgres.sql(f"ALTER ROLE app PASSWORD '{password}'")
        assert outcomes(check, {url: url}) == {url: "up"}


def asking_for_tls(server):
    jdbc = f"jdbc:postgresql://127.0.0.1:{server.port}/postgres?user=app&password={PASSWORD}"
    npgsql = f"Host=127.0.0.1;Port={server.port};Username=app;Password={PASSWORD};Database=postgres"
    queries = ["ssl=true", "ssl=1", "ssl=require", "sslmode=no-verify", "sslMode=REQUIRE&ssl=false"]
    urls = [f"{server.url}?{query}" for query in queries]
    urls += [f"{jdbc}&ssl", f"{jdbc}&ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory"]
    urls += [f"r2dbcs:{server.url}", f"{npgsql};SSL Mode=Require;Trust Server Certificate=true"]
    return {url: url for url in urls}


def test_a_url_that_asks_for_tls_logs_in_over_tls_or_not_at_all(enter, postgres, check):
    secure = enter(Postgres(tls=True))
    assert set(outcomes(check, asking_for_tls(secure)).values()) == {"up"}
    assert secure.log().count("SSL enabled") == secure.logins()
    assert set(outcomes(check, asking_for_tls(postgres)).values()) == {"refusing"}
    assert postgres.logins() == 0


def test_a_url_that_asks_for_a_verified_certificate_gets_one(enter, check, tmp_path):
    server = enter(Postgres(tls=True))
    url = server.url.replace("127.0.0.1", "localhost")
    spellings = [
        url + "?sslmode=verify-full&ssl=true&sslrootcert={}",
        url + "?sslaccept=strict&sslcert={}",
        f"Host=localhost:{server.port};Username=app;Password={PASSWORD};Database=postgres;"
        "SslMode=VerifyFull;Root Certificate={}",
    ]
    for authority, outcome in {
        server.folder / "data/server.crt": "up",
        self_signed(tmp_path)[0]: "refusing",
    }.items():
        urls = {spelling: spelling.format(authority) for spelling in spellings}
        assert outcomes(check, urls) == dict.fromkeys(urls, outcome)


def test_ssl_true_says_that_it_verifies_no_certificate(enter, check):
    url = f"{enter(Postgres(tls=True)).url}?ssl=true"
    assert "warn" in check(url)[0].wait_for_log("verify the server's certificate")
    assert "verify" in run_command("check-config", "--app.url=http://app/", f"--database.url={url}").stderr


UNUSABLE = {
    "MySQL": "mysql://app:HUNTER2@127.0.0.1:3306/shop",
    "SQL Server": "Server=db;Initial Catalog=shop;User Id=app;Password=HUNTER2",
    "MySQL for .NET": "Server=db;Port=3306;Uid=app;Pwd=HUNTER2",
    "PDO for MySQL": "mysql:host=127.0.0.1;dbname=shop;password=HUNTER2",
    "a bare password": "HUNTER2",
    "a slash in the password": "postgres://app:1/HUNTER2?a=b@127.0.0.1/shop",
    "TLS that libpq lacks": "jdbc:postgresql://127.0.0.1/shop?password=HUNTER2&sslhostnameverifier=a.B",
    "too long": "postgres://app:HUNTER2@127.0.0.1/" + "x" * 9000,
    "an empty Secret": "",
    "only a newline": "\n",
}


def assert_runs_without_the_check(sidecar):
    assert "warn" in sidecar.wait_for_log("database: the check is off")
    sidecar.wait_for_ready()
    assert last_check(sidecar)["outcome"] == "unchecked"
    assert "the check is off" in last_check(sidecar)["message"]
    assert "HUNTER2" not in sidecar.log() + sidecar.get("/status").text


@pytest.mark.sanitized
@pytest.mark.parametrize("url", UNUSABLE.values(), ids=UNUSABLE)
def test_a_url_that_cannot_be_used_is_a_warning_for_run_and_an_error_for_check_config(
    app, start_sidecar, url
):
    env = {"STILLALIVE_DATABASE_URL": url}
    assert_runs_without_the_check(start_sidecar(app, NEEDS_A_DATABASE, env=env))
    result = run_command("check-config", f"--app.url={app.url}", "--database.writable=true", env=env)
    assert result.returncode == 2
    assert "STILLALIVE_DATABASE_URL" in result.stderr and "HUNTER2" not in result.stderr


@pytest.mark.parametrize("path", ["/nonexistent/url", "/", "/dev/zero", "Host=db;Password=HUNTER2"])
def test_a_url_file_that_cannot_be_read_is_a_warning(app, start_sidecar, path):
    assert_runs_without_the_check(start_sidecar(app, {**NEEDS_A_DATABASE, "database.url_file": path}))


def test_without_the_check_a_hang_is_still_found(app, start_sidecar):
    settings = {**NEEDS_A_DATABASE, "database.url": UNUSABLE["MySQL"], "liveness.hung_after": "2s"}
    sidecar = start_sidecar(app, settings)
    sidecar.wait_for_state("healthy")
    app.freeze()
    assert cause_of_death(sidecar) == "hung"


@pytest.mark.sanitized
def test_a_reload_turns_the_check_off_and_on_again(app, postgres, start_sidecar, tmp_path):
    secret = MountedFile(tmp_path / "secret", "url", postgres.url)
    sidecar = start_sidecar(app, {**NEEDS_A_DATABASE, "database.url_file": secret.path})
    postgres.stop()
    wait_until(lambda: last_check(sidecar)["outcome"] == "down", sidecar.log)
    secret.swap(UNUSABLE["MySQL"])
    assert_runs_without_the_check(sidecar)
    postgres.start()
    secret.swap(postgres.url)
    wait_until(lambda: last_check(sidecar)["outcome"] == "up", sidecar.log)


@pytest.mark.sanitized
@pytest.mark.parametrize(
    "tail", ["dbname=HUNTER2", "user=HUNTER2", "host=/HUNTER2", "port=64917", "service=HUNTER2"]
)
def test_the_tail_of_an_unquoted_password_is_in_no_error(postgres, check, tail):
    url = f"host=127.0.0.1 port={postgres.port} user=app dbname=postgres password={PASSWORD} {tail}"
    sidecar, result = check(url)
    assert result["outcome"] != "up"
    assert tail.partition("=")[2] not in sidecar.wait_for_log("database: ") + result["message"]
    assert PASSWORD not in sidecar.log() + sidecar.get("/status").text


def test_the_error_of_a_plain_url_is_libpqs_own(postgres, check):
    _, result = check(postgres.url.removesuffix("postgres") + "absent")
    assert 'database "absent" does not exist' in result["message"]


def hosts(*ports, query=""):
    return f"postgresql://app:{PASSWORD}@{','.join(f'127.0.0.1:{port}' for port in ports)}/postgres{query}"


@pytest.mark.sanitized
def test_silent_hosts_do_not_use_up_the_check(enter, postgres, check):
    silent = [enter(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(5)]
    assert check(hosts(*silent, postgres.port))[1]["outcome"] == "up"
    assert check(hosts(*silent))[1] == {"outcome": "down", "message": "no answer within 3 s"}


@pytest.mark.sanitized
def test_a_host_that_falls_silent_is_no_outage_while_another_answers(enter, postgres, check):
    second = enter(Postgres())
    sidecar, _ = check(hosts(postgres.port, second.port))
    postgres.freeze()
    wait_until(second.connections, "a connection to the second host")
    assert "database: down" not in sidecar.log()


def test_each_host_must_suit_target_session_attrs(enter, postgres, check):
    replica = enter(postgres.replica())
    primary_only = "?target_session_attrs=read-write"
    urls = {
        "a replica, then the primary": hosts(replica.port, postgres.port, query=primary_only),
        "replicas": hosts(replica.port, replica.port, query=primary_only),
        "replicas, for JDBC": "jdbc:" + hosts(replica.port, query="?targetServerType=master"),
        "no standby": hosts(postgres.port, query="?target_session_attrs=standby"),
        "a standby if possible": hosts(postgres.port, query="?target_session_attrs=prefer-standby"),
    }
    assert list(outcomes(check, urls).values()) == ["up", "down", "down", "down", "up"]


def test_a_primary_made_read_only_is_an_outage_only_with_writable(postgres, check):
    (reader, _), (writer, _) = check(postgres.url), check(postgres.url, {"database.writable": True})

    def set_read_only(value):
        postgres.sql(f"ALTER SYSTEM SET default_transaction_read_only = {value}")
        postgres.sql("SELECT pg_reload_conf()")

    writer.wait_for_ready()
    set_read_only("on")
    writer.wait_for_log("database: down.*read-only")
    assert (reader.ready(), writer.ready()) == (True, False)
    set_read_only("off")
    writer.wait_for_ready()
