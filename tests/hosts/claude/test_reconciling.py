"""The transcript corrects the catalog."""

import json

import pytest

from rig.chat import Chat
from rig.examples import MIGRATION, ORDINARY, RELEASE, TICKET, WANTS_MIGRATION, WANTS_RELEASE, WANTS_TICKET
from rig.mock_anthropic import tool_use
from rig.sandbox import has_ended, wait_until, write


def converse(claude, *prompts, args=()):
    with Chat(claude, *args) as chat:
        for prompt in prompts:
            chat.send(prompt)
        worker = chat.worker()
    wait_until(lambda: has_ended(worker.pid))


def listed(box, **options):
    return {tool["id"]: tool["description"] for tool in box.cli_json("db", "list", **options)}


def test_a_server_that_is_never_probed_joins_by_name_and_is_remembered(box, old_claude, models):
    box.configure(judge="none", no_probe=["tracker"])
    box.add_server("tracker", box.scripted_server(TICKET, "close_ticket"))
    models.agent_says([tool_use("ToolSearch", query="select:mcp__tracker__create_ticket")])
    converse(old_claude, ORDINARY)
    assert listed(box) == {"mcp__tracker__create_ticket": TICKET["description"], "mcp__tracker__close_ticket": ""}
    assert len(box.server_starts()) == 1  # The host's own.
    models.agent_says([tool_use("Glob", pattern="*")])  # With no module, a hint comes with the first call.
    converse(old_claude, WANTS_TICKET)
    assert "mcp__tracker__create_ticket" in models.hints()[0]


def test_a_connector_is_remembered_for_its_project_until_it_is_gone(box, claude):
    servers = {"claude.ai Gmail": box.scripted_server("search_threads"), "one-off": box.scripted_server("t")}
    converse(claude, ORDINARY, args=("--mcp-config", json.dumps({"mcpServers": servers})))
    assert list(listed(box)) == ["mcp__claude_ai_Gmail__search_threads"]
    assert listed(box, cwd=box.home) == {}
    converse(claude, ORDINARY)
    assert listed(box) == {}


def test_a_server_that_the_host_reports_as_failed_is_not_advised(box, claude, models):
    box.add_server("tracker", box.scripted_server(TICKET, exit_if=str(box.root / "down")))
    box.cli("db", "refresh")
    write(box.root / "down", "")
    models.judge_picks()
    with Chat(claude) as chat:
        chat.send(ORDINARY)
        wait_until(lambda: any(b"failedMcpServers" in path.read_bytes() for path in box.claude_dir.rglob("*.jsonl")))
        chat.send(WANTS_TICKET)
    assert models.hints() == []
    assert list(listed(box)) == ["mcp__tracker__create_ticket"]


@pytest.mark.parametrize(("host", "probes"), [("claude", 1), ("old_claude", 2)])
def test_a_tool_that_the_stored_list_lacks_brings_a_new_list(box, request, host, probes):
    claude = request.getfixturevalue(host)
    tools = write(box.root / "tools.json", [{"name": "kept"}, {"name": "old"}])
    box.add_server("s", box.scripted_server(tools_file=str(tools)))
    box.cli("db", "refresh")
    write(tools, [{"name": "kept"}, {"name": "new", "description": "Fresh"}])
    converse(claude, ORDINARY)
    converse(claude, ORDINARY)
    assert listed(box) == {"mcp__s__kept": "", "mcp__s__new": "Fresh"}
    assert len(box.server_starts()) == 2 + probes


def test_a_new_skill_counts_from_the_next_prompt(box, claude, models):
    with Chat(claude) as chat:
        chat.send(WANTS_RELEASE)
        assert models.hints() == []
        box.add_skill(*RELEASE)
        chat.send(WANTS_RELEASE)
    assert "release-notes" in models.hints()[0]


def test_a_skill_for_certain_paths_counts_once_the_host_lists_it(box, claude, models):
    box.add_skill(*MIGRATION, 'paths: "*.sql"\n')
    with Chat(claude) as chat:
        chat.send(WANTS_MIGRATION)
        assert models.hints() == []
        models.agent_says([tool_use("Read", file_path=str(write(box.project / "schema.sql", "-- empty")))])
        chat.send(ORDINARY)
        wait_until(lambda: chat.send(WANTS_MIGRATION) and models.hints())
    assert "database-migration" in models.hints()[0]
