"""A judge's lifetime, and its failures."""

import pytest

from rig.examples import ORDINARY, WANTS_RELEASE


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
    talk.app.close(60)
    assert judge.times_closed == 2


def test_an_edit_neither_closes_it_in_a_call_nor_ends_its_back_off(box, talk, judge, monkeypatch):
    def ask(*arguments):
        box.configure(no_probe=["x"])
        talk.app.current_project().judge()
        calls.append(judge.times_closed)
        raise TimeoutError

    calls = []
    monkeypatch.setattr(judge, "ask", ask)
    talk.turn(ORDINARY)
    talk.turn(ORDINARY)
    assert (calls, judge.times_closed) == ([0], 1)
