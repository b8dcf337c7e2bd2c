"""readiness.peers, with real sidecars on addresses of their own and the name in a private /etc/hosts."""

import json
import socket
import time

import pytest

from tests.harness.fake_app import NO_ANSWER, FakeApp, Reply, http_reply
from tests.harness.waiting import holds_for, wait_until

NAME = "web-peers.test"
PORT = 17070
LATE = http_reply(delay=0.6)
LONGER_THAN_CONFIRMATION = 3.5


class Fleet:
    """Replica number n is at 127.0.0.n. `pod` starts an app and its sidecar; `impostor`, a scripted peer."""

    def __init__(self, enter, start_sidecar, folder):
        self._enter, self._start_sidecar, self._folder = enter, start_sidecar, folder
        (folder / "resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:20\n")
        self.publish()

    def publish(self, *numbers):
        (self._folder / "hosts").write_text("".join(f"127.0.0.{number} {NAME}\n" for number in numbers))

    def pod(self, number, first_reply=None):
        host = f"127.0.0.{number}"
        app = self._enter(FakeApp(host))
        if first_reply:
            app.answer(first_reply)
        mounts = 'mount --bind "$0/hosts" /etc/hosts && mount --bind "$0/resolv.conf" /etc/resolv.conf'
        sidecar = self._start_sidecar(
            app,
            {
                "listen": f"{host}:{PORT}",
                "readiness.peers": NAME,
                "readiness.budget": "400ms",
                "liveness.hung_after": None,
                "liveness.stuck_after": None,
            },
            host=host,
            port=PORT,
            prefix=["unshare", "--mount", "sh", "-c", f'{mounts} && exec "$@"', self._folder],
            env={"RESOLV_MULTI": "on"},  # Else glibc stops at the first line of /etc/hosts that matches.
        )
        if not first_reply:
            sidecar.wait_for_ready()
        return app, sidecar

    def impostor(self, number, reply):
        peer = self._enter(FakeApp(f"127.0.0.{number}", PORT))
        peer.answer(reply)
        return peer


@pytest.fixture
def fleet(enter, start_sidecar, tmp_path):
    return Fleet(enter, start_sidecar, tmp_path)


def claiming(state, **fields):
    return http_reply(body=json.dumps({"state": state, "ready": True, "instance": "other", **fields}))


def wait_for_decision(sidecar, words):
    return wait_until(
        lambda: status if words in ((status := sidecar.status())["ready_message"] or "") else None,
        lambda: f"{words!r} in {sidecar.status()['ready_message']!r}",
    )


def stays_ready(sidecar, seconds=LONGER_THAN_CONFIRMATION):
    holds_for(seconds, sidecar.ready, lambda: f"ready; {sidecar.status()}")


@pytest.mark.sanitized
def test_a_busy_pod_drains_while_its_peer_has_room_and_returns_when_it_has_none(fleet):
    fleet.publish(2, 3)
    (app, sidecar), (other_app, other) = fleet.pod(2), fleet.pod(3)
    app.answer(LATE)
    status = wait_for_decision(sidecar, "the peers have room")
    assert not sidecar.ready()
    assert status["evidence"]["peers"] == {"asked": 1, "answered": 1, "healthy": 1}
    sidecar.wait_for_log("the peers have room")

    other_app.answer(LATE)
    wait_for_decision(sidecar, "no room")
    wait_for_decision(other, "no room")
    holds_for(LONGER_THAN_CONFIRMATION, lambda: sidecar.ready() and other.ready(), "both are ready")


def test_a_recovered_pod_rests_until_its_peers_need_it(fleet):
    fleet.publish(2, 3)
    peer = fleet.impostor(3, claiming("healthy"))
    app, sidecar = fleet.pod(2)
    app.answer(LATE)
    wait_for_decision(sidecar, "the peers have room")
    time.sleep(5.5)
    app.answer(http_reply())
    assert wait_for_decision(sidecar, "resting")["state"] == "healthy"
    assert not sidecar.ready()
    peer.answer(claiming("busy"))
    sidecar.wait_for_ready(timeout=7)  # Before the 10 s of resting are over.


