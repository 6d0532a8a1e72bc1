"""Standing instructions on the real hosts, whose scripted summaries leave them out."""

import json

import pytest

from rig.chat import Chat
from rig.codex_models import judge_document
from rig.examples import ORDINARY, UNCHECKED_REPLY, plain_keeps
from rig.mock_anthropic import tool_use
from rig.mock_responses import say

KEPT, TYPED = "Be a strict reviewer.", "Never touch payments/legacy.py."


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
