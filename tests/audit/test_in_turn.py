"""A verdict lands in its turn, and what is loaded or already said is not advised."""

import json
import os
import threading

import pytest

from rig.examples import FACT, MIGRATION, ORDINARY, ORDINARY_REPLY, RELEASE, UNCHECKED_REPLY, WANTS_RELEASE
from rig.window import Window

PICK = "incident-postmortem"
RESOLVE = {"name": "resolve-id", "description": "Finds a library's id."}
QUERY = {"name": "query-docs", "description": "Fetches a library's documentation. Call resolve-id first."}
STEPS = ["mcp__docs__resolve-id", "mcp__docs__query-docs"]


@pytest.fixture
def picking(judge):
    judge.for_prompt = [PICK]


def outcomes(box):
    return [(row["delivery"], row["outcome"]) for row in box.rows("SELECT delivery, outcome FROM findings")]


@pytest.mark.parametrize("next_hook", ["call", "stop"])
def test_the_next_hook_waits_for_the_verdict(box, talk, judge, picking, next_hook):
    box.configure(wait_seconds=15)
    judge.may_answer.clear()
    talk.settles = False
    assert talk.prompt(ORDINARY) == ""
    threading.Timer(0.3, judge.may_answer.set).start()
    assert PICK in getattr(talk, next_hook)()


def test_a_turn_is_extended_once_and_only_its_last_reply_is_audited(box, talk, judge, picking):
    box.configure(on_stop="amend")
    judge.for_reply = ["security-auditor"]
    talk.prompt(ORDINARY)
    (line,) = talk.stop("Noted.").splitlines()
    assert line.endswith(f'not used above. If it fits, use it now: the Skill tool with skill "{PICK}"')
    assert talk.notices == []  # The terminal prints the hint itself.
    talk.call("Skill", skill=PICK)
    assert talk.stop() == ""
    assert outcomes(box)[0] == ("shown", "adopted")
    assert [document["reply"] for document in judge.documents if "reply" in document] == [UNCHECKED_REPLY]


@pytest.mark.parametrize("settings", [{"mode": "observe"}, {"holdout": 1}, {"judge": "none"}])
def test_no_turn_is_extended_with_these_settings(box, talk, picking, settings):
    box.configure(**settings)
    talk.prompt(ORDINARY)
    assert talk.stop() == ""
    assert talk.notices == []


def test_not_for_a_hint_that_the_agent_saw(talk, judge, picking):
    talk.prompt(ORDINARY)
    assert PICK in talk.call()
    talk.call("Skill", skill=MIGRATION[0])
    assert talk.stop() == ""
    talk.prompt(ORDINARY)
    assert talk.stop() == ""


def test_not_for_local_advice_that_missed_its_prompt(box, talk):
    box.configure(judge="none")
    talk.prompt(WANTS_RELEASE, seconds=0)
    assert outcomes(box) == [("queued", "pending")]
    assert talk.stop() == ""


def test_not_after_a_withdrawal(talk, picking):
    talk.prompt(ORDINARY)
    talk.prompt("Never mind.")
    assert talk.stop() == ""


@pytest.mark.parametrize("was_interrupted", [True, False])
def test_after_a_background_report_only_if_the_turn_was_waiting_for_it(talk, picking, was_interrupted):
    talk.prompt(ORDINARY)
    if not was_interrupted:
        assert talk.stop(background_tasks=json.dumps([{"type": "subagent", "status": "running"}])) == ""
    talk.prompt("<task-notification>done</task-notification>")
    assert (PICK in talk.stop()) != was_interrupted


def test_with_no_waits_no_hook_is_held(box, talk, judge, picking):
    box.configure(wait="never", wait_seconds=15)
    judge.may_answer.clear()
    talk.settles = False
    assert talk.prompt(ORDINARY) + talk.call() + talk.stop() == ""
    assert box.rows("SELECT outcome FROM audits")[0] != {"outcome": "advised"}


def test_in_a_one_shot_run_every_prompt_waits_and_none_is_amended(box, talk, judge, picking):
    os.environ["CLAUDE_CODE_ENTRYPOINT"] = "sdk-cli"
    box.configure(on_stop="amend")
    judge.for_reply = ["security-auditor"]
    assert PICK in talk.prompt(ORDINARY)
    assert talk.stop() == ""


def test_a_queued_prompt_keeps_its_verdict_for_its_own_turn(box, talk, judge):
    talk.prompt("Tidy the imports")
    talk.queue(ORDINARY)
    assert talk.stop() == ""
    talk.begin_turn()
    judge.for_prompt = [PICK]
    talk.enter(ORDINARY)
    assert PICK in talk.stop()
    assert len(box.rows("SELECT id FROM turns")) == 2


def test_the_replys_audit_sees_masked_calls_and_no_output(talk, judge):
    talk.prompt(ORDINARY)
    for number in range(60):
        talk.call("Read", file_path=f"/src/module_{number}.py")
    talk.call("Write", file_path="/src/a.py", content="CONTENT")
    talk.shell("deploy --password=hunter2hunter2", "OUTPUT")
    talk.stop()
    calls = judge.documents[-1]["calls"]
    assert calls[0].startswith("earlier: ")
    assert calls[-2] == "Write /src/a.py"
    assert calls[-1].startswith("Bash deploy")
    assert len(json.dumps(calls)) < 1000
    assert not any(word in str(judge.documents) for word in ("hunter2", "CONTENT", "OUTPUT"))


