"""Replies, the choice of tool, sub-agents and outcomes, on the real binary."""

import threading

import pytest

from rig.chat import Chat
from rig.examples import (
    MAYBE_RELEASE,
    ORDINARY,
    RELEASE,
    TICKET,
    UNCHECKED_REPLY,
    WANTS_MIGRATION,
    WANTS_RELEASE,
    WANTS_TICKET,
)
from rig.mock_anthropic import tool_use
from rig.models import judge_document
from rig.sandbox import has_ended, wait_until, write, write_skill

pytestmark = pytest.mark.usefixtures("stocked")
ALLOW = ("--allowedTools", "Skill,Agent,Bash,mcp__tracker")


def delegate(task, agent="general-purpose", background=False):
    return tool_use("Agent", subagent_type=agent, prompt=task, description="d", run_in_background=background)


def findings(box):
    return [(f["tool"], f["stage"], f["outcome"]) for f in reversed(box.cli_json("findings", "list"))]


def requests_of_agent(models, task):
    return [request for request in models.agent_requests if task in str(request.body["messages"][0])]


def test_every_way_of_using_a_tool_is_seen(box, claude, models):
    write(box.claude_dir / "skills" / "kit" / ".claude-plugin" / "plugin.json", {"name": "kit"})
    for name in ("bare", "full"):
        write_skill(box.claude_dir / "skills" / "kit" / "skills" / name)
    box.add_server("tracker", box.scripted_server(TICKET, failing=["create_ticket"]))
    box.cli("db", "refresh")
    box.add_skill("fact-checker", "Checks a claim against its source.")  # Or the reply would need no audit.
    models.judge_picks("mcp__tracker__create_ticket", "fact-checker", stage="reply")
    models.agent_says(
        [tool_use("mcp__tracker__create_ticket"), tool_use("Skill", skill="bare"), tool_use("Skill", skill="kit:full")],
        [delegate("Look around", "security-auditor")],
        [tool_use("Skill", skill="release-notes")],
        "The sub-agent's answer",
        UNCHECKED_REPLY,
    )
    with Chat(claude, *ALLOW) as chat:
        chat.send("/incident-postmortem now")
        box.wait_for_audits(3)
    used = judge_document(models.judge_requests[-1])["used"]
    skills = ["incident-postmortem", "kit:bare", "kit:full", "release-notes"]
    assert sorted(used) == sorted([*skills, "mcp__tracker__create_ticket", "security-auditor"])
    assert findings(box) == [("fact-checker", "turn_end", "pending")]


def test_a_turn_end_finding_is_shown_once_in_its_own_conversation(box, claude, models):
    models.judge_picks("security-auditor", stage="reply")
    models.agent_says(UNCHECKED_REPLY)
    with Chat(claude, *ALLOW) as first, Chat(claude) as second:
        first.send(ORDINARY)
        box.wait_for_audits(2)
        assert len(models.agent_requests) == 1
        second.send(ORDINARY)
        assert models.hints() == []
        models.agent_says([delegate("Check it", "security-auditor")])
        first.send("Now the other file")
        first.send("And the last one")
    (hint,) = models.hints()
    assert hint.startswith("The previous reply")
    assert (first.notices, second.notices) == (
        ["Spotter suggested the security-auditor agent for the previous reply"],
        [],
    )
    assert findings(box) == [("security-auditor", "turn_end", "adopted")]


def test_a_verdict_that_outlives_the_host_is_shown_on_resume(box, old_claude, models):
    models.judge_picks("security-auditor", stage="reply")
    models.judge_may_answer.clear()
    models.agent_says(UNCHECKED_REPLY)
    with Chat(old_claude) as chat:
        chat.send(ORDINARY)
        wait_until(lambda: any("reply" in judge_document(request) for request in models.judge_requests))
        worker = chat.worker()
    models.judge_may_answer.set()
    wait_until(lambda: has_ended(worker.pid))
    old_claude.prompt("Now the other file", "--resume", chat.id)
    assert "security-auditor" in models.hints()[0]


def test_amend_asks_once_and_only_once(box, claude, models):
    box.configure(on_stop="amend")
    box.add_skill("fact-checker", "Checks a claim against its source.")
    models.judge_picks("security-auditor", "fact-checker", stage="reply", reason="JUDGE PROSE")
    models.agent_says("ok", UNCHECKED_REPLY, "Amended. " + UNCHECKED_REPLY)
    with Chat(claude) as chat:
        chat.send("Hello there")  # A script's first message is never amended.
        assert chat.send(ORDINARY).startswith("Amended.")
    assert len(models.agent_requests) == 3
    assert "use it and amend that" in models.hints()[0]
    assert "JUDGE PROSE" not in models.agent_requests[-1].text
    assert [outcome for *_, outcome in findings(box)] == ["ignored", "ignored"]


