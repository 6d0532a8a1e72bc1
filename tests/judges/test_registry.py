"""A judge's lifetime, and its failures."""

import time

import pytest

from rig.examples import ORDINARY, WANTS_RELEASE
from rig.sandbox import wait_until
from rig.window import Window
from spotter.judges.base import rate_limited, refused


@pytest.mark.parametrize("error", [OSError(28, "No space left on device"), KeyError("usage")])
def test_any_failure_is_the_judges_and_backs_off(box, talk, judge, error):
    judge.error = error
    talk.turn(ORDINARY)
    assert talk.turn(WANTS_RELEASE)
    assert len(judge.documents) == 1
    assert box.rows("SELECT outcome, detail FROM audits")[0] == {"outcome": "failed", "detail": "unavailable"}
    assert talk.notices[0].startswith(f"Spotter: The judge failed ({type(error).__name__}")
    assert "Check the disk" not in str(talk.notices)


def test_it_lives_until_the_settings_change_or_the_worker_ends(box, talk, judge):
    talk.turn(ORDINARY)
    talk.turn(ORDINARY)
    assert judge.times_closed == 0
    box.configure(judge_timeout=5)
    talk.turn(ORDINARY)
    assert judge.times_closed == 1
    talk.worker.run(talk.worker.app.resources.close)
    assert judge.times_closed == 2


def test_an_edit_of_the_settings_does_not_cost_a_call_its_verdict(box, talk, judge):
    judge.for_prompt, talk.settles = ["security-auditor"], False
    judge.may_answer.clear()
    talk.prompt(ORDINARY)
    wait_until(lambda: judge.documents)
    box.configure(no_probe=["x"])
    talk.worker.tools.status()
    judge.may_answer.set()
    talk.worker.settle()
    assert "security-auditor" in talk.call()


@pytest.mark.parametrize("whose", ["Spotter's", "the host's"])
def test_the_back_off_outlives_the_worker_and_ends_when_the_settings_change(box, stocked, judge, whose):
    window, judge.error = Window(box), rate_limited(900)
    window.prompt(ORDINARY)
    window.restart_worker()
    window.prompt(ORDINARY)
    assert len(judge.documents) == 1
    assert box.rows("SELECT retry_at FROM back_offs")[0]["retry_at"] > time.time() + 600
    if whose == "Spotter's":
        box.configure(judge_timeout=5)
    else:
        box.set_claude_settings(availableModels=["haiku"])
    window.prompt(ORDINARY)
    assert len(judge.documents) == 2


def test_another_window_does_not_share_the_back_off(box, stocked, judge):
    judge.error = rate_limited()
    Window(box).prompt(ORDINARY)
    Window(box).prompt(ORDINARY)
    assert len(judge.documents) == 2


def test_a_refusal_is_one_turn_with_no_verdict(box, talk, judge):
    judge.error = refused()
    assert "release-notes" in talk.prompt(WANTS_RELEASE)
    talk.prompt(ORDINARY)
    assert "declined to answer" in talk.prompt("/spotter:why")
    assert len(judge.documents) == 2
    assert [notice for notice in talk.notices if "tried again" in notice] == []
    assert box.rows("SELECT 1 FROM audits WHERE outcome = 'failed'") == []
