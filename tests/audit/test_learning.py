"""What a project's earlier turns change, and how that is bounded, turned off and forgotten."""

import json

import pytest

from rig.examples import MAYBE_RELEASE, ORDINARY, WANTS_MIGRATION, WANTS_RELEASE
from spotter.audit import learning
from spotter.judges.base import timed_out

HABIT = "Tell the folks upstairs what went out this week"


@pytest.fixture(autouse=True)
def no_judge(box):
    box.configure(judge="none")


def teach(new_talk, prompt=HABIT, skill="release-notes", times=2):
    for _ in range(times):
        talk = new_talk()
        talk.prompt(prompt)
        talk.call("Skill", skill=skill)
        talk.stop()


def test_calls_teach_this_project_alone(box, new_talk):
    assert new_talk().prompt(HABIT) == ""
    teach(new_talk)
    assert "release-notes" in new_talk().prompt(HABIT)
    assert new_talk(box.home).prompt(HABIT) == ""
    assert new_talk().prompt(ORDINARY) == ""


def test_a_tool_never_used_keeps_its_chance(new_talk):
    teach(new_talk, times=40)
    assert "database-migration" in new_talk().prompt(WANTS_MIGRATION)


@pytest.mark.parametrize(("mode", "teaches"), [("observe", True), ("advise", False)])
def test_the_judges_picks_teach_unless_shown_and_ignored(box, new_talk, judge, mode, teaches):
    box.configure(mode=mode)
    judge.for_prompt = ["release-notes"]
    for _ in range(2):
        new_talk().turn(HABIT)
    box.configure(judge="none")
    assert ("release-notes" in new_talk().prompt(HABIT)) == teaches


def test_the_judges_refusals_quieten(box, new_talk, judge):
    box.configure()
    judge.for_prompt = []
    for _ in range(2):
        new_talk().turn(WANTS_MIGRATION)
    box.configure(judge="none")
    talk = new_talk()
    assert talk.turn(WANTS_MIGRATION) == ""
    assert "prompts like this" in talk.prompt("/spotter:why")


def test_a_mark_as_wrong_quietens_but_never_what_is_asked_for_by_name(box, new_talk):
    assert new_talk().turn(WANTS_MIGRATION)
    box.cli("findings", "mark", 1, "wrong")
    assert "held back" in box.cli("audit", "--explain", WANTS_MIGRATION).stdout
    assert new_talk().prompt(f"Use database-migration. {WANTS_MIGRATION}")


def test_use_breaks_a_tie_between_tools_for_one_job(box, new_talk):
    twins = ("code-reviewer", "diff-reviewer")
    for name in twins:
        box.add_agent(name, "Reviews code changes for bugs.")
    hint = new_talk().prompt("review my changes")
    [other] = [name for name in twins if name not in hint]
    talk = new_talk()
    talk.prompt("carry on with the second step")
    talk.call("Agent", subagent_type=other)
    talk.stop()
    assert other in new_talk().prompt("review my changes")


def test_explain_shows_what_was_learned(box, new_talk):
    teach(new_talk)
    explained = box.cli_json("audit", "--explain", HABIT)["explanation"]
    assert explained["candidates"][0]["basis"] == "history"
    assert "release-notes was wanted in 2 earlier turns." in explained["learned"]


def test_forgetting_reaches_a_running_worker(box, new_talk):
    teach(new_talk)
    assert "0 prompts" in box.cli("forget", cwd=box.home).stdout
    assert "2 prompts" in box.cli("forget").stdout
    assert new_talk().prompt(HABIT) == ""


def test_it_can_be_turned_off(box, new_talk):
    teach(new_talk)
    box.configure(judge="none", learn=False)
    assert new_talk().turn(HABIT) == ""
    assert len(box.rows("SELECT * FROM lessons")) == 2


def test_no_word_or_vector_is_kept_without_excerpts(box, new_talk):
    box.configure(judge="none", store_excerpts=False)
    teach(new_talk)
    assert box.rows("SELECT DISTINCT terms, vector FROM lessons") == [{"terms": "", "vector": None}]


def test_no_secret_is_kept(box, talk):
    talk.turn("Log in to staging with password: hunter2hunter2")
    [lesson] = box.rows("SELECT terms FROM lessons")
    assert "stag" in lesson["terms"]
    assert "hunter" not in lesson["terms"]


def test_only_the_latest_lessons_are_kept(box, talk, monkeypatch):
    monkeypatch.setattr(learning, "MAX_LESSONS", 2)
    for prompt in (ORDINARY, MAYBE_RELEASE, WANTS_RELEASE):
        talk.turn(prompt)
    assert box.rows("SELECT turn FROM lessons") == [{"turn": 2}, {"turn": 3}]


@pytest.mark.parametrize(("flags", "last"), [((), []), (("--learn",), ["release-notes"])])
def test_a_batch_learns_after_answering_and_stores_nothing(box, stocked, flags, last):
    lines = "\n".join([json.dumps({"prompt": HABIT, "called": ["release-notes"]})] * 3)
    results = [json.loads(line) for line in box.cli("audit", "--batch", *flags, stdin=lines).stdout.splitlines()]
    assert (results[0]["advice"], results[2]["advice"]) == ([], last)
    assert box.rows("SELECT * FROM lessons") == []


def test_a_turn_that_got_no_verdict_does_not_teach_that_no_tool_was_needed(box, talk, judge):
    box.configure()
    judge.error = timed_out(15)
    talk.turn(ORDINARY)
    assert box.cli_json("audit", "--judge", "none", "--explain", ORDINARY)["explanation"]["learned"] == []