def test_calling_another_tool_than_the_judges_draws_one_note(box, claude, models):
    models.judge_picks("release-notes")
    others = ([tool_use("Skill", skill=name)] for name in ("incident-postmortem", "database-migration"))
    models.agent_says([tool_use("Bash", command="true")], *others)
    with Chat(claude, *ALLOW) as chat:
        chat.send(MAYBE_RELEASE)
    assert [len(models.hints(request)) for request in models.agent_requests] == [1, 1, 2, 2]
    assert models.hints()[1].startswith("Another installed tool")
    assert findings(box) == [("release-notes", stage, "ignored") for stage in ("user_input", "tool_choice")]


def test_a_sub_agent_gets_its_own_hint_and_never_its_parents(box, claude, models):
    def delegate_after_the_verdict(request):
        box.wait_for_audits(1)
        return [delegate(WANTS_MIGRATION)]

    models.judge_picks("incident-postmortem")
    models.agent_says(delegate_after_the_verdict, [tool_use("Bash", command="true")], "The sub-agent's answer")
    with Chat(claude, *ALLOW) as chat:
        chat.send(ORDINARY)
    (own,) = models.hints(requests_of_agent(models, WANTS_MIGRATION)[-1])
    (parents,) = models.hints()
    assert "database-migration" in own
    assert "incident-postmortem" in parents
    assert len(models.judge_requests) == 1


@pytest.mark.parametrize(
    ("limits", "hints"),
    [
        ("", 1),
        ("tools: Read, Grep\n", 0),
        ("tools: Read, mcp__tracker__*\n", 1),
        ("disallowedTools: mcp__tracker\n", 0),
    ],
)
def test_a_sub_agent_hears_only_of_tools_that_it_can_call(box, claude, models, limits, hints):
    box.add_agent("helper", "Helps", limits)
    box.add_server("tracker", box.scripted_server(TICKET))
    box.cli("db", "refresh")
    models.agent_says([delegate(WANTS_TICKET, "helper")])
    with Chat(claude, *ALLOW) as chat:
        chat.send(ORDINARY)
    (request,) = requests_of_agent(models, WANTS_TICKET)
    assert len(models.hints(request)) == hints
    assert ("mcp__tracker__create_ticket" in str(request.body)) == bool(hints)


def test_sub_agents_that_start_together_are_not_mixed_up(box, claude, models):
    def respond(request):
        if "tool_result" in request.text or not request.is_main:
            return "ok"
        if ORDINARY in request.text:
            return [delegate(WANTS_RELEASE), delegate(WANTS_MIGRATION)]
        return [tool_use("Bash", command="sleep 0.5")]

    models.agent = respond
    with Chat(claude, *ALLOW) as chat:
        chat.send(ORDINARY)
    for task, skill in ((WANTS_RELEASE, "release-notes"), (WANTS_MIGRATION, "database-migration")):
        (hint,) = models.hints(requests_of_agent(models, task)[-1])
        assert skill in hint


def test_stop_while_a_background_agent_runs_is_not_the_end(box, claude, models):
    may_finish = threading.Event()

    def respond(request):
        if WANTS_RELEASE in request.text:
            return UNCHECKED_REPLY if "tool_result" in request.text else [delegate("Do the chore", background=True)]
        may_finish.wait(60)
        return "ok" if "tool_result" in request.text else [tool_use("Skill", skill=RELEASE[0])]

    models.agent = respond
    with Chat(claude, *ALLOW) as chat:
        chat.send(WANTS_RELEASE)
        assert findings(box) == [("release-notes", "user_input", "pending")]
        may_finish.set()
        chat.next_result()
        wait_until(lambda: box.rows("SELECT 1 FROM audits WHERE stage = 'turn_end'"))
    assert findings(box) == [("release-notes", "user_input", "adopted")]
    assert len(box.rows("SELECT 1 FROM audits WHERE stage = 'turn_end'")) == 1


@pytest.mark.parametrize("command", ["/clear", "/compact"])
def test_a_hint_may_be_repeated_once_the_context_is_reset(box, claude, command):
    box.configure(judge="none")
    with Chat(claude) as chat:
        for prompt in (WANTS_RELEASE, WANTS_RELEASE, command, WANTS_RELEASE):
            chat.send(prompt)
    assert len(chat.notices) == 2


def test_go_on_is_judged_with_the_two_earlier_turns(box, claude, models):
    box.configure(wait="always")  # Or the instant agent may end the turn before the judge is asked.
    models.agent_says("First answer", "Second answer", "I can check them. Shall I?")
    with Chat(claude) as chat:
        for prompt in ("An old matter", ORDINARY, "Check the known traps first"):
            chat.send(prompt)
        wait_until(lambda: "Shall I?" in str(claude.transcript(chat.id)))
        chat.send("Go on")
        box.wait_for_audits(8)
    (document,) = (d for d in map(judge_document, models.judge_requests) if d["prompt"] == "Go on")
    assert document["earlier"] == [
        {"user": ORDINARY, "agent": "Second answer"},
        {"user": "Check the known traps first", "agent": "I can check them. Shall I?"},
    ]
