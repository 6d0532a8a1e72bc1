"""Hints, rules, notes and commands on the real Copilot."""

import json

import pytest

from rig.examples import AUDITOR, MIGRATION, ORDINARY, POSTMORTEM, RELEASE, TICKET, WANTS_RELEASE, WANTS_TICKET
from rig.mock_chat import judge_document
from rig.run_copilot import call, shell
from rig.sandbox import wait_until, write, write_agent, write_skill

HINT = "Note from the Spotter plugin"
WANTS_AUDIT = "Audit this code for security vulnerabilities such as SQL injection and leaked secrets"


@pytest.fixture(autouse=True)
def tools(box, bare_copilot):
    for name, description in (RELEASE, MIGRATION):
        write_skill(box.project / ".github" / "skills" / name, description, f"name: {name}\n")
    write_agent(bare_copilot.home / "agents" / "auditor.agent.md", *AUDITOR)
    bare_copilot.set_servers({"my.tracker": box.scripted_server(TICKET) | {"tools": ["*"]}})


def refresh(box):
    box.cli("db", "refresh", "--host-agent", "copilot")


def outcomes(box):
    return [(found["host"], found["tool"], found["outcome"]) for found in box.cli_json("findings", "list")]


@pytest.mark.parametrize(
    ("prompt", "wording", "use", "tool"),
    [
        (WANTS_RELEASE, 'the skill tool with skill "release-notes"', call("skill", skill=RELEASE[0]), RELEASE[0]),
        (
            WANTS_AUDIT,
            'the task tool with agent_type "security-auditor"',
            call("task", agent_type=AUDITOR[0], name="audit", description="Audit", prompt="Look at it"),
            AUDITOR[0],
        ),
        (
            WANTS_TICKET,
            "the MCP tool my-tracker-create_ticket",
            call("my-tracker-create_ticket"),
            "my-tracker-create_ticket",
        ),
    ],
    ids=["skill", "agent", "mcp"],
)
def test_a_hint_comes_with_the_prompt_and_its_outcome_is_recorded(box, copilot, prompt, wording, use, tool):
    refresh(box)
    copilot.turn(prompt, use)
    first = copilot.model.requests[0]["messages"][-1]["content"]
    assert first.index(prompt) < first.index(wording)
    assert outcomes(box) == [("copilot", tool, "adopted")]


def test_an_ordinary_turn_makes_one_request_that_is_under_2_kb_larger(box, bare_copilot, plugin):
    bare_copilot.turn(ORDINARY)
    bare_copilot.install(plugin)
    bare_copilot.turn(ORDINARY)
    without, with_spotter = bare_copilot.model.requests
    assert HINT not in json.dumps(with_spotter)
    assert len(json.dumps(with_spotter)) - len(json.dumps(without)) < 2000
    assert box.rows("SELECT host FROM turns") == [{"host": "copilot"}]


def test_a_git_url_installs_it_too(box, bare_copilot, plugin):
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
        box.git(plugin, *arguments)
    box.git(box.root, "clone", "-q", "--bare", plugin, "spotter.git")
    box.git(box.root, "config", "--global", f"url.{box.root}/.insteadOf", "https://git.example.invalid/")
    bare_copilot.install("https://git.example.invalid/spotter.git")
    plugin.rename(box.root / "gone")
    bare_copilot.turn(WANTS_RELEASE)
    assert '"release-notes"' in bare_copilot.model.prompt()


def test_the_http_judge_decides_if_it_is_chosen(box, copilot, endpoint):
    box.configure(judge="http", judge_url=endpoint.url, judge_model="small")
    endpoint.judge_picks(MIGRATION[0])
    copilot.turn("この列を削除して")
    assert box.rows("SELECT stage FROM audits") == [{"stage": "user_input"}]
    assert '"database-migration"' in copilot.model.prompt()
    assert "JUDGE PROSE" not in json.dumps(copilot.model.requests)
    assert [judge_document(request)["prompt"] for request in endpoint.judge_requests] == ["この列を削除して"]


def test_rules_speak_on_a_command_and_a_path_and_never_turn_a_call_back(box, copilot):
    rules = """
        [[rule]]
        use = "mcp__my_tracker__create_ticket"
        commands = ["git status"]
        before = true
        [[rule]]
        use = "database-migration"
        paths = ["db/**"]
    """
    write(box.project / ".spotter.toml", rules)
    schema = write(box.project / "db" / "schema.sql", "select 1;")
    refresh(box)
    copilot.turn(ORDINARY, shell("git -C . status"), call("view", path=str(schema)))
    status, view = copilot.model.texts("tool")
    assert "No commits yet" in status
    assert "the MCP tool my-tracker-create_ticket" in status
    assert '"database-migration"' in view


def test_a_note_is_recorded_by_the_agent_and_recalled_on_its_error(box, copilot):
    error = "FATAL: remaining connection slots are reserved for superuser connections"
    record = call("spotter-notes_record", title="Pool is full", symptom=error, resolution="Restart pgbouncer")
    copilot.turn("Save that as a note", record)
    assert "the MCP tool spotter-notes_record" in copilot.model.prompt()
    write(box.project / "check.sh", f"echo '{error}'; exit 1")
    copilot.turn(ORDINARY, shell("sh check.sh"))
    assert "Restart pgbouncer" in copilot.model.texts("tool")[-1]


