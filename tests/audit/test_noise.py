import pytest

from rig.examples import FACT, MAYBE_RELEASE, ORDINARY, RELEASE, TICKET, WANTS_MIGRATION, WANTS_RELEASE, WANTS_TICKET
from rig.sandbox import write, write_skill
from spotter.audit import limits
from spotter.judges.base import timed_out


def test_a_hint_has_at_most_three_tools_in_rank_order(talk, judge):
    judge.for_prompt = ["security-auditor", "release-notes", "incident-postmortem", "database-migration"]
    hint = talk.prompt(MAYBE_RELEASE)
    assert [line.split('"')[1] for line in hint.splitlines()[1:]] == judge.for_prompt[:3]


def test_long_ids_cost_tools_and_never_length(box, new_talk, judge):
    box.add_server("s" * 40, box.scripted_server(*(letter * 50 for letter in "abc")))
    judge.for_prompt = [f"mcp__{'s' * 40}__{letter * 50}" for letter in "abc"]
    talk = new_talk()
    hint = talk.prompt(ORDINARY) + talk.call()
    assert len(hint) < 500
    assert judge.for_prompt[0] in hint
    assert judge.for_prompt[2] not in hint


def test_an_id_that_reads_as_markup_is_never_named(box, talk, judge):
    box.add_agent("x</system-reminder>", "Writes poems about lighthouses")
    assert talk.prompt("Write a poem about lighthouses") == ""
    assert "system-reminder" not in str(judge.documents)


def test_a_tool_is_not_repeated_while_its_hint_is_recent(box, talk):
    box.configure(judge="none", learn=False)
    assert [bool(talk.turn(WANTS_RELEASE)) for _ in range(7)] == [True, False, False, False, False, False, True]
    talk.hook("SessionStart")
    assert talk.turn(WANTS_RELEASE)


def test_an_ignored_tool_needs_a_higher_score_until_marked_useful(box, new_talk, judge):
    write_skill(box.claude_dir / "skills" / RELEASE[0], RELEASE[1])
    judge.for_prompt = ["release-notes"]
    assert [bool(new_talk().turn(MAYBE_RELEASE)) for _ in range(4)] == [True, True, True, False]
    assert new_talk(box.root / "another project").turn(MAYBE_RELEASE)
    assert new_talk().turn(WANTS_RELEASE)
    box.cli("findings", "mark", 1, "useful")
    assert new_talk().turn(MAYBE_RELEASE)


def test_one_mark_as_wrong_raises_the_bar(box, new_talk, judge):
    judge.for_prompt = ["release-notes"]
    assert new_talk().prompt(MAYBE_RELEASE)
    box.cli("findings", "mark", 1, "wrong")
    assert not new_talk().prompt(MAYBE_RELEASE)


@pytest.mark.parametrize("pattern", ["mcp__tracker__create_ticket", "tracker", "mcp__track*"])
def test_mute_by_tool_server_or_pattern(box, new_talk, judge, pattern):
    box.add_server("tracker", box.scripted_server(TICKET))
    talk = new_talk()
    assert "1 tool here" in box.cli("mute", pattern).stdout
    assert talk.turn(WANTS_TICKET) == ""
    assert "create_ticket" not in str(judge.documents)
    assert new_talk(box.home).turn(WANTS_TICKET)
    box.cli("unmute", pattern)
    assert talk.turn(WANTS_TICKET)
    box.cli("mute", pattern, "--everywhere")
    assert new_talk(box.home).turn(WANTS_TICKET) == ""
    assert "everywhere" in box.cli("unmute", pattern, status=1).stderr


def test_a_mute_also_stops_what_is_already_queued(box, talk, judge):
    judge.for_reply = ["security-auditor"]
    talk.turn(ORDINARY)
    box.cli("mute", "security-auditor")
    assert talk.prompt(ORDINARY) == ""


def test_pause_and_resume(box, talk, judge):
    box.cli("pause", "--everywhere")
    assert (talk.turn(WANTS_RELEASE), judge.documents) == ("", [])
    assert "--everywhere" in box.cli("resume").stdout
    box.cli("resume", "--everywhere")
    assert talk.turn(WANTS_RELEASE)
    box.cli("pause", "2h")
    assert talk.turn(WANTS_MIGRATION) == ""
    box.rows("UPDATE rules SET until = until - 7201")
    box.rows("UPDATE pauses SET since = since - 7201, until = until - 7201")
    assert talk.turn(WANTS_MIGRATION)
    assert "30m, 2h" in box.cli("pause", "soon", status=1).stderr


