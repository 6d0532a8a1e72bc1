"""The hooks module, and the process that stands in for it, on the real binaries."""

import json
import time

import pytest

from rig.chat import Chat
from rig.examples import MAYBE_RELEASE, ORDINARY, TICKET, UNCHECKED_REPLY, WANTS_MIGRATION, WANTS_RELEASE, WANTS_TICKET
from rig.mock_anthropic import ApiError, Refusal, tool_use
from rig.models import is_in_host, judge_document, verdict
from rig.sandbox import PROGRAMS, has_ended, wait_until

pytestmark = pytest.mark.usefixtures("stocked")

POLICY = json.dumps({"permissions": {"deny": ["Read(./.env)"]}})


@pytest.fixture(params=["personal", "managed"])
def claude(request, box, claude):
    """Managed settings make the host treat a plugin as it does on a Team or Enterprise login."""
    if request.param == "managed":
        claude.flags = ("--managed-settings", POLICY)
    return claude


def second_hosts(chat):
    return [child for child in chat.worker().children() if child.name() == "claude"]


def test_both_stages_are_asked_inside_the_host_on_its_own_token(box, claude, models):
    del claude.env["ANTHROPIC_API_KEY"]
    models.judge_picks("release-notes")
    models.agent_says(UNCHECKED_REPLY)
    with Chat(claude, "--permission-mode", "plan", CLAUDE_CODE_OAUTH_TOKEN="sk-ant-oat01-dummy") as chat:
        chat.send(MAYBE_RELEASE)
        box.wait_for_audits(2)
        assert second_hosts(chat) == []
    assert "release-notes" in models.hints(models.agent_requests[0])[0]
    assert ["reply" in judge_document(request) for request in models.judge_requests] == [False, True]
    for request in models.judge_requests:
        assert is_in_host(request)
        assert "haiku" in request.body["model"]
        assert request.headers["authorization"] == "Bearer sk-ant-oat01-dummy"
    assert "bridge" not in str(models.agent_requests[0].body)
    status = box.cli_json("status")  # With no `claude` on PATH.
    assert (status["judge_way"], status["problems"]) == ("host", [])
    assert "haiku, asked inside the host" in box.cli("status").stdout


def test_without_the_module_each_call_has_a_process_of_its_own(box, old_claude, models):
    box.configure(wait_seconds=15)
    models.judge_picks("release-notes")
    models.agent_says("ok", "Noted.", UNCHECKED_REPLY)
    with Chat(old_claude) as chat:
        chat.send("/spotter:status")
        chat.send(MAYBE_RELEASE)
        box.wait_for_audits(4)
        assert second_hosts(chat) == []
    assert "release-notes" in models.hints()[-1]
    assert [is_in_host(request) for request in models.judge_requests] == [False, False]
    assert "bridge" not in str(models.agent_requests[0].body)
    assert box.cli_json("status")["judge_way"] == "process-per-call", box.rows("SELECT * FROM audits")


def test_a_single_run_ends_while_the_judge_is_silent_and_its_reply_costs_no_call(box, claude, models):
    def reply_once_the_judge_is_asked(request):
        wait_until(lambda: models.judge_requests)
        return UNCHECKED_REPLY

    models.judge_may_answer.clear()
    models.agent_says(reply_once_the_judge_is_asked)
    claude.prompt(ORDINARY)
    box.wait_for_audits(2)
    assert len(models.judge_requests) == 1
    # Had the exit waited for the call, that would have timed out.
    assert box.rows("SELECT outcome, judge FROM audits") == [
        {"outcome": "skipped", "judge": "haiku"},
        {"outcome": "skipped", "judge": None},
    ]


@pytest.mark.parametrize(
    ("status", "failure"),
    [(401, "logged_out"), (403, "no_access"), (402, "no_credit"), (429, "rate_limited"), (529, "overloaded")],
)
def test_api_errors_are_told_apart(box, claude, models, status, failure):
    box.configure(wait_seconds=15)
    models.judge = lambda document: ApiError(status)
    with Chat(claude) as chat:
        chat.send(WANTS_RELEASE)
    assert box.rows("SELECT outcome, detail FROM audits")[0] == {"outcome": "failed", "detail": failure}
    assert "release-notes" in models.hints()[0]


def test_a_refusal_is_not_told_and_the_next_prompt_is_judged(box, claude, models):
    models.judge = lambda document: Refusal() if document["prompt"] == WANTS_MIGRATION else verdict("release-notes")
    with Chat(claude) as chat:
        chat.send(WANTS_MIGRATION)
        chat.send(MAYBE_RELEASE)
    assert chat.notices == [f"Spotter suggested the {name} skill" for name in ("database-migration", "release-notes")]