def test_commands_are_answered_with_no_model_request(box, copilot):
    assert "Not on this host" in copilot.turn("/spotter:status")
    assert "Muted *ease-*" in copilot.turn("/spotter:mute *ease-*")
    for name in ("handoff", "history", "keep"):
        assert "Not on this host (copilot)" in copilot.turn(f"/spotter:{name}")
    assert not copilot.model.requests
    copilot.turn(WANTS_RELEASE)
    assert HINT not in copilot.model.prompt()


def test_a_conversation_in_the_terminal(box, copilot):
    (box.spotter_home / "welcomed-copilot").unlink()
    refresh(box)

    def answered(prompt):
        before = len(copilot.model.requests)
        copilot.model.steps = [{"content": f"Reply number {before}"}]
        tui.submit(prompt)
        tui.wait_for(f"Reply number {before}")
        return copilot.model.prompt()

    with copilot.tui() as tui:
        tui.wait_for("servers connected")  # Until then, Copilot shows no hook's notice.
        wait_until(lambda: answered(ORDINARY) and "Spotter is ready" in tui.screen())
        assert "your plan" not in tui.screen()
        assert '"release-notes"' in answered(WANTS_RELEASE)
        requests = len(copilot.model.requests)
        tui.submit("/spotter:why")
        tui.wait_for("Local ranking chose release-notes")  # Copilot may show it above or below the command.
        tui.submit("/spotter:pause")
        tui.wait_for("(?i)paused")
        assert HINT not in answered(WANTS_TICKET)
        assert len(copilot.model.requests) == requests + 1
        results = [text for text in copilot.model.texts("assistant") if not text.startswith("Reply number")]
        assert results == ["Spotter's answer is above."] * 2


def test_a_command_says_so_if_the_server_is_off(copilot):
    assert "/mcp" in copilot.turn("/spotter:status", flags=["--disable-mcp-server", "spotter"])
    assert not copilot.model.requests


def test_a_plugins_skill_has_its_usual_id_in_rules(box, copilot):
    write_skill(copilot.add_plugin("kit") / "skills" / "socks", extra="name: socks\n")
    write(box.project / ".spotter.toml", '[[rule]]\nuse = "kit:socks"\ncommands = ["git status"]')
    copilot.turn(ORDINARY, shell("git status"))
    assert 'the skill tool with skill "socks"' in copilot.model.texts("tool")[0]


def test_a_prompt_typed_as_the_terminal_opens_gets_its_hint(copilot):
    with copilot.tui() as tui:
        tui.submit(WANTS_RELEASE)
        tui.wait_for("All done")
    assert '"release-notes"' in copilot.model.prompt()


def test_a_skill_that_is_added_during_a_session_is_not_hinted_since_copilot_cannot_load_it(box, copilot):
    with copilot.tui() as tui:
        tui.wait_for("servers connected")  # Until then, Copilot may read its skills again.
        tui.submit(WANTS_RELEASE)
        tui.wait_for("All done")
        write_skill(box.project / ".github" / "skills" / POSTMORTEM[0], POSTMORTEM[1], f"name: {POSTMORTEM[0]}\n")
        copilot.model.steps = [call("skill", skill=POSTMORTEM[0]), {"content": "Second reply"}]
        tui.submit("Draft a blameless postmortem of the outage, with timeline and root cause")
        tui.wait_for("Second reply")
    assert "not found" in copilot.model.texts("tool")[0]
    assert HINT not in copilot.model.prompt()
    assert POSTMORTEM[0] not in str(box.rows("SELECT used FROM turns"))


@pytest.mark.parametrize(
    ("prompt", "flag"),
    [(WANTS_TICKET, "--excluded-tools=bash,my-tracker-create_ticket"), (WANTS_RELEASE, "--available-tools=bash")],
)
def test_a_tool_that_a_flag_leaves_out_is_not_hinted(box, copilot, prompt, flag):
    refresh(box)
    copilot.turn(prompt, flags=[flag])
    assert HINT not in copilot.model.prompt()


@pytest.mark.parametrize(
    ("flag", "is_usable"),
    [
        ("--deny-tool=my.tracker", False),
        ("--deny-tool=write,my.tracker(create_ticket)", False),
        ("--deny-tool=my.tracker(close_ticket)", True),
        ("--agent=reader", False),
        ("--agent=planner", True),
        ("--agent=auditor", True),
    ],
)
def test_a_tool_is_hinted_only_if_the_session_can_call_it(box, copilot, flag, is_usable):
    write_agent(copilot.home / "agents" / "reader.agent.md", "reader", extra="tools: [read]\n")
    write_agent(copilot.home / "agents" / "planner.agent.md", "planner", extra="tools: [read, my.tracker/*]\n")
    refresh(box)
    copilot.turn(WANTS_TICKET, call("my-tracker-create_ticket"), flags=[flag])
    assert (copilot.model.texts("tool") == ["done"]) == is_usable
    assert (HINT in copilot.model.prompt()) == is_usable


def test_the_command_installs_and_removes_it_for_all_projects(box, bare_copilot):
    assert "Add --user" in box.cli("install", "-y").stdout
    assert "4 tools" in box.cli("status").stdout
    box.cli("install", "-y", "--user")
    bare_copilot.turn(WANTS_RELEASE)
    assert HINT in bare_copilot.model.prompt()
    box.cli("uninstall", "-y", "--user")
    assert "spotter" not in bare_copilot.run("plugin", "marketplace", "list")