def test_a_tool_that_was_asked_for_and_never_used_is_found_even_in_a_short_reply(talk, judge):
    judge.for_prompt = judge.for_reply = [PICK]
    assert PICK in talk.prompt(f"Use the {PICK} skill on yesterday")
    talk.stop("Done.")
    judge.for_prompt = []
    assert PICK in talk.prompt(ORDINARY)


def test_no_call_is_made_on_a_reply_that_no_tool_could_check(box, new_talk, judge):
    (box.project / ".claude" / "agents" / "security-auditor.md").unlink()
    talk = new_talk()

    def was_judged(reply):
        talk.prompt(ORDINARY)
        talk.stop(reply)
        return "reply" in judge.documents[-1]

    assert not was_judged(UNCHECKED_REPLY)
    assert was_judged(f"I cannot do that. {UNCHECKED_REPLY}")
    talk.prompt("/spotter:keep Never touch legacy.py")
    assert was_judged(UNCHECKED_REPLY)
    box.add_server("memory", box.scripted_server(FACT))
    talk = new_talk()
    assert was_judged(UNCHECKED_REPLY)


def test_an_ordinary_reply_is_judged_only_after_a_hint_that_went_unused(talk, judge):
    talk.prompt(ORDINARY)
    talk.stop(ORDINARY_REPLY)
    assert "reply" not in judge.documents[-1]
    talk.prompt(WANTS_RELEASE)
    talk.stop(ORDINARY_REPLY)
    assert "reply" in judge.documents[-1]
    assert [tool for tool, _, _ in judge.documents[-1]["tools"]] == [RELEASE[0], "security-auditor"]


@pytest.mark.parametrize(
    "admission",
    ["Unable to draw.", "Sorry, can't draw.", "We cannot draw.", "I do not have a canvas.", "I have no way to draw."],
)
def test_after_an_admission_the_judge_sees_every_kind_of_tool(talk, judge, admission):
    talk.prompt(ORDINARY)
    talk.stop(f"{ORDINARY_REPLY}\n{admission}")
    assert "reply" in judge.documents[-1]
    assert RELEASE[0] in [tool for tool, _, _ in judge.documents[-1]["tools"]]


def test_a_guess_after_an_ignored_hint_is_shown_to_the_user_alone(talk, judge):
    judge.for_reply = [RELEASE[0]]
    talk.turn(WANTS_RELEASE)
    assert talk.prompt(ORDINARY) == ""
    assert talk.notices[1:] == [f"Spotter: The reply did without the {RELEASE[0]} skill, despite a hint (because)."]


def test_a_short_prompt_is_ranked_on_the_turn_before_it_too(box, stocked, judge):
    for number in range(30):
        box.add_skill(f"other-{number}", f"Does the other one of the chores, number {number}, now.")
    window = Window(box)
    window.say("What is left to do?", "The outage needs a blameless postmortem, with a timeline and the root cause.")
    window.say("now the other one")
    assert PICK in [tool for tool, _, _ in judge.documents[-1]["tools"][:3]]


def test_a_loaded_skill_is_not_advised_until_compaction(talk, judge):
    talk.prompt(ORDINARY)
    talk.call("Skill", skill=RELEASE[0])
    talk.stop()
    for _ in range(7):
        talk.turn(ORDINARY)
    assert talk.prompt(WANTS_RELEASE) + talk.stop() == ""
    assert RELEASE[0] in judge.documents[-1]["in_use"]
    assert "already loaded" in talk.prompt("/spotter:why")
    talk.hook("SessionStart", source="compact")
    assert RELEASE[0] in talk.prompt(WANTS_RELEASE)


@pytest.mark.parametrize("where", ["in a sub-agent", "in a fork"])
def test_a_skill_that_ran_elsewhere_is_not_loaded(box, talk, where):
    if where == "in a fork":
        box.add_skill(*RELEASE, extra="context: fork\n")
    talk.prompt(ORDINARY)
    talk.call("Skill", agent_id="helper" if where == "in a sub-agent" else "", skill=RELEASE[0])
    talk.stop()
    assert RELEASE[0] in talk.prompt(WANTS_RELEASE)


@pytest.mark.parametrize("picks", [STEPS, STEPS[:1], STEPS[1:]])
@pytest.mark.parametrize("called", STEPS)
def test_two_steps_are_one_hint_with_one_outcome(box, new_talk, judge, picks, called):
    box.add_server("docs", box.scripted_server(RESOLVE, QUERY))
    box.configure(wait="always")
    judge.for_prompt = picks
    talk = new_talk()
    (line,) = talk.prompt(ORDINARY).splitlines()[1:]
    assert all(pick in line for pick in picks)
    assert talk.call(called) + talk.stop() == ""
    assert outcomes(box) == [("shown", "adopted")]


def test_a_sub_agents_unused_hint_is_not_ignored(box, talk):
    talk.prompt(ORDINARY)
    talk.hook("PreToolUse", agent_type="general-purpose", prompt=WANTS_RELEASE)
    assert RELEASE[0] in talk.hook("SubagentStart", agent_type="general-purpose", agent_id="helper")
    talk.stop()
    assert outcomes(box) == [("shown", "unknown")]


def test_mute_list_lists_and_mute_off_undoes_the_last(box, talk):
    for command in ("mute zebra", "mute apple everywhere", "mute off"):
        talk.prompt(f"/spotter:{command}")
    assert talk.prompt("/spotter:mute list").endswith("Muted: zebra in this project.")
    assert box.cli("mute", "list").stdout == "Muted: zebra in this project.\n"
    box.cli("mute", "off")
    assert "no mute of yours" in talk.prompt("/spotter:mute off")
