"""Using another tool for the same job is not ignoring a hint."""

import pytest

from rig.examples import ORDINARY

REVIEW = "team-review", "Reviews the current code changes or a pull request for bugs, and reports what it finds."
ALSO_REVIEW = "diff-checker", "Review a diff or pull request and point out bugs and risky changes."


@pytest.fixture
def advised(box, new_talk, judge):
    box.configure(wait="always")
    box.add_skill(*REVIEW)
    box.add_skill(*ALSO_REVIEW)
    judge.for_prompt = [REVIEW[0]]
    talk = new_talk()
    assert REVIEW[0] in talk.prompt(ORDINARY)
    return talk


@pytest.mark.parametrize("rival", [ALSO_REVIEW[0], "code-review"], ids=["installed", "built in"])
def test_a_rival_draws_no_note_and_is_no_ignore(box, advised, rival):
    assert advised.call("Skill", skill=rival) + advised.stop() == ""
    assert box.rows("SELECT outcome FROM findings") == [{"outcome": "substituted"}]


def test_a_tool_for_another_job_is_no_rival(box, advised):
    assert REVIEW[0] in advised.call("Skill", skill="database-migration")
    advised.stop()
    assert box.rows("SELECT DISTINCT outcome FROM findings") == [{"outcome": "ignored"}]


def test_the_replys_audit_does_not_name_a_tool_whose_job_was_done(box, advised, judge):
    judge.for_prompt, judge.for_reply = [], [ALSO_REVIEW[0]]
    advised.call("Skill", skill="code-review")
    advised.stop()
    assert advised.prompt(ORDINARY) == ""
