"""Two conversations on one worker, a clock that steps back, and a disk that fills."""

import json
import resource
import sys
import time

import anyio
import pytest

from rig.examples import ORDINARY, WANTS_MIGRATION, WANTS_RELEASE
from rig.relay_client import RelayClient
from rig.sandbox import wait_until, write
from rig.window import Window


@pytest.fixture
def window(box):
    box.configure(handoff=True, judge="none")
    return Window(box)


@pytest.fixture
def other_project(box):
    (box.root / "other").mkdir()
    return box.root / "other"


@pytest.mark.parametrize("is_same_project", [False, True])
def test_a_neighbour_is_not_briefed(box, window, other_project, is_same_project):
    window.say("The secret plan of A")
    window.stop()
    neighbour = Window(box, box.project if is_same_project else other_project, beside=window)
    assert neighbour.say("The work of B") == ""
    window.say("More of A")
    neighbour.clear()
    briefing = neighbour.prompt("Go on")
    assert "The work of B" in briefing
    assert "of A" not in briefing


def test_each_sub_agent_gets_its_own_parents_task(new_talk):
    first, second = new_talk(), new_talk()
    for talk, task in ((first, WANTS_RELEASE), (second, WANTS_MIGRATION)):
        talk.prompt(ORDINARY)
        talk.hook("PreToolUse", prompt=task)
    assert "database-migration" in second.hook("SubagentStart", agent_id="b", agent_type="general-purpose")
    assert "release-notes" in first.hook("SubagentStart", agent_id="a", agent_type="general-purpose")


def test_a_clock_that_steps_back_does_not_change_which_conversation_was_cleared(window, monkeypatch):
    window.say("First")
    window.clear()
    clock = time.time
    monkeypatch.setattr(time, "time", lambda: clock() - 3600)
    window.say("Second")
    window.clear()
    assert "Second" in window.prompt("Go on").partition("Before that")[0]


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_clear_on_a_full_disk_is_told_and_briefed_later(box):
    box.configure(handoff=True, judge="none")
    transcript = write(box.root / "one.jsonl", '{"type": "user", "uuid": "1", "message": {"content": "The plan"}}\n')
    with RelayClient(box) as relay:
        relay.prompt("The plan", transcript_path=str(transcript), timeout_seconds=60)
        wait_until(lambda: box.rows("SELECT 1 FROM messages", file="archive.db"))
        (worker,) = relay.children()
        limits = worker.rlimit(resource.RLIMIT_FSIZE)
        worker.rlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
        told = relay.hook("SessionStart", source="clear", session_id="two")
        relay.prompt("Go on", session_id="two")
        worker.rlimit(resource.RLIMIT_FSIZE, limits)
        assert "Check the disk" in told["systemMessage"]
        assert "handoff" in told["systemMessage"]
        assert "> The plan" in relay.prompt("Go on", session_id="two")["hookSpecificOutput"]["additionalContext"]


def test_a_clear_whose_second_hook_was_lost(window):
    window.say("The plan")
    window.hook("SessionEnd")
    window.begin()
    assert "> The plan" in window.prompt("Go on")


def test_a_feature_that_cannot_be_loaded_fails_alone(box, talk, monkeypatch):
    box.configure(notes=True)
    monkeypatch.setitem(sys.modules, "spotter.notes.hooks", None)
    assert "release-notes" in talk.prompt(WANTS_RELEASE)
    assert any(notice.startswith("Spotter skipped a look at your notes") for notice in talk.notices)


def test_a_commands_argument_ends_with_its_line(talk):
    assert "Muted release-notes in" in talk.prompt("/spotter:mute release-notes\nNow fix the login test")


def test_a_prompt_that_its_first_call_overtakes_keeps_one_turn(box, talk):
    used = json.dumps([{"tool_name": "Skill", "tool_input": {"skill": "release-notes"}}])
    talk.hook("PostToolBatch", calls=used, prompt_id="one")
    assert talk.prompt(WANTS_RELEASE, prompt_id="one") == ""
    assert len(box.rows("SELECT id FROM turns")) == 1


def test_a_hint_whose_hook_is_cancelled_is_given_again(box, talk, monkeypatch):
    box.configure(judge="none", notes=True)
    talk.submit(WANTS_RELEASE)
    with monkeypatch.context() as patch:
        patch.setattr("spotter.notes.hooks.NoteHooks.handle", lambda *arguments: anyio.sleep(60))
        entered = talk.payload("PromptEntered", prompt=WANTS_RELEASE, row="one")
        hook = talk.worker.start(talk.worker.app.handle, entered, 60, print)
        wait_until(lambda: box.rows("SELECT 1 FROM findings"))
        hook.cancel()
    assert box.rows("SELECT delivery FROM findings") == [{"delivery": "queued"}]
    assert "release-notes" in talk.prompt(WANTS_RELEASE)
