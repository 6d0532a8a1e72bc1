"""Who waits for the judge, whose word counts, and what becomes of a verdict that is late."""

from contextlib import contextmanager

import pytest

from rig.examples import MAYBE_RELEASE, ORDINARY, WANTS_MIGRATION, WANTS_RELEASE
from rig.sandbox import wait_until
from rig.window import Window
from spotter.judges.base import CalledOffError, timed_out


def routes(box):
    return [row["route"] for row in box.rows("SELECT route FROM audits WHERE stage = 'user_input'")]


@contextmanager
def silent(judge, talk):
    """The judge answers only when the block ends."""
    judge.may_answer.clear()
    talk.settles = False
    yield
    judge.may_answer.set()
    talk.settles = True
    talk.worker.settle()


def test_a_sure_pick_is_dropped_when_the_judge_disagrees(box, talk, judge):
    judge.for_prompt = []
    assert talk.prompt(WANTS_RELEASE) + talk.call() == ""
    assert box.rows("SELECT 1 FROM findings") == []


def test_a_sure_pick_gives_way_to_the_judges_own(talk, judge):
    judge.for_prompt = ["incident-postmortem"]
    hint = talk.prompt(WANTS_RELEASE)
    assert "incident-postmortem" in hint
    assert "release-notes" not in hint


def test_when_the_wait_runs_out_sure_advice_goes_alone_and_is_not_said_twice(box, talk, judge):
    box.configure(wait_seconds=0.05)
    with silent(judge, talk):
        assert "release-notes" in talk.prompt(WANTS_RELEASE)
    assert talk.call() == ""
    assert box.rows("SELECT source FROM findings") == [{"source": "local"}]


@pytest.mark.parametrize("error", [timed_out(15), CalledOffError()])
def test_when_the_judge_fails_sure_advice_goes_alone(talk, judge, error):
    """The host can call a prompt's call off while the prompt waits, if it was typed as the last turn ended."""
    judge.error = error
    assert "release-notes" in talk.prompt(WANTS_RELEASE)


@pytest.mark.parametrize(
    ("wait", "expected"),
    [("likely", ["wait", "background"]), ("always", ["wait", "wait"]), ("never", ["background", "background"])],
)
def test_the_wait_setting(box, talk, wait, expected):
    box.configure(wait=wait)
    assert "release-notes" in talk.prompt(WANTS_RELEASE)
    talk.prompt(ORDINARY)
    assert routes(box) == expected


def test_a_slow_judge_loses_its_waits_and_earns_them_back(box, talk, judge):
    for _ in range(5):
        talk.prompt(MAYBE_RELEASE)
    box.rows("UPDATE audits SET judge_ms = 9000")
    judge.for_prompt = []
    assert "database-migration" in talk.prompt(WANTS_MIGRATION)
    talk.prompt(MAYBE_RELEASE)
    assert routes(box)[4:] == ["wait", "background", "wait"]


def test_one_slow_answer_among_quick_ones_changes_nothing(box, talk):
    for _ in range(3):
        talk.prompt(MAYBE_RELEASE)
    box.rows("UPDATE audits SET judge_ms = 9000 WHERE id = 3")
    talk.prompt(MAYBE_RELEASE)
    assert routes(box)[-1] == "wait"


@pytest.mark.parametrize("turn_ends_by", ["its reply", "the next prompt"])
def test_a_verdict_that_misses_its_turn_is_stored_and_never_shown(box, talk, judge, turn_ends_by):
    judge.for_prompt = ["security-auditor"]
    with silent(judge, talk):
        talk.prompt(ORDINARY)
        wait_until(lambda: judge.documents)
        talk.stop("Done.") if turn_ends_by == "its reply" else talk.prompt("/help")
    judge.for_prompt = []
    assert talk.call() + talk.prompt(ORDINARY) + talk.call() == ""
    assert box.rows("SELECT tool, outcome FROM findings") == [{"tool": "security-auditor", "outcome": "expired"}]


def test_a_verdict_that_no_tool_call_collected_is_never_shown(talk, judge):
    judge.for_prompt = ["security-auditor"]
    talk.turn(ORDINARY)
    judge.for_prompt = []
    assert talk.prompt(ORDINARY) + talk.call() == ""


def test_the_judge_is_told_what_is_built_in_and_what_is_in_use(talk, judge):
    talk.prompt(ORDINARY)
    talk.call("Skill", skill="release-notes")
    talk.stop("Done.")
    talk.prompt(MAYBE_RELEASE)
    assert judge.documents[-1]["in_use"] == ["release-notes"]
    assert "gh" in judge.documents[-1]["built_in"]


def test_a_late_verdict_stays_unshown_when_a_message_resumes_its_turn(talk, judge):
    judge.for_prompt, talk.settles = ["security-auditor"], False
    judge.may_answer.clear()
    talk.prompt(ORDINARY)
    wait_until(lambda: judge.documents)
    talk.stop("Done.")
    talk.prompt('<cross-session-message from="b">What is your branch?</cross-session-message>')
    judge.may_answer.set()
    talk.worker.settle()
    assert talk.call() == ""


def test_the_users_own_shell_commands_do_not_reach_the_judge(box, stocked, judge):
    window = Window(box)
    window.record("Draft the plan", "Shall I?")
    window.write("user", "<bash-input>cat customers.csv</bash-input>")
    window.write("user", "<bash-stdout>Jane Roe</bash-stdout><bash-stderr></bash-stderr>")
    window.prompt(ORDINARY)
    assert judge.documents[-1]["earlier"] == [{"user": "Draft the plan", "agent": "Shall I?"}]


def test_held_advice_that_the_judge_then_refuses_is_never_shown(box, talk, judge):
    box.configure(wait="never")  # So local ranking's advice goes ahead of the verdict.
    judge.for_prompt = []
    judge.may_answer.clear()
    assert talk.prompt(WANTS_RELEASE, seconds=0) == ""
    judge.may_answer.set()
    talk.worker.settle()
    assert talk.call() == ""
    assert box.rows("SELECT delivery FROM findings") == [{"delivery": "dropped"}]
