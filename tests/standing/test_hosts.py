"""Standing instructions on the real hosts, whose scripted summaries leave them out."""

import json
import re
from pathlib import Path

import pytest

from rig.chat import Chat
from rig.codex_models import judge_document
from rig.examples import ORDINARY, UNCHECKED_REPLY, plain_keeps
from rig.mock_anthropic import tool_use
from rig.mock_responses import say
from rig.run_claude import either_login
from rig.sandbox import PROGRAMS, wait_until, write

KEPT, TYPED = "Be a strict reviewer.", "Never touch payments/legacy.py."
needs_tmux = pytest.mark.skipif(not PROGRAMS["tmux"], reason="needs tmux")


@pytest.fixture(autouse=True)
def capturing_judges(box, models, codex_models):
    box.configure(wait="always")
    models.judge = lambda document: json.dumps({"tools": []} | plain_keeps(document))
    codex_models.judge = lambda request: say(models.judge(judge_document(request)))


def test_claude_has_them_after_five_compactions_and_not_after_withdrawal(claude, models):
    def after_compaction():
        chat.send("/compact")
        chat.send(ORDINARY)
        return [models.agent_requests[-1].text.count(text) for text in (KEPT, TYPED)]

    with Chat(claude) as chat:
        chat.send(f"/keep {KEPT}")
        chat.send(f"Fix the total. {TYPED}")
        assert [after_compaction() for _ in range(5)] == [[1, 1]] * 5
        chat.send("Forget what I said about payments/legacy.py")
        assert after_compaction() == [1, 0]
        chat.send("/spotter:keep off 1")
        chat.send(ORDINARY)
        assert after_compaction() == [0, 0]
        assert sum("Keeping instruction 2" in notice for notice in chat.notices) == 1


def test_claude_has_them_on_resume_and_gives_them_to_a_sub_agent(claude, models):
    claude.prompt(TYPED)
    models.agent_says([tool_use("Agent", description="Count", prompt="Count the files", run_in_background=False)])
    claude.prompt(ORDINARY, "--continue", "--allowedTools", "Agent")
    hints = {hint for request in models.agent_requests for hint in models.hints(request)}
    assert hints == {f"Earlier the user said{whom}:\n> {TYPED}" for whom in ("", ", to the agent that started you")}


def test_the_judge_inside_claude_captures_and_amends(box, claude, models):
    def judge(document):
        return json.dumps({"tools": [], "broken" if "reply" in document else "keep": [1]})

    box.configure(standing=True, wait="always", on_stop="amend")
    models.judge = judge
    models.agent_says("ok", "Looks great!", "Three faults.")
    with Chat(claude) as chat:
        chat.send("Hallo")  # A script's first message is never amended.
        assert chat.send("Sei streng mit mir.") == "Three faults."
    assert models.hints()[-1].endswith("amend it. Earlier the user said:\n> Sei streng mit mir.")
    assert len(models.judge_requests) == 3


def test_codex_has_them_after_five_compactions_and_not_after_withdrawal(codex, codex_models):
    def after_compaction():
        app.request("thread/compact/start", {"threadId": app.thread})
        app.wait_for("turn/completed")
        app.send(ORDINARY)
        return ["".join(codex_models.hints()).count(text) for text in (KEPT, TYPED)]

    with codex.app_server() as app:
        app.open_thread()
        app.send(f"$spotter:keep {KEPT}")
        app.send(f"Fix the total. {TYPED}")
        assert [after_compaction() for _ in range(5)] == [[1, 1]] * 5
        app.send("Forget what I said about payments/legacy.py")
        assert after_compaction() == [1, 0]
        app.send("$spotter:keep off 1")
        assert after_compaction() == [0, 0]


def test_codex_has_them_on_resume_and_its_judge_finds_a_breach(box, codex, codex_models):
    def judge(request):
        keys = request["text"]["format"]["schema"]["required"]
        return say(json.dumps({key: [1] if key == "broken" else [] for key in keys}))

    codex.turn(TYPED)
    box.configure(on_stop="amend")
    codex_models.judge = judge
    codex_models.agent_says(say(UNCHECKED_REPLY))
    with codex.app_server() as app:
        app.thread = codex.rollouts()[0].stem[-36:]
        app.request("thread/resume", {"threadId": app.thread, "config": {"bypass_hook_trust": True}})
        app.send(ORDINARY)
    resumed, amended = codex_models.hints()
    assert resumed == f"Earlier the user said:\n> {TYPED}"
    assert "open to amend it" in amended


def test_always_is_said_at_the_start_on_either_host(claude, models, codex, codex_models):
    claude.prompt(f"/spotter:keep always {KEPT}")
    claude.prompt(ORDINARY)
    codex.turn(ORDINARY)
    assert models.hints() == codex_models.hints() == [f"Earlier the user said:\n> {KEPT}"]


def accept_a_plan_and_clear(box, claude, models, *flags):
    def propose(request):
        write(Path(re.search(r"(/[^ \"\\]*plans/[\w-]+\.md)", request.text)[1]), "# Plan\nRename it.")
        return [tool_use("ExitPlanMode")]

    claude.update_settings(showClearContextOnPlanAccept=True)
    models.agent_says(propose, [tool_use("Read", file_path=str(write(box.project / "a.txt", "a")))], "All done.")
    with claude.tui("--permission-mode", "plan", *flags) as tui:
        tui.submit(f"Plan the renaming. {TYPED}")
        wait_until(lambda: box.rows("SELECT 1 FROM standing") if (box.spotter_home / "live").exists() else None)
        tui.choose("clear context", "Enter")
        tui.wait_for("All done")
        tui.submit("/clear")
        tui.submit(ORDINARY)
        wait_until(lambda: len(models.agent_requests) == 4)
    return [request.text.count(TYPED) for request in models.agent_requests[1:]]


@needs_tmux
@either_login
def test_they_survive_a_plans_clearing_on_claude_code_and_no_other(box, claude, models, flags):
    assert accept_a_plan_and_clear(box, claude, models, *flags) == [1, 1, 0]


@needs_tmux
def test_on_an_older_claude_code_they_come_with_the_plans_first_call(box, old_claude, models):
    assert accept_a_plan_and_clear(box, old_claude, models) == [0, 1, 0]


@needs_tmux
def test_they_survive_a_plans_clearing_on_codex(codex, codex_models):
    codex_models.judge = lambda request: say('{"title": "A title"}')
    codex.turn("$spotter:keep Another window's rule.")
    codex_models.agent_says(
        say("Kept."), say("<proposed_plan>\n# Plan\nRename it.\n</proposed_plan>"), say("All done.")
    )
    with codex.tui() as tui:
        tui.submit(f"$spotter:keep {KEPT}")
        tui.wait_for("Kept")
        tui.submit("/plan")
        tui.submit("Plan the renaming")
        tui.choose("clear context", "Down", "Enter")
        tui.wait_for("All done")
    assert codex_models.hints() == [f"Earlier the user said:\n> {KEPT}"]
