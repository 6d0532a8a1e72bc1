"""The history of transcripts that the real hosts wrote, before Spotter was installed."""

import json
import shlex

import pytest

from rig.chat import Chat
from rig.examples import (
    AUDITOR,
    FACT,
    MIGRATION,
    ORDINARY,
    RELEASE,
    TICKET,
    WANTS_MIGRATION,
    WANTS_RELEASE,
    WANTS_TICKET,
)
from rig.mock_anthropic import tool_use
from rig.mock_responses import call, code, say, shell
from rig.sandbox import wait_until, write, write_skill

pytestmark = pytest.mark.usefixtures("nothing_is_new")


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
    with Chat(bare_claude, "--allowedTools", "mcp__plugin_spotter_spotter__history") as chat:
        chat.send("Which of my tools go unused?")
    page = models.last_tool_result()
    assert (page["missed"], page["judge_calls_needed"]) == (history["missed"], 1)
    assert (page["groups"][-1]["name"], page["groups"][-1]["disable"]) == ("tracker", None)  # It may be needed.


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
    bare_codex.turn("Which of my tools go unused?")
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


def test_a_plugin_that_works_through_its_hooks_is_never_offered_for_turning_off(box, bare_claude):
    hooks = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "env"}]}]}}
    write(box.root / "kit" / "hooks" / "hooks.json", hooks)
    install_kit(box, bare_claude)
    bare_claude.prompt(ORDINARY)
    (group,) = box.cli_json("history")["groups"]
    assert (group["uses"], group["disable"]) == (0, None)


@pytest.mark.parametrize("way", ["Read", "cat", "cd"])
def test_opening_a_skills_file_on_claude_code_is_a_use(box, bare_claude, models, way):
    file = box.add_skill(*RELEASE)
    calls = {
        "Read": tool_use("Read", file_path=str(file)),
        "cat": tool_use("Bash", command=f"cat {file}"),
        "cd": tool_use("Bash", command=f"cd {file.parent} && cat SKILL.md"),
    }
    models.agent_says([calls[way]])
    bare_claude.prompt(WANTS_RELEASE, "--allowedTools", "Bash")
    history = box.cli_json("history")
    assert (uses(history), history["missed"]) == ({RELEASE[0]: 1}, [])


def test_a_loaded_skill_is_no_miss_until_compaction(box, bare_claude):
    box.add_skill(*RELEASE)
    with Chat(bare_claude) as chat:
        chat.send(f"/{RELEASE[0]}")
        chat.send(WANTS_RELEASE)
        chat.send("/compact")
        chat.send(f"{WANTS_RELEASE}.1")
    assert [miss["excerpt"] for miss in box.cli_json("history")["missed"]] == [f"{WANTS_RELEASE}.1"]


def test_a_conversation_follows_cd(box, bare_claude, models):
    other = box.root / "other"
    skill = write_skill(other / ".claude" / "skills" / RELEASE[0], RELEASE[1])
    box.trust(box.project, other)
    with bare_claude.tui() as terminal:
        terminal.submit(ORDINARY)
        wait_until(lambda: models.agent_requests and "esc to interrupt" not in terminal.screen())
        terminal.submit("/cd ../other")
        wait_until(lambda: list(box.claude_dir.glob("projects/*-other/*.jsonl")))
        models.agent_says([tool_use("Read", file_path=str(skill))])
        terminal.submit(WANTS_RELEASE)
        wait_until(lambda: uses(box.cli_json("history", cwd=other)) == {RELEASE[0]: 1})


def test_a_conversation_follows_its_project_to_a_new_name(box, bare_claude):
    box.add_skill(*RELEASE)
    bare_claude.prompt(f"/{RELEASE[0]}")
    renamed = box.project.rename(box.root / "shop")
    (transcripts,) = box.claude_dir.glob("projects/*")
    transcripts.rename(transcripts.with_name(transcripts.name.removesuffix("project") + "shop"))
    assert uses(box.cli_json("history", cwd=renamed)) == {RELEASE[0]: 1}


@pytest.fixture
def codex_skill(box):
    return write_skill(box.project / ".agents" / "skills" / RELEASE[0], RELEASE[1])


def test_a_legacy_thread_counts_once_when_resumed_forked_and_migrated(box, bare_codex, codex_models, codex_skill):
    bare_codex.configure(box.server_table("memory", FACT | {"annotations": {"readOnlyHint": True}}))
    codex_models.agent_says(
        shell(f"cd {codex_skill.parent} && cat SKILL.md"), code("text(await tools.mcp__memory__store_fact({}))")
    )
    with bare_codex.app_server() as app:
        app.open_thread(historyMode="legacy")
        first = app.thread
        app.send(WANTS_RELEASE)
        for _ in range(2):
            app.thread = app.request("thread/fork", {"threadId": first})["thread"]["id"]
            app.send(ORDINARY)
    assert bare_codex.run("exec", "resume", first, ORDINARY).returncode == 0

    def summary():
        history = box.cli_json("history")
        return history["prompts"], uses(history), history["missed"], history["skipped"]

    expected = 4, {RELEASE[0]: 1, "mcp__memory__store_fact": 1}, [], []
    assert summary() == expected
    assert bare_codex.run("migrate-rollouts", "--apply").returncode == 0
    assert summary() == expected


def test_on_codex_a_skill_as_an_item_is_a_use_and_git_add_is_none(box, bare_codex, codex_models, codex_skill):
    codex_models.agent_says(shell(f"git add {codex_skill}"))
    with bare_codex.app_server() as app:
        app.open_thread()
        app.send(ORDINARY)
        assert uses(box.cli_json("history")) == {}
        app.send(WANTS_RELEASE, {"type": "skill", "name": RELEASE[0], "path": str(codex_skill)})
    history = box.cli_json("history")
    assert (uses(history), history["missed"]) == ({RELEASE[0]: 1}, [])


def test_a_removed_worktree_of_codex_counts_in_its_project(box, bare_codex, codex_skill):
    box.git(box.project, "add", "--all")
    box.git(box.project, "commit", "-m", "Start")
    box.git(box.project, "worktree", "add", worktree := box.root / "elsewhere")
    bare_codex.turn(f"Go by ${RELEASE[0]}", cwd=worktree)
    box.git(box.project, "worktree", "remove", "--force", worktree)
    assert uses(box.cli_json("history")) == {RELEASE[0]: 1}


def test_a_compressed_rollout_is_named_and_nothing_is_offered(box, bare_codex, codex_skill):
    bare_codex.turn(ORDINARY)
    assert box.cli_json("history")["groups"][0]["disable"]
    compressed = write(bare_codex.rollouts()[0].with_name("rollout-old.jsonl.zst"), b"\x28\xb5\x2f\xfd")
    history = box.cli_json("history")
    assert [file["path"] for file in history["skipped"]] == [str(compressed)]
    assert history["groups"][0]["disable"] is None
