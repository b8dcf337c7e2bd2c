"""The matrix's own judgement: it must be able to fail."""

import pytest

from harness.kubelet import Result
from tests.matrix.case import judge
from tests.matrix.limits import ALLOWANCE, HUNG_AFTER, STUCK_AFTER

HUNG_AT = 10


def livez(failing_from=99, until=99, failure="status 503"):
    moments = [quarter / 4 for quarter in range(120)]
    return [Result(at, 0, failure if failing_from <= at < until else None) for at in moments]


def test_a_live_app_is_right_only_if_livez_never_said_dead():
    assert judge(livez(), None, None) == (True, "lives")
    assert judge(livez(5, until=5.25), "hung", None) == (False, "killed: hung")


def test_a_death_between_two_polls_still_counts():
    assert judge(livez(), "hung", None) == (False, "killed: hung")


def test_a_sidecar_that_stops_answering_is_wrong():
    assert judge(livez(5, failure="timeout"), None, None) == (False, "no answer")


@pytest.mark.parametrize(("reason", "limit"), [("hung", HUNG_AFTER), ("stuck", STUCK_AFTER)])
def test_a_death_must_come_near_the_limit_of_its_reason(reason, limit):
    due = HUNG_AT + limit
    assert judge(livez(due + ALLOWANCE), reason, HUNG_AT)[0]
    assert judge(livez(due + ALLOWANCE + 0.25), reason, HUNG_AT)[1].endswith("late")
    assert judge(livez(due - ALLOWANCE - 0.25), reason, HUNG_AT)[1].endswith("early")


def test_a_hang_must_be_found_and_the_verdict_must_last():
    assert judge(livez(), None, HUNG_AT) == (False, "missed")
    assert judge(livez(15, until=17), "hung", HUNG_AT) == (False, "hung 5.0, withdrawn")
