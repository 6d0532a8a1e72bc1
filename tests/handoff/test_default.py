"""With no switch, only a conversation that the user hands over is archived."""

import pytest

from rig.chat import Chat
from rig.mock_responses import say
from spotter.support.errors import SpotterError


@pytest.fixture(autouse=True)
def turned_on(box):
    box.configure(judge="none")


def test_nothing_is_archived_or_carried_over_unasked(box, window):
    window.say("The plan")
    window.stop()
    window.clear()
    assert window.say("go on") + window.hook("SubagentStart", agent_id="a", agent_type="Plan") == ""
    with pytest.raises(SpotterError, match="/spotter:handoff"):
        window.tools.archive_search()
    assert not (box.spotter_home / "archive.db").exists()


def test_one_conversation_is_handed_over_and_its_successors_are_not(box, window):
    window.say("The plan", outputs=["3 tests failed"])
    window.say("/spotter:handoff")
    window.clear()
    assert "> The plan" in window.prompt("go no")
    assert "> The plan" in window.say("Zanzibar"), "The first prompt was cancelled."
    window.stop()
    assert window.say("More") + window.hook("SubagentStart", agent_id="a", agent_type="Plan") == ""
    assert window.tools.archive_read(call=1).parts[-1].text == "3 tests failed"
    window.say("/spotter:handoff list")
    window.clear()
    assert window.say("Something new") == ""
    assert b"Zanzibar" not in box.stored_bytes()


def test_an_explicit_false_is_off(box, window):
    box.configure(handoff=False)
    assert "turned off" in window.say("/spotter:handoff")
    assert not (box.spotter_home / "archive.db").exists()


@pytest.mark.parametrize(("settings", "times"), [({}, 1), ({"handoff": False}, 0), ({"mode": "observe"}, 0)])
def test_old_output_is_pointed_out_once_and_not_stored(box, window, settings, times):
    box.configure(judge="none", **settings)
    for _ in range(4):
        window.say("Look", outputs=["x" * 210_000])
        window.stop()
    assert ["/spotter:handoff and then /clear" in notice for notice in window.notices] == [True] * times
    assert b"x" * 1000 not in box.stored_bytes()


def test_on_claude_code(claude, models):
    with Chat(claude) as chat:
        chat.send("The plan")
        chat.send("/spotter:handoff")
        claude.prompt("Write a commit message")
        assert models.hints() == [], "A script does not take what the user handed over."
        chat.send("/clear")
        chat.send("go on")
    assert "> The plan" in models.hints()[0]


def test_on_codex(codex, codex_models):
    codex_models.agent_says(say("Agreed."))
    with codex.app_server() as app:
        app.open_thread()
        app.send("The plan")
        app.send("$spotter:handoff")
        app.open_thread()
        app.send("go on")
    assert "> The plan" in codex_models.hints()[0]