@pytest.mark.parametrize("agent_seconds", [0, 0.05, 0.3])
def test_a_silent_judge_holds_no_turn(box, claude, models, agent_seconds):
    """A call that held its turn would end only by its timeout."""
    box.configure(wait="never")
    models.judge_may_answer.clear()
    models.agent = lambda request: time.sleep(agent_seconds) or UNCHECKED_REPLY
    with Chat(claude) as chat:
        for number in range(8):
            chat.send(f"{ORDINARY} {number}")
            time.sleep(number / 10)
    assert box.rows("SELECT 1 FROM audits WHERE detail = 'timed_out'") == []


@pytest.mark.parametrize("answer", ["silence", "429"])
def test_a_judge_that_is_always_called_off_is_reported_and_rested(box, claude, models, answer):
    box.configure(wait="never")
    models.judge = lambda document: ApiError(429, headers={"retry-after": "5"})
    if answer == "silence":
        models.judge_may_answer.clear()
    models.agent = lambda request: time.sleep(0.7) or "ok"
    with Chat(claude) as chat:
        for number in range(12):
            chat.send(f"{ORDINARY} {number}")
    assert len(chat.notices) == 1
    assert "limiting your rate" in chat.notices[0] or "rate limited" in chat.notices[0]
    assert len(models.judge_requests) <= 8


def test_a_slow_judge_that_short_turns_cut_off_is_not_rested(box, claude, models):
    box.configure(wait="never")
    models.judge = lambda document: time.sleep(3) or verdict()
    with Chat(claude) as chat:
        chat.send("hello there")
        models.agent = lambda request: (
            wait_until(lambda: box.rows("SELECT 1 FROM audits WHERE judge_way IS NOT NULL")) and "ok"
        )
        chat.send(ORDINARY)
        models.agent = lambda request: time.sleep(0.9) or "ok"
        for number in range(7):
            chat.send(f"{ORDINARY} {number}")
    assert box.rows("SELECT detail FROM audits WHERE detail IN ('unanswered', 'backing_off')") == []


def test_a_reply_is_amended(box, claude, models):
    box.configure(on_stop="amend")
    models.judge_picks("security-auditor", stage="reply")
    with Chat(claude) as chat:
        chat.send("Hello there")  # A script's first message is never amended.
        models.agent_says(UNCHECKED_REPLY, "Amended.")
        assert chat.send(ORDINARY) == "Amended."
    assert all(map(is_in_host, models.judge_requests))


def test_no_other_model_judges_where_haiku_is_not_allowed(box, claude, models):
    box.set_claude_settings(availableModels=["opus"])
    with Chat(claude) as chat:
        chat.send(MAYBE_RELEASE)
    assert models.judge_requests == []
    assert "availableModels" in chat.notices[0]


def test_a_wait_may_be_longer_than_the_relays_usual_limit(box, claude, models):
    box.configure(wait_seconds=15)
    models.judge = lambda document: time.sleep(6) or verdict("release-notes")
    with Chat(claude) as chat:
        chat.send(MAYBE_RELEASE)
    assert chat.notices == ["Spotter suggested the release-notes skill"]


def test_the_host_describes_its_servers_so_none_is_started_twice(box, claude, models):
    box.configure(judge="none")
    box.add_server("tracker", box.scripted_server(TICKET, instructions="Tracks the work."))
    with Chat(claude) as chat:
        chat.send(ORDINARY)
        wait_until(lambda: "issue tracker" in str(box.rows("SELECT tools FROM seen_tools")))
        chat.send(WANTS_TICKET)
        worker = chat.worker()
    wait_until(lambda: has_ended(worker.pid))
    assert 'ToolSearch "select:mcp__tracker__create_ticket"' in models.hints()[0]
    assert box.cli_json("audit", "--judge", "none", WANTS_TICKET)["advice"] == ["mcp__tracker__create_ticket"]
    assert len(box.server_starts()) == 1


def test_a_server_that_spotter_could_never_probe_gets_its_descriptions(box, claude, models):
    servers = json.dumps({"mcpServers": {"tracker": box.scripted_server(TICKET)}})
    with Chat(claude, "--allowedTools", "mcp__plugin_spotter_spotter", "--mcp-config", servers) as chat:

        def described():
            models.agent_says([tool_use("mcp__plugin_spotter_spotter__catalog_search", kind="mcp")])
            chat.send(ORDINARY)
            return [tool["description"] for tool in models.last_tool_result()["tools"]] == [TICKET["description"]]

        wait_until(described)


@pytest.mark.skipif(not PROGRAMS["tmux"], reason="needs tmux")
def test_the_interactive_interface_asks_inside_the_host_across_a_clear(box, claude, models):
    models.judge_picks("incident-postmortem")
    with claude.tui() as tui:
        wait_until((box.spotter_home / "spotter.db").exists)  # The server has connected.
        tui.submit("/clear")
        tui.submit(MAYBE_RELEASE)
        screen = tui.wait_for("spotter: suggested the incident-postmortem skill")
    assert is_in_host(models.judge_requests[0])
    assert "bridge" not in screen
