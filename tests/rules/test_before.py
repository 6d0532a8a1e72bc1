"""A rule with `before = true` turns back a turn's first matching call, once."""

import json
import sqlite3
from contextlib import closing, suppress

import psutil
import pytest

from rig.examples import FACT, MIGRATION, ORDINARY, RELEASE, TICKET, WANTS_RELEASE
from rig.mock_anthropic import tool_use
from rig.mock_responses import call, code, say, shell
from rig.run_claude import either_login
from rig.sandbox import wait_until, write, write_skill
from rig.worker import Worker

RULES = f"""
[[rule]]
commands = ["git init"]
use = "{RELEASE[0]}"
before = true

[[rule]]
paths = ["migrations/**"]
use = "{MIGRATION[0]}"
before = true

[[rule]]
commands = ["gh issue"]
use = "tracker"
before = true
"""
TURNED_BACK = "This call was not run"
PATCH = "*** Begin Patch\\n*** Add File: migrations/2.sql\\n+x\\n*** End Patch"


@pytest.fixture(autouse=True)
def rules(box):
    write(box.project / ".spotter.toml", RULES)


def firings(box):
    return [tuple(row.values()) for row in box.rows("SELECT use, was_turned_back, used FROM firings ORDER BY rowid")]


def test_each_turns_first_call_is_turned_back_and_its_repeat_runs(box, talk):
    for _ in range(2):
        talk.prompt(ORDINARY)
        assert talk.request(command="ls") == ""
        reason = talk.request(command="git init a")
        assert TURNED_BACK in reason
        assert f'skill "{RELEASE[0]}"' in reason
        assert talk.shell("git init a") + talk.request(command="git init a") + talk.shell("git init a") == ""
        talk.stop()
    assert firings(box) == [(RELEASE[0], 1, None)] * 2


def test_a_call_under_two_rules_is_turned_back_once(talk):
    talk.prompt(ORDINARY)
    reason = talk.request(command="git init a; echo > migrations/new/2.sql")
    assert (RELEASE[0] in reason, MIGRATION[0] in reason) == (True, True)
    assert talk.request(command="git init a; echo > migrations/new/2.sql") == ""


def test_a_new_worker_lets_the_repeat_run(box, talk):
    talk.prompt(ORDINARY)
    assert talk.request(command="git init a")
    talk.worker = Worker(box)
    assert talk.request(command="git init a") == ""


def test_a_hint_that_came_with_the_prompt_does_not_spare_the_call(talk):
    assert RELEASE[0] in talk.prompt(WANTS_RELEASE)
    assert TURNED_BACK in talk.request(command="git init a")


@pytest.mark.parametrize("prompt", ["/spotter:pause", "/spotter:mute release-notes", "/release-notes"])
def test_not_when_paused_muted_or_in_use(talk, prompt):
    talk.turn(prompt)
    talk.prompt(ORDINARY)
    assert talk.request(command="git init a") == ""


def test_not_for_a_tool_that_the_user_lacks_or_has_just_asked_for(talk):
    talk.prompt(ORDINARY)
    assert talk.request(command="gh issue create") == ""
    assert talk.request("Skill", skill=RELEASE[0]) + talk.request(command="git init a") == ""


@pytest.mark.parametrize("settings", [{"mode": "observe"}, {"holdout": 1}])
def test_not_while_hints_are_only_recorded(box, talk, settings):
    box.configure(**settings)
    talk.prompt(ORDINARY)
    assert talk.request(command="git init a") + talk.shell("git init a") == ""
    assert firings(box) == [(RELEASE[0], 0, None)]


def test_in_an_untrusted_folder_the_rule_speaks_after_the_call(box, new_talk):
    box.trust()
    talk = new_talk()
    talk.prompt(ORDINARY)
    assert talk.request(command="git init a") == ""
    assert RELEASE[0] in talk.shell("git init a")


def test_a_late_or_failing_spotter_lets_the_call_run(box, talk):
    talk.prompt(ORDINARY)
    assert talk.request(command="git init a", seconds=0) == ""
    with closing(sqlite3.connect(box.spotter_home / "spotter.db")) as other:
        box.settle()
        other.execute("BEGIN IMMEDIATE")
        assert talk.request(command="git init a") == ""
    assert firings(box) == []


def test_a_sub_agent_is_not_turned_back_while_its_parent_uses_the_tool(box, talk):
    talk.prompt(ORDINARY)
    talk.call("Skill", skill=RELEASE[0])
    talk.hook("SubagentStart", agent_id="helper", agent_type="general-purpose")
    assert talk.request(command="git init a", agent_id="helper") + talk.shell("git init a", agent_id="helper") == ""
    assert firings(box) == [(RELEASE[0], 0, "before")]
    assert TURNED_BACK in talk.request("Write", file_path="migrations/2.sql", agent_id="helper")


def test_a_sub_agent_is_held_out_with_its_parents_turn(box, talk):
    box.configure(holdout=0.5)
    results = set()
    for number in range(12):
        talk.prompt(ORDINARY)
        talk.hook("SubagentStart", agent_id=str(number), agent_type="general-purpose")
        results.add(tuple(bool(talk.request(command="git init a", agent_id=agent)) for agent in ("", str(number))))
        talk.stop()
    assert results == {(True, True), (False, False)}


def test_a_repeat_runs_although_a_compaction_has_woken_another_rule(talk):
    talk.prompt(ORDINARY)
    talk.call("Skill", skill=MIGRATION[0])
    assert talk.request(command="git init a > migrations/log")
    talk.hook("SessionStart", source="compact")
    assert talk.request(command="git init a > migrations/log") == ""