def test_a_single_replica_knows_itself_and_stays_ready_while_busy_but_not_while_failing(fleet):
    fleet.publish(2)
    app, sidecar = fleet.pod(2)
    app.answer(LATE)
    assert wait_for_decision(sidecar, "only replica")["state"] == "busy"
    stays_ready(sidecar)
    app.answer(http_reply(500))
    sidecar.wait_for_state("failing")
    assert not sidecar.ready()


def test_a_pod_that_was_never_ready_does_not_become_ready_by_being_busy(fleet):
    fleet.publish(2, 3)
    fleet.impostor(3, claiming("busy"))
    _, sidecar = fleet.pod(2, first_reply=LATE)
    sidecar.wait_for_state("busy")
    holds_for(LONGER_THAN_CONFIRMATION, lambda: not sidecar.ready(), "unready")


def test_requests_that_each_take_seconds_do_not_make_a_pod_flicker(fleet):
    fleet.publish(2)
    app, sidecar = fleet.pod(2)
    app.answer(http_reply(block=3))
    sidecar.wait_for_state("busy")
    stays_ready(sidecar, 12)
    assert "stalled" not in [change["state"] for change in sidecar.status()["history"]]


def test_a_hung_pod_leaves_within_ten_seconds_although_no_peer_has_room(fleet):
    fleet.publish(2)
    app, sidecar = fleet.pod(2)
    app.freeze()
    status = sidecar.wait_for_state("stalled")
    assert not status["ready"] and not sidecar.ready()
    # By the sidecar's own clock, which a slow test cannot stretch.
    assert status["evidence"]["request_late_seconds"] - status["for_seconds"] < 10


@pytest.mark.parametrize("dns", ["refuses", "is silent"])
def test_without_dns_it_drains_plainly_says_so_and_recovers(fleet, enter, dns):
    if dns == "is silent":
        enter(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", 53))
    app, sidecar = fleet.pod(2)
    app.answer(LATE)
    sidecar.wait_for_log("plain draining: the peers' name does not resolve")
    assert sidecar.live() and not sidecar.ready()
    if dns == "refuses":
        fleet.publish(2)
    else:
        app.answer(http_reply())
    sidecar.wait_for_ready()


@pytest.mark.sanitized
def test_broken_slow_and_huge_answers_count_as_none_and_hold_nothing_up(fleet):
    fleet.publish(*range(2, 11))  # Nothing listens at the last.
    replies = [
        NO_ANSWER,
        Reply("HTTP/1.1 200 OK\r\n\r\n", then="flood"),
        Reply("\x00\xff not HTTP"),
        http_reply(body="[" * 50_000),
        claiming("healthy", padding="x" * 200_000),
        claiming("\x1b[2Jforged line"),
        http_reply(302, headers={"Location": "/status"}),
    ]
    for number, reply in enumerate(replies, start=3):
        fleet.impostor(number, reply)
    app, sidecar = fleet.pod(2)
    app.answer(LATE)
    wait_for_decision(sidecar, "plain draining: no peer answers")
    holds_for(
        3, lambda: sidecar.live() and not sidecar.ready() and sidecar.state() == "busy", "live, unready"
    )
    assert sidecar.status()["evidence"]["peers"] == {"asked": 8, "answered": 0, "healthy": 0}
    assert "forged" not in sidecar.log() + sidecar.get("/status").text
    assert sidecar.metric("worker_restarts_total") == 0


def test_talking_to_peers_is_no_sign_of_life_for_a_hung_app(fleet):
    fleet.publish(2, 3, 4)
    fleet.impostor(3, claiming("healthy"))
    fleet.impostor(4, NO_ANSWER)
    app, sidecar = fleet.pod(2)
    app.freeze()
    wait_until(lambda: sidecar.status()["evidence"]["no_sign_of_life_seconds"] > 5, "the hung clock to run")


def test_a_healthy_pod_asks_nobody_and_a_busy_one_at_most_eight(fleet):
    fleet.publish(*range(2, 200))
    peer = fleet.impostor(3, claiming("busy"))
    app, sidecar = fleet.pod(2)
    stays_ready(sidecar, 1.5)
    assert sidecar.status()["evidence"]["peers"] is None and peer.requests() == []
    app.answer(LATE)
    assert wait_until(lambda: sidecar.status()["evidence"]["peers"], "a poll")["asked"] in (7, 8)
