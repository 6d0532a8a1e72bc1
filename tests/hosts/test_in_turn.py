"""Late verdicts, findings under a reply and Spotter's commands, on the real hosts."""

import json
import threading
import time

import pytest

from rig import codex_models as for_codex
from rig.chat import Chat
from rig.examples import MAYBE_RELEASE, ORDINARY, POSTMORTEM, UNCHECKED_REPLY, WANTS_RELEASE
from rig.mock_anthropic import tool_use
from rig.models import verdict
from rig.run_claude import either_login
from rig.sandbox import wait_until, write_skill

PICK = POSTMORTEM[0]
COMMANDS = {
    "status": "calls used today",
    "why": "The judge chose release-notes",
    "history": "The last 30 days",
    "report": "0 hints followed, of 1 shown",
    "wrong": "release-notes as wrong",
    "mute": "Muted release-notes",
    "pause 1h": "Paused",
    "keep Never touch legacy.py": "Keeping instruction 1",
    "handoff": "The next new conversation",
}


@pytest.fixture(autouse=True)
def tools(box, stocked):
    box.configure(wait_seconds=15, handoff=True)
    write_skill(box.project / ".agents" / "skills" / PICK, POSTMORTEM[1])


def slowly(answer):
    time.sleep(1)
    return answer


@either_login
def test_claude_code_extends_a_turn_that_was_answered_in_words(claude, models, flags):
    with Chat(claude, *flags) as chat:
        chat.send("Hello there")
        models.judge = lambda document: verdict() if "reply" in document else slowly(verdict(PICK))
        models.agent_says("Noted.", "With the skill.")
        assert chat.send(ORDINARY) == "With the skill."
    assert len(models.agent_requests) == 3
    assert PICK in models.hints()[0]
    assert f"suggested the {PICK} skill, which the reply did not use, so the turn goes on" in "\n".join(chat.notices)


def test_codex_does_too(codex, codex_models):
    codex_models.judge = lambda request: slowly(for_codex.verdict(PICK))
    with codex.app_server() as app:
        app.open_thread()
        app.send(ORDINARY)
    first, second = codex_models.agent_requests
    assert codex_models.hints(first) == []
    assert PICK in codex_models.hints(second)[0]


def test_one_shot_runs_get_the_hint_with_the_prompt(claude, models, codex, codex_models):
    models.judge = lambda document: slowly(verdict(PICK))
    codex_models.judge = lambda request: slowly(for_codex.verdict(PICK))
    claude.prompt(ORDINARY)
    codex.turn(ORDINARY)
    for api in (models, codex_models):
        (request,) = api.agent_requests
        assert PICK in api.hints(request)[0]


@either_login
def test_a_finding_is_shown_under_its_reply_and_told_with_the_next_prompt(claude, models, flags):
    models.judge_picks("security-auditor", stage="reply", reason="THE REASON")
    models.agent_says(UNCHECKED_REPLY)
    with claude.tui(*flags) as tui:
        tui.submit(ORDINARY)
        tui.wait_for(r"This reply did not use the security-auditor agent \(THE REASON\)", 60)
        tui.submit("And the tests?")
        wait_until(lambda: len(models.agent_requests) == 2)
    assert "security-auditor" in models.hints()[0]
    assert "THE REASON" not in models.agent_requests[-1].text


@either_login
def test_a_broken_instruction_is_shown_under_its_reply_and_only_there(claude, models, flags):
    models.judge = lambda document: json.dumps({"tools": [], "broken": [1]}) if "reply" in document else verdict()
    line = "may have broken your instruction “Never touch legacy.py”"
    with claude.tui(*flags) as tui:
        tui.submit("/spotter:keep Never touch legacy.py")
        tui.wait_for("Keeping instruction 1", 60)
        tui.submit(ORDINARY)
        tui.wait_for(line, 60)
        models.judge_picks()
        models.agent_says("Second answer.")
        tui.submit("And the tests?")
        assert tui.wait_for("Second answer").count(line) == 1
    assert any("may have gone against this" in hint for hint in models.hints())


@either_login
def test_an_ignored_hint_for_a_prompt_typed_in_mid_turn_is_shown_under_the_reply(claude, models, flags):
    is_typed = threading.Event()
    models.judge = lambda document: verdict("release-notes") if WANTS_RELEASE in document["prompt"] else verdict()
    models.agent_says(lambda request: is_typed.wait(60) and [tool_use("Glob", pattern="*")], UNCHECKED_REPLY)
    with claude.tui(*flags) as tui:
        tui.submit(ORDINARY)
        wait_until(lambda: models.agent_requests, 60)
        tui.submit(WANTS_RELEASE)
        tui.wait_for("edit queued messages")
        is_typed.set()
        tui.wait_for("The reply did without the release-notes skill, despite a hint", 60)
    assert "release-notes" in models.hints()[0]


@either_login
def test_the_judge_stands_down_near_the_plans_limit_and_resumes(box, claude, models, flags):
    def use_of_plan(share):
        prefix = "anthropic-ratelimit-unified"
        reset = str(int(started) + 3600)
        return {f"{prefix}-status": "allowed", f"{prefix}-5h-utilization": str(share), f"{prefix}-5h-reset": reset}

    def stands_down():
        return "stands down" in chat.send("/spotter:status")

    started = time.time()
    del claude.env["ANTHROPIC_API_KEY"]
    models.extra_headers = use_of_plan(0.95)
    with Chat(claude, *flags, CLAUDE_CODE_OAUTH_TOKEN="sk-ant-oat01-dummy") as chat:
        chat.send(ORDINARY)
        wait_until(stands_down)
        asked = len(models.judge_requests)
        chat.send(WANTS_RELEASE)
        assert "release-notes" in models.hints()[-1]
        models.extra_headers = use_of_plan(0.1)
        chat.send(ORDINARY)
        assert len(models.judge_requests) == asked
        wait_until(lambda: not stands_down())
        chat.send(MAYBE_RELEASE)
        wait_until(lambda: len(models.judge_requests) > asked)
    assert sum("Over 90%" in notice and "Problem" not in notice for notice in chat.notices) == 1


def test_each_hosts_own_judge_has_a_cost(box, claude, models, codex, codex_models):
    claude.prompt(ORDINARY)
    codex.turn(ORDINARY)
    judged = box.rows("SELECT judge_way, cost_usd > 0 AS has_cost FROM audits WHERE judge_way NOT NULL")
    assert judged == [{"judge_way": "host", "has_cost": 1}, {"judge_way": "process", "has_cost": 1}]


@either_login
def test_commands_cost_no_request_and_only_a_kept_instruction_enters_the_context(claude, models, flags):
    with Chat(claude, *flags) as chat:
        chat.send(WANTS_RELEASE)
        for command, result in COMMANDS.items():
            assert result in chat.send(f"/spotter:{command}")
        assert len(models.agent_requests) == 1
        chat.send(ORDINARY)
    told = [result for result in COMMANDS.values() if result in models.agent_requests[-1].text]
    assert told == ["Keeping instruction 1"]


def test_a_command_can_be_a_whole_run(claude, models):
    assert "calls used today" in claude.run("-p", "/spotter:status").stdout
    assert models.agent_requests == []


def test_with_no_module_a_command_costs_one_request(old_claude, models):
    models.agent_says([tool_use("Glob", pattern="*")])  # With no module, a hint comes with the first call.
    with Chat(old_claude) as chat:
        chat.send(WANTS_RELEASE)
        for number, (command, result) in enumerate(COMMANDS.items(), start=3):
            chat.send(f"/spotter:{command}")
            assert result in chat.notices[-1]
            assert len(models.agent_requests) == number
