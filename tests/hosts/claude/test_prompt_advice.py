"""The main job, on the real binary."""

import fcntl

import pytest

from rig.chat import Chat
from rig.examples import MAYBE_RELEASE, ORDINARY, WANTS_MIGRATION, WANTS_RELEASE
from rig.mock_anthropic import ApiError, tool_use
from rig.sandbox import NETWORK, PROGRAMS, has_ended, wait_until
from spotter_relay.environment import Environment

pytestmark = pytest.mark.usefixtures("stocked")


def test_the_first_prompt_gets_a_hint_and_the_user_one_line(claude, models):
    with Chat(claude) as chat:
        assert chat.send(WANTS_RELEASE) == "ok"
    opening = "Installed and likely to fit this request. If it does, use it before you start:"
    assert models.hints() == [f'{opening}\n- the Skill tool with skill "release-notes"']
    assert chat.notices == ["Spotter suggested the release-notes skill"]


def test_a_real_server_is_discovered_in_the_background_and_advised(box, claude, models, node_modules):
    box.configure(judge="none")
    entry = {"command": "node", "args": [str(node_modules / ".bin" / "mcp-server-memory")]}
    box.add_server("memory", entry | {"env": {"MEMORY_FILE_PATH": str(box.root / "memory.json")}})
    with Chat(claude) as chat:
        chat.send(ORDINARY)
        wait_until(lambda: "knowledge graph" in str(box.rows("SELECT tools FROM seen_tools")))
        chat.send("Create new entities in the knowledge graph for Alice and Bob")
    tool = "mcp__memory__create_entities"
    assert f'- {tool} (ToolSearch "select:{tool}" loads it)' in models.hints()[0]


def test_ordinary_and_machine_prompts_draw_nothing(box, claude, models):
    box.configure(wait="always")  # Or the instant agent may end the turn before the judge is asked.
    with Chat(claude) as chat:
        chat.send(ORDINARY)
        chat.send(f"<task-notification>{WANTS_RELEASE}</task-notification>")
        box.wait_for_audits(3)
        assert (models.hints(), chat.notices) == ([], [])
        assert len(models.judge_requests) == 1
        chat.send(f"{WANTS_RELEASE}, and mention the <task-notification> tag")
        assert len(models.hints()) == 1


def test_a_likely_need_waits_for_the_judge_whose_prose_stays_out(box, claude, models):
    models.judge_picks("release-notes", "invented-tool", reason="JUDGE PROSE")
    with Chat(claude) as chat:
        chat.send(MAYBE_RELEASE)
    assert "release-notes" in models.hints(models.agent_requests[0])[0]
    assert "JUDGE PROSE" not in models.agent_requests[0].text
    assert "invented-tool" not in models.agent_requests[0].text
    assert box.rows("SELECT route FROM audits")[0] == {"route": "wait"}
    (finding,) = box.cli_json("findings", "list")
    assert (finding["tool"], finding["stage"], finding["reason"]) == ("release-notes", "user_input", "JUDGE PROSE")


def test_a_late_verdict_arrives_with_the_next_tool_call(box, claude, models):
    def call_a_tool_after_the_verdict(request):
        models.judge_may_answer.set()
        box.wait_for_audits(1)
        return [tool_use("Bash", command="echo hi")]

    models.judge_picks("security-auditor")
    models.judge_may_answer.clear()
    models.agent_says(call_a_tool_after_the_verdict)
    with Chat(claude) as chat:
        chat.send(ORDINARY)
    assert models.hints(models.agent_requests[0]) == []
    assert 'the Agent tool with subagent_type "security-auditor"' in models.hints()[0]


def test_a_verdict_too_late_for_its_turn_is_never_shown(box, claude, models):
    models.judge_picks("security-auditor")
    models.judge_may_answer.clear()
    with Chat(claude) as chat:
        chat.send(ORDINARY)
        models.judge_may_answer.set()
        box.wait_for_audits(2)
        models.judge_picks()
        models.agent_says([tool_use("Bash", command="echo hi")])
        chat.send("And the one in main.py")
    assert (models.hints(), chat.notices) == ([], [])


def test_a_failing_judge_is_told_once_and_local_advice_goes_on(box, claude, models):
    models.judge = lambda document: ApiError(401)
    with Chat(claude) as chat:
        chat.send(MAYBE_RELEASE)
        box.wait_for_audits(2)
        chat.send(WANTS_RELEASE)
        chat.send(WANTS_MIGRATION)
    assert len(models.hints()) == 2
    assert "\n".join(chat.notices).count("not logged in") == 1
    assert box.rows("SELECT outcome, detail FROM audits")[0] == {"outcome": "failed", "detail": "logged_out"}


def test_advice_returns_after_the_worker_is_killed(claude, models):
    with Chat(claude) as chat:
        chat.send(ORDINARY)
        worker = chat.worker()
        worker.kill()
        assert chat.send(ORDINARY) == "ok"
        assert has_ended(worker.pid)
        chat.send(WANTS_RELEASE)
    assert "release-notes" in models.hints()[0]


def test_prompts_go_through_while_python_alone_builds_the_environment(box, claude, models):
    del claude.env["SPOTTER_WORKER_PYTHON"]
    environment = Environment(box.spotter_home)
    environment.folder.parent.mkdir(parents=True)
    with environment.folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Holds the build back, however quick it would be.
        with Chat(claude, **NETWORK) as chat:
            assert [chat.send(WANTS_RELEASE), chat.send(WANTS_RELEASE)] == ["ok", "ok"]
            assert models.hints() == []
            assert ["setting itself up" in notice for notice in chat.notices] == [True]
            fcntl.flock(lock, fcntl.LOCK_UN)
            wait_until(environment.is_ready, 600)
            chat.send(WANTS_RELEASE)
    assert "release-notes" in models.hints()[0]
    assert "-m pip install" in environment.log.read_text()


@pytest.mark.skipif(not PROGRAMS["tmux"], reason="needs tmux")
def test_the_interactive_interface_shows_the_line(claude):
    with claude.tui() as tui:
        tui.submit(WANTS_RELEASE)
        screen = tui.wait_for("spotter: suggested the release-notes skill")
    assert "error" not in screen.lower()
