"""What is typed during a pause is never sent, quoted or learnt."""

import json
import time

import pytest

from rig.chat import Chat
from rig.codex_models import judge_document
from rig.examples import MIGRATION, ORDINARY, RELEASE, UNCHECKED_REPLY, WANTS_MIGRATION, WANTS_RELEASE
from rig.mock_responses import say
from rig.sandbox import wait_until, write_skill
from rig.transcripts import DAY, Transcript
from rig.window import Window

PRIVATE = "Zanzibar"
PRIVATE_PROMPT = f"{WANTS_MIGRATION} for the {PRIVATE} merger"
PRIVATE_REPLY = f"{UNCHECKED_REPLY} The {PRIVATE} merger is ready."


@pytest.fixture
def window(box, stocked, judge):
    return Window(box)


def take_turn(window, prompt, reply=UNCHECKED_REPLY):
    window.say(prompt, reply)
    window.stop(reply)


def test_on_claude(box, stocked, claude, models):
    models.agent_says(UNCHECKED_REPLY, "ok", PRIVATE_REPLY, "ok", UNCHECKED_REPLY)
    with Chat(claude) as chat:
        for prompt in (ORDINARY, "/spotter:pause", PRIVATE_PROMPT, "/spotter:pause off", WANTS_RELEASE):
            chat.send(prompt)
        wait_until(lambda: WANTS_RELEASE in json.dumps([request.body for request in models.judge_requests]))
    assert PRIVATE not in json.dumps([request.body for request in models.judge_requests])
    assert PRIVATE not in box.cli("history").stdout
    box.cli("report", "--html")
    assert PRIVATE.lower().encode() not in box.stored_bytes().lower()


def test_on_codex(box, codex, codex_models):
    for name, description in (RELEASE, MIGRATION):
        write_skill(box.project / ".agents" / "skills" / name, description)
    codex_models.agent_says(say("Renamed."), say(PRIVATE_REPLY))
    codex.turn(ORDINARY)
    box.cli("pause")
    codex.turn(PRIVATE_PROMPT, resume=True)
    box.cli("resume")
    codex.turn(WANTS_RELEASE, resume=True)
    assert ORDINARY in json.dumps(judge_document(codex_models.judge_requests[-1]))
    assert PRIVATE not in json.dumps(codex_models.judge_requests) + box.cli("history").stdout


def test_turns_outside_the_pause_still_reach_the_judge(box, window, judge):
    take_turn(window, ORDINARY)
    box.cli("pause", "--everywhere")
    take_turn(window, PRIVATE_PROMPT, PRIVATE_REPLY)
    box.cli("resume", "--everywhere")
    take_turn(window, "go on")
    take_turn(window, WANTS_RELEASE)
    assert any(ORDINARY in json.dumps(document.get("earlier")) for document in judge.documents)
    assert PRIVATE not in json.dumps(judge.documents)


@pytest.mark.parametrize("saw_the_prompt", [True, False])
def test_a_turn_that_outlasts_the_pause_stays_paused(box, window, judge, saw_the_prompt):
    box.cli("pause")
    if saw_the_prompt:
        window.prompt(PRIVATE_PROMPT)
    window.record(PRIVATE_PROMPT, PRIVATE_REPLY)
    box.cli("resume")
    window.stop(PRIVATE_REPLY, prompt_id="one")
    window.prompt("<task-notification>Done</task-notification>")
    window.stop(PRIVATE_REPLY)
    assert judge.documents == []


def test_a_prompt_that_waited_for_a_worker_counts_from_when_it_was_typed(box, window, judge):
    box.cli("pause")
    typed_at = time.time()
    box.cli("resume")
    window.submit(PRIVATE_PROMPT, received_at=typed_at)
    window.enter(PRIVATE_PROMPT)
    assert judge.documents == []


def test_an_instruction_kept_during_a_pause_is_not_shown_to_the_judge(box, window, judge):
    box.configure(standing=True)
    for prompt in ("/spotter:keep Use tabs", "/spotter:pause", f"/spotter:keep Hide {PRIVATE}", "/spotter:pause off"):
        take_turn(window, prompt)
    take_turn(window, ORDINARY)
    assert "Use tabs" in json.dumps(judge.documents)
    assert PRIVATE not in json.dumps(judge.documents)


def test_the_history_knows_of_a_pause_in_the_project_that_a_conversation_moved_to(box, window):
    past = Transcript(box, days_ago=0).lists([MIGRATION[0]])
    box.cli("pause", "--project", box.home)
    box.rows("UPDATE pauses SET since = since - 60")
    window.prompt(PRIVATE_PROMPT, cwd=str(box.home), session_id=past.path.stem)
    past.turn(PRIVATE_PROMPT)
    assert box.cli_json("history")["missed"] == []


def test_a_pause_follows_its_conversation_into_another_project(box, window, judge):
    box.cli("pause", "--project", box.home)
    window.prompt(PRIVATE_PROMPT, cwd=str(box.home))
    window.record(PRIVATE_PROMPT)
    box.cli("resume", "--project", box.home)
    window.prompt(WANTS_RELEASE)
    assert judge.documents
    assert PRIVATE not in json.dumps(judge.documents)


def test_the_history_neither_quotes_nor_learns_nor_sends_it(box, db, stocked, claude_on_path, models):
    past = Transcript(box, days_ago=2).lists([RELEASE[0], MIGRATION[0]])
    past.turn(PRIVATE_PROMPT, "incident-postmortem").skip(seconds=120).turn(WANTS_RELEASE)
    start = time.time() - 2 * DAY
    db.insert("pauses", project=str(box.project), since=start - 60, until=start + 60)
    history = box.cli_json("history", "--judge")
    assert [miss["tool"] for miss in history["missed"]] == [RELEASE[0]]
    assert len(box.rows("SELECT 1 FROM past_lessons")) == 1
    assert PRIVATE not in json.dumps([history, *(request.body for request in models.judge_requests)])