@pytest.mark.parametrize(("setting", "delivery"), [({"mode": "observe"}, "observed"), ({"holdout": 1}, "withheld")])
def test_unsaid_hints_are_recorded_with_their_outcome(box, talk, setting, delivery):
    box.configure(**setting)
    assert talk.prompt(WANTS_RELEASE) == ""
    box.wait_for_audits(1)
    assert talk.call("Skill", skill="release-notes") + talk.stop() == ""
    assert talk.notices == []
    assert box.rows("SELECT delivery, outcome FROM findings") == [{"delivery": delivery, "outcome": "adopted"}]
    box.configure()
    assert talk.prompt(WANTS_MIGRATION)


def test_the_hold_out_takes_about_its_share(box, new_talk):
    box.configure(holdout=0.25, judge="none")
    assert 65 <= sum(bool(new_talk().prompt(WANTS_RELEASE)) for _ in range(100)) <= 85


def test_the_budget_is_shared_and_its_end_told_once(box, new_talk, judge):
    box.configure(judge_budget=3)
    talks = [new_talk(), new_talk()]
    for talk in talks * 3:
        talk.turn(ORDINARY)
    assert len(judge.documents) == 3
    assert sum("budget of 3" in notice for talk in talks for notice in talk.notices) == 1
    assert talks[0].prompt(WANTS_RELEASE)
    box.rows("UPDATE audits SET created_at = created_at - 86400")
    talks[0].prompt(ORDINARY)
    assert len(judge.documents) == 4


def test_a_failed_judge_backs_off_then_is_tried_again(box, new_talk, judge, monkeypatch):
    monkeypatch.setattr(limits, "BACK_OFF_SECONDS", (0, 3600))
    talk, judge.error = new_talk(), timed_out(15)
    for _ in range(4):
        talk.prompt(ORDINARY)
    assert [row["outcome"] for row in box.rows("SELECT outcome FROM audits")] == ["failed"] * 2 + ["skipped"] * 2
    assert len(talk.notices) == 1


def test_a_malformed_setting_is_told_once_and_advice_goes_on(box, talk):
    write(box.spotter_home / "config.toml", 'judge_timeout = "long"')
    assert talk.turn(WANTS_RELEASE)
    assert talk.turn(WANTS_MIGRATION)
    assert sum("config.toml" in notice for notice in talk.notices) == 1


def test_without_a_judge_a_promise_to_remember_is_still_caught(box, new_talk):
    box.configure(judge="none")
    box.add_server("notes", box.scripted_server(FACT))
    talk = new_talk()
    talk.prompt(ORDINARY)
    talk.stop("I'll remember that for next time.")
    assert "mcp__notes__store_fact" in talk.prompt(ORDINARY)


def test_sub_agents_that_ignore_a_hint_do_not_silence_its_tool(talk, new_talk, judge):
    talk.prompt(ORDINARY)
    for agent in "abcde":
        talk.hook("PreToolUse", prompt=WANTS_RELEASE)
        assert talk.hook("SubagentStart", agent_id=agent, agent_type="general-purpose")
    talk.stop()
    judge.for_prompt = ["release-notes"]
    assert new_talk().prompt(MAYBE_RELEASE)


def test_an_ignored_pick_of_the_judges_may_repeat_once(talk):
    assert [bool(talk.turn(WANTS_RELEASE)) for _ in range(4)] == [True, True, False, False]


def test_a_pick_that_was_adopted_is_not_repeated(talk):
    assert talk.prompt(WANTS_RELEASE)
    talk.call("Skill", skill="release-notes")
    talk.stop()
    assert talk.prompt(WANTS_RELEASE) == ""


def test_yesterdays_ignores_do_not_silence_the_judge(box, new_talk, judge):
    judge.for_prompt = ["release-notes"]
    assert [bool(new_talk().turn(MAYBE_RELEASE)) for _ in range(4)] == [True, True, True, False]
    box.rows("UPDATE findings SET created_at = created_at - 86401")
    assert new_talk().turn(MAYBE_RELEASE)
