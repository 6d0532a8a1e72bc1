"""The MCP tools, skills and agent, through the real host and through the SDK's own client."""

import json

import pytest

from rig.chat import Chat
from rig.examples import ORDINARY, TICKET, WANTS_MIGRATION, WANTS_RELEASE
from rig.mock_anthropic import tool_use
from rig.sdk_client import with_client
from spotter.hosts import load_host

pytestmark = pytest.mark.usefixtures("stocked")
PREFIX = "mcp__plugin_spotter_spotter__"


def test_the_audits_tools_through_the_sdk(box):
    box.configure(judge="none")
    box.add_server("tracker", box.scripted_server(TICKET, {"name": "bare"}))

    async def conversation(client, call):
        tools = (await client.list_tools()).tools
        assert all(tool.output_schema and len(tool.description) < 150 for tool in tools)
        assert {t.name for t in tools if not t.annotations.read_only_hint} == {
            "catalog_refresh",
            "findings_feedback",
            "notes_record",
            "notes_update",
        }
        assert (await call("catalog_refresh"))["tools"] == 6
        first = await call("catalog_search", limit=4)
        rest = await call("catalog_search", limit=4, offset=first["next_offset"])
        assert (len(first["tools"]), len(rest["tools"]), rest["next_offset"]) == (4, 2, None)
        assert first["health"]["sources"][0]["state"] == "ok"
        assert (await call("catalog_search", query="changelog"))["tools"][0]["id"] == "release-notes"
        assert [tool["id"] for tool in (await call("catalog_search", flawed_only=True))["tools"]] == [
            "mcp__tracker__bare"
        ]
        assert (await call("audit_run", prompt=WANTS_RELEASE))["advice"][0]["tool"] == "release-notes"
        for prompt in (WANTS_RELEASE, WANTS_MIGRATION):
            await call("hook", event="PromptEntered", session_id="s", prompt=prompt, row=prompt)
        page = await call("findings_list", limit=1, this_conversation=True)
        assert (page["findings"][0]["tool"], page["next_offset"]) == ("database-migration", 1)
        await call("findings_feedback", id=1, verdict="wrong")
        assert await call("findings_get", id=1) == json.loads(box.cli_process("findings", "show", 1, "--json").stdout)
        assert (await call("findings_get", id=1))["feedback"] == "wrong"
        await call("findings_feedback", id=1, verdict="mute")
        status = await call("status")
        assert (status["muted"], len(status["live_conversations"])) == (["release-notes in this project"], 1)
        assert "no finding 99" in await call("findings_get", id=99)
        assert "limit" in await call("findings_list", limit=0)

    with_client(box, conversation)


def test_a_page_of_a_huge_catalog_fits_a_context_window(box):
    box.add_server("big", box.scripted_server(*({"name": f"t{n}", "description": "word " * 300} for n in range(60))))

    async def conversation(client, call):
        await call("catalog_refresh")
        assert len(json.dumps(await call("catalog_search", limit=50))) < 30_000

    with_client(box, conversation)


def test_mute_and_pause_are_carried_out_by_the_hook(old_claude, models):
    def call_a_tool_first(request):
        """With no module, a hint comes with the first call."""
        return "ok" if "tool_result" in str(request.body["messages"][-2:]) else [tool_use("Glob", pattern="*")]

    models.agent = call_a_tool_first
    with Chat(old_claude) as chat:
        prompts = (
            WANTS_RELEASE,
            "/spotter:mute",
            "/spotter:pause soon",
            "/spotter:pause 2h everywhere",
            WANTS_MIGRATION,
        )
        for prompt in (*prompts, "/spotter:pause off everywhere", "<task-notification>/spotter:pause", WANTS_MIGRATION):
            chat.send(prompt)
    starts = ["Spotter suggested", "Spotter: Muted release-notes", "Spotter: Nothing was", "Spotter: Paused everywhere"]
    for notice, start in zip(chat.notices, [*starts, "Spotter: Resumed", "Spotter suggested"], strict=True):
        assert notice.startswith(start)


def test_the_catalog_doctor_can_read_the_lint_results(box, claude, models):
    box.add_skill("twin", "Writes release notes and the changelog entry for a new version.")
    delegate = tool_use(
        "Agent", subagent_type="spotter:catalog-doctor", prompt="Go", description="d", run_in_background=False
    )
    seen = []
    models.agent_says(
        [delegate],
        [tool_use(PREFIX + "catalog_search", flawed_only=True)],
        lambda _: seen.append(models.last_tool_result()) or "ok",
    )
    with Chat(claude, "--allowedTools", "Agent," + PREFIX.rstrip("_")) as chat:
        chat.send(ORDINARY)
    assert "cannot be told from the skill twin" in seen[0]["tools"][0]["flaws"][0]


def test_a_command_is_what_the_host_takes_for_one(box, claude):
    box.configure(judge="none")
    box.add_skill("ship", "Ships it", extra="disable-model-invocation: true\n")
    for prompt in ("/run the app", "/ship version 2", "/orders takes 4 seconds, find out why"):
        events = claude.prompt(prompt)
    audits = box.rows("SELECT detail FROM audits WHERE stage = 'user_input'")
    assert [audit["detail"] == "typed_command" for audit in audits] == [True, True, False]
    added = {"ship", *(tool["id"] for tool in box.cli_json("db", "list"))}
    built_in = {name for name in events[0]["skills"] if name not in added and ":" not in name}
    assert built_in <= set(load_host("claude").hooks.built_in_commands)