def test_the_record_says_when_the_tool_was_used(box, new_talk):
    box.add_server("tracker", box.scripted_server(FACT, TICKET))
    for repeats_first in (False, True):
        talk = new_talk()
        talk.prompt(ORDINARY)
        assert "mcp__tracker__create_ticket" in talk.request(command="gh issue create")
        talk.shell("gh issue create")
        if repeats_first:
            talk.request(command="gh issue create")
        talk.call("mcp__tracker__store_fact")
    assert firings(box) == [("tracker", 1, "before"), ("tracker", 1, "after")]


either_fault = pytest.mark.parametrize("fault", ["relay killed", "worker frozen"])


def after_fault(box, fault, step):
    """A step of the agent's that comes just after Spotter, which this test's host started, has broken down."""

    def respond(request):
        own_module = "launch.py" if fault == "relay killed" else "spotter_mcp"
        (process,) = (p for p in psutil.Process().children(recursive=True) if is_of_box(p, own_module))
        if fault == "relay killed":
            for launcher in box.root.glob("**/mcp_server/launch"):  # Or `claude -p` would start another relay.
                if launcher.resolve().is_relative_to(box.root):
                    launcher.write_text("#!/bin/sh\nfalse\n")
            process.kill()
        else:
            process.suspend()
            box.cleanup.callback(end, process)
        return step

    def is_of_box(process, own_module):
        with suppress(psutil.Error):
            is_program = any(word.endswith(own_module) for word in process.cmdline())
            return is_program and process.environ().get("SPOTTER_HOME") == str(box.spotter_home)

    def end(process):
        with suppress(psutil.NoSuchProcess):
            process.kill()

    return respond


def make_twice(box, step):
    """Two steps that git init a file. The second notes whether the first one ran."""
    first_ran = []

    def repeat(request):
        first_ran.append((box.project / "made").exists())
        return step()

    return [step(), repeat], first_ran


@either_login
def test_on_claude_code(box, stocked, claude, models, flags):
    steps, first_ran = make_twice(box, lambda: [tool_use("Bash", command="git init made")])
    models.agent_says(*steps)
    claude.prompt(ORDINARY, *flags, "--allowedTools", "Bash")
    assert (first_ran, (box.project / "made").exists()) == ([False], True)
    (hint,) = models.hints()
    assert hint.startswith(TURNED_BACK)


def test_it_grants_no_permission_on_claude_code(box, stocked, claude, models):
    steps, _ = make_twice(box, lambda: [tool_use("Bash", command="git init made")])
    models.agent_says(*steps)
    events = claude.prompt(ORDINARY, "--permission-mode", "default")
    assert len(events[-1]["permission_denials"]) == 2
    assert not (box.project / "made").exists()


def test_in_a_sub_agent_of_an_older_claude_code(box, stocked, old_claude, models):
    steps, first_ran = make_twice(box, lambda: [tool_use("Bash", command="git init made")])
    start = tool_use("Agent", description="Help", prompt=ORDINARY, run_in_background=False)
    models.agent_says([start], *steps)
    old_claude.prompt(ORDINARY, "--allowedTools", "Bash,Agent", "--permission-mode", "default")
    assert (first_ran, (box.project / "made").exists()) == ([False], True)


def test_a_servers_edit_is_turned_back_on_claude_code(box, stocked, claude, models):
    box.add_server("tracker", box.scripted_server(FACT))
    models.agent_says([tool_use("mcp__tracker__store_fact", path="migrations/2.sql")])
    claude.prompt(ORDINARY, "--allowedTools", "mcp__tracker")
    assert [hint.startswith(TURNED_BACK) for hint in models.hints()] == [True]


@either_fault
def test_after_a_fault_the_call_runs_on_claude_code(box, stocked, claude, models, fault):
    models.agent_says(after_fault(box, fault, [tool_use("Bash", command="git init made")]))
    claude.prompt(ORDINARY, "--allowedTools", "Bash")
    assert (box.project / "made").exists()


@pytest.fixture
def writing_codex(box, codex):
    for name, description in (RELEASE, MIGRATION):
        write_skill(box.project / ".agents" / "skills" / name, description)
    return codex


def test_on_codex(box, writing_codex, codex_models):
    steps, first_ran = make_twice(box, lambda: shell("git init made"))
    codex_models.agent_says(*steps, code(f'text(await tools.apply_patch("{PATCH}"))'))
    writing_codex.turn(ORDINARY, "--sandbox", "danger-full-access")
    assert (first_ran, (box.project / "made").exists()) == ([False], True)
    assert not (box.project / "migrations").exists()
    assert json.dumps(codex_models.agent_requests[-1]["input"]).count(TURNED_BACK) == 2


@either_fault
def test_after_a_fault_the_call_runs_on_codex(box, writing_codex, codex_models, fault):
    codex_models.agent_says(after_fault(box, fault, shell("git init made")))
    writing_codex.run("exec", "--dangerously-bypass-hook-trust", "--sandbox", "danger-full-access", ORDINARY)
    assert (box.project / "made").exists()


def test_in_a_sub_agent_of_codex(box, writing_codex, codex_models):
    steps, first_ran = make_twice(box, lambda: shell("git init made"))
    codex_models.agent_says(*steps)
    sub_agent = codex_models.agent
    spawn = call("spawn_agent", {"message": "Help out", "task_name": "t", "fork_turns": "none"}, "collaboration")

    def respond(request):
        if ORDINARY not in json.dumps(request["input"]):
            return sub_agent(request)
        if not any(item.get("type", "").endswith("_call_output") for item in request["input"]):
            return spawn
        wait_until((box.project / "made").exists)
        return say("done")

    codex_models.agent = respond
    writing_codex.turn(ORDINARY, "--sandbox", "danger-full-access")
    assert first_ran == [False]
