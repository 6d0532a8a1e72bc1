"""The history of transcripts that the real hosts wrote, before Spotter was installed."""

import json
import shlex

import pytest

from rig.chat import Chat
from rig.examples import AUDITOR, FACT, MIGRATION, ORDINARY, RELEASE, TICKET, WANTS_MIGRATION, WANTS_TICKET
from rig.mock_anthropic import tool_use
from rig.mock_responses import call, code, say, shell
from rig.sandbox import wait_until, write, write_skill


def uses(history):
    return {tool["id"]: tool["uses"] for tool in history["tools"] if tool["uses"]}


def install_kit(box, claude):
    kit = box.root / "kit"
    write(kit / ".claude-plugin" / "plugin.json", {"name": "kit"})
    listing = {"name": "shop", "owner": {"name": "x"}, "plugins": [{"name": "kit", "source": "./"}]}
    write(kit / ".claude-plugin" / "marketplace.json", listing)
    write_skill(kit / "skills" / "socks", "Sorts socks by colour")
    write_skill(kit / "skills" / "fold", "Folds shirts", "disable-model-invocation: true\n")
    write(kit / "skills" / "bare" / "SKILL.md", "No front matter")
    claude.install_plugin(kit, "kit@shop")


def test_claude_code(box, bare_claude, models, plugin):
    box.add_skill(*RELEASE)
    box.add_agent(*AUDITOR)
    box.add_server("tracker", box.scripted_server(TICKET))
    box.add_server("memory", box.scripted_server(FACT))
    allowed = ("--allowedTools", "mcp__memory", "Agent")
    delegate = tool_use("Agent", subagent_type=AUDITOR[0], description="d", prompt="p", run_in_background=False)
    models.agent_says([delegate], [tool_use("mcp__memory__store_fact")])
    bare_claude.prompt(ORDINARY, *allowed)
    first = bare_claude.prompt("/release-notes for 2.4")[-1]["session_id"]
    bare_claude.prompt(WANTS_TICKET, "--resume", first, "--fork-session")
    bare_claude.prompt(WANTS_MIGRATION)
    box.add_skill(*MIGRATION)

    history = box.cli_json("history")
    assert uses(history) == {"release-notes": 1, "security-auditor": 1, "mcp__memory__store_fact": 1}
    assert [miss["tool"] for miss in history["missed"]] == ["mcp__tracker__create_ticket"]
    assert (history["prompts"], history["skipped"]) == (4, [])

    bare_claude.install_plugin(plugin, "spotter@spotter")
    models.agent_says([tool_use("mcp__plugin_spotter_spotter__history")])
    with Chat(bare_claude) as chat:
        chat.send("/spotter:history")
    page = models.last_tool_result()
    assert (page["missed"], page["judge_calls_needed"]) == (history["missed"], 1)
    assert page["groups"][-1]["disable"] == "/mcp disable tracker"


def test_the_command_for_an_unused_plugin_works_and_only_the_lint_finds_fault_with_it(box, bare_claude):
    install_kit(box, bare_claude)
    bare_claude.prompt(ORDINARY)
    assert "bare" in box.cli("lint").stdout
    assert "bare" not in box.cli("status").stdout + box.cli("db", "list").stdout
    (group,) = box.cli_json("history")["groups"]
    assert bare_claude.run(*shlex.split(group["disable"])[1:]).returncode == 0
    assert box.cli_json("history")["groups"] == []


def test_a_typed_command_keeps_its_plugin_in_use(box, bare_claude):
    install_kit(box, bare_claude)
    bare_claude.prompt("/kit:fold")
    (group,) = box.cli_json("history")["groups"]
    assert (group["name"], group["uses"], group["tools_used"], group["disable"]) == ("kit", 1, 0, None)


@pytest.mark.parametrize("skills", [20, 200])
def test_the_cost_is_near_what_the_host_sends(box, bare_claude, models, skills):
    bare_claude.prompt(ORDINARY)
    for number in range(skills):
        box.add_skill(f"skill-{number}", f"{RELEASE[1]} " * 4)
    box.add_agent(*AUDITOR)
    box.add_server("many", box.scripted_server(*(f"tool_number_{n}" for n in range(50)), instructions="Use it. " * 40))
    bare_claude.prompt(ORDINARY)
    before, after = models.agent_requests
    tokens = sum(group["context_tokens"] for group in box.cli_json("history")["groups"])
    assert 3 * tokens == pytest.approx(after.size - before.size, rel=0.1)


def test_codex(box, bare_codex, codex_models):
    def add_skill(name, description):
        return write_skill(box.project / ".agents" / "skills" / name, description)

    bare_codex.configure(box.server_table("my-tracker", TICKET) + box.server_table("my-memory", FACT))
    skill = add_skill(*RELEASE)
    role = 'name = "auditor"\ndescription = "Audits code"\ndeveloper_instructions = "Audit"'
    write(box.project / ".codex" / "agents" / "auditor.toml", role)
    spawn = {"message": "Look", "agent_type": "auditor", "task_name": "t", "fork_turns": "none"}
    codex_models.agent_says(
        shell(f"cat {skill}"),
        code("text(await tools.mcp__my_memory__store_fact({}))"),
        call("spawn_agent", spawn, "collaboration"),
        lambda request: wait_until(lambda: len(bare_codex.rollouts()) == 2) and say("ok"),
    )
    for prompt in ("Go by $release-notes", WANTS_TICKET, WANTS_MIGRATION):
        bare_codex.turn(prompt)
    add_skill(*MIGRATION)

    history = box.cli_json("history")
    assert uses(history) == {"release-notes": 1, "mcp__my_memory__store_fact": 1, "auditor": 1}
    assert [miss["tool"] for miss in history["missed"]] == ["mcp__my_tracker__create_ticket"]
    assert (history["conversations"], history["skipped"]) == (3, [])

    box.cli("codex-hook", "install")
    codex_models.agent_says(code("text(JSON.stringify(await tools.mcp__spotter__history({})))"))
    bare_codex.turn("$spotter:history")
    assert WANTS_TICKET in json.dumps(codex_models.agent_requests[-1]["input"])
    assert "spotter" not in [group["name"] for group in box.cli_json("history")["groups"]]
    assert box.cli_json("status")["judge"] == "codex-cli"


def test_what_is_brought_in_without_a_call_is_in_use(box, bare_claude):
    box.add_skill(*RELEASE)
    box.add_agent(*AUDITOR, "skills:\n  - release-notes\n")
    box.add_agent("lawyer", "Reviews licences")
    box.add_skill("licences", "Audits licences", "context: fork\nagent: lawyer\n")
    bare_claude.prompt("/licences now")
    bare_claude.prompt(ORDINARY, "--agent", AUDITOR[0])
    assert uses(box.cli_json("history")) == dict.fromkeys(("licences", "lawyer", AUDITOR[0], RELEASE[0]), 1)
