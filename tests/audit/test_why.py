"""`/spotter:why` tells what really happened to the previous prompt."""

import pytest

from rig.examples import MAYBE_RELEASE, ORDINARY, ORDINARY_REPLY, WANTS_MIGRATION, WANTS_RELEASE
from rig.sandbox import wait_until, write
from spotter.judges.base import timed_out


def why(talk):
    return talk.prompt("/spotter:why")


def test_before_any_prompt(talk):
    assert "No earlier prompt" in why(talk)


def test_a_hint(talk):
    talk.turn(WANTS_RELEASE)
    assert "The judge chose release-notes, and it was suggested. It was not used." in why(talk)


def test_the_judge_said_no_and_is_not_asked_again(talk, judge):
    judge.for_prompt = []
    talk.turn(WANTS_RELEASE)
    asked = len(judge.documents)
    assert "release-notes was not suggested: the judge said no." in why(talk)
    assert "release-notes was not suggested" in why(talk)
    assert len(judge.documents) == asked


def test_named_recently(talk):
    for _ in range(3):
        talk.turn(WANTS_RELEASE)
    assert "release-notes was not suggested: named recently." in why(talk)


def test_a_mute(box, talk):
    box.cli("mute", "release-notes")
    talk.turn(WANTS_RELEASE)
    assert "release-notes was not suggested: muted." in why(talk)


def test_a_pause_that_has_since_ended(box, talk):
    box.cli("pause")
    talk.turn(WANTS_RELEASE)
    box.cli("resume")
    assert "It was not audited: paused." in why(talk)


def test_a_failed_judge(talk, judge):
    judge.error = timed_out(15)
    talk.turn(MAYBE_RELEASE)
    assert "The judge failed (timed out)." in why(talk)


def test_a_verdict_that_came_too_late(box, talk, judge):
    box.configure(wait="never")
    judge.for_prompt = ["security-auditor"]
    judge.may_answer.clear()
    talk.settles = False
    talk.prompt(ORDINARY)
    wait_until(lambda: judge.documents)
    talk.stop()
    judge.may_answer.set()
    talk.worker.settle()
    assert "The judge chose security-auditor, and it was not shown" in why(talk)


def test_another_conversations_prompt_is_not_explained(new_talk):
    new_talk().turn(WANTS_RELEASE)
    assert "No earlier prompt" in why(new_talk())


def test_a_tool_that_the_judge_brought_back_is_not_also_called_unsaid(box, talk, judge):
    box.configure(wait="never")
    talk.turn(WANTS_RELEASE)
    talk.prompt(WANTS_RELEASE)
    box.settle()
    assert "release-notes" in talk.call()
    assert "was not suggested" not in why(talk)


def test_the_judges_reason_is_for_the_user_alone_even_under_rules(box, talk):
    write(box.project / ".spotter.toml", '[[rule]]\nwhen = "announcing a version"\nuse = "release-notes"\n')
    talk.turn(WANTS_RELEASE)
    assert "because" not in why(talk)
    assert "Its reason: “because”" in "".join(talk.notices)
    assert "because" not in str(box.cli_json("findings", "show", 1))


def test_a_teams_mute(box, talk):
    box.trust(box.project)
    write(box.project / ".spotter.toml", 'mute = ["release-notes"]')
    talk.turn(WANTS_RELEASE)
    assert "release-notes was not suggested: the team's .spotter.toml mutes it." in why(talk)


def test_the_verdict_on_the_reply(talk):
    talk.turn(ORDINARY)
    assert "On its reply: No installed tool clearly fitted, and the judge chose none." in why(talk)
    talk.prompt(ORDINARY)
    talk.stop(ORDINARY_REPLY)
    assert "On its reply: It was not audited: the reply showed no need" in why(talk)


def test_wrong_marks_the_last_hint(box, talk):
    talk.prompt("/spotter:wrong")
    assert "has had no hint" in talk.notices[-1]
    talk.turn(WANTS_MIGRATION)
    talk.turn(WANTS_RELEASE)
    assert "release-notes" not in talk.prompt("/spotter:wrong")
    assert box.rows("SELECT tool FROM findings WHERE feedback = 'wrong'") == [{"tool": "release-notes"}]


@pytest.mark.parametrize("was_shown_under_it", [True, False])
def test_wrong_keeps_a_replys_finding_from_the_agent_if_the_user_has_seen_it(talk, judge, was_shown_under_it):
    judge.for_reply = ["security-auditor"]
    talk.turn(ORDINARY)
    talk.begin_turn()
    judge.for_reply = []
    talk.worker.app.resources.judges.bridge.is_connected = was_shown_under_it
    talk.prompt("/spotter:wrong")
    assert ("security-auditor" in talk.prompt(ORDINARY)) != was_shown_under_it
