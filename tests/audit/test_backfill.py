import pytest

from rig.examples import ORDINARY, WANTS_MIGRATION
from rig.transcripts import Transcript

HABIT = "Get the Friday bulletin ready for the stakeholders"


@pytest.fixture(autouse=True)
def past(box):
    talk = Transcript(box, days_ago=3)
    for _ in range(4):
        talk.turn(HABIT, "release-notes")
    talk.turn(WANTS_MIGRATION)
    Transcript(box, days_ago=40).turn(HABIT, "database-migration")


def past_lessons(box):
    return box.rows("SELECT terms, used FROM past_lessons ORDER BY asked_at")


def test_nothing_is_learned_from_transcripts_until_the_history_is_run(box, new_talk):
    box.configure(judge="none")
    talk = new_talk()
    talk.turn(ORDINARY)
    assert (talk.turn(HABIT), past_lessons(box)) == ("", [])
    box.cli("history")
    talk.turn(ORDINARY)
    assert "release-notes" in talk.turn(HABIT)
    box.cli("history")
    assert len(past_lessons(box)) == 5


def test_the_history_tool_starts_learning_too(box, talk):
    talk.turn(ORDINARY)
    talk.worker.tools.history()
    talk.worker.settle()
    assert len(past_lessons(box)) == 5


def test_a_miss_does_not_teach_that_no_tool_is_needed(box, stocked):
    box.cli("history")
    assert past_lessons(box)[-1] == {"terms": "", "used": "[]"}


def test_turns_that_the_hooks_saw_are_not_learned_twice(box, talk):
    talk.prompt(ORDINARY)
    Transcript(box, days_ago=0).turn(ORDINARY)
    talk.stop()
    box.cli("history")
    assert len(past_lessons(box)) == 5


def test_the_settings_hold(box, stocked):
    box.configure(learn=False)
    box.cli("history")
    assert past_lessons(box) == []
    box.configure(store_excerpts=False)
    box.cli("history")
    assert {lesson["terms"] for lesson in past_lessons(box)} == {""}


def test_what_is_forgotten_does_not_come_back(box, new_talk):
    box.configure(judge="none")
    talk = new_talk()
    talk.turn(ORDINARY)
    box.cli("history")
    assert "Forgot 6 prompts" in box.cli("forget").stdout
    box.cli("history")
    assert (talk.turn(HABIT), past_lessons(box)) == ("", [])


def test_forgetting_first_prevents_it(box, stocked):
    box.cli("forget", "--everywhere")
    box.cli("history")
    assert past_lessons(box) == []
