"""Nothing leaks and nothing is lost when prompts are blocked, queued or taken back, and when hooks are late."""

import json
import time

import pytest

from rig.examples import MIGRATION, ORDINARY, RELEASE, UNCHECKED_REPLY, WANTS_MIGRATION, WANTS_RELEASE, plain_keeps
from rig.sandbox import wait_until, write
from rig.traps import LOCK, LOCK_ERROR, save_note
from rig.window import Window
from spotter.judges.base import CalledOffError
from spotter.prompts import asks_the_user

PICK = "incident-postmortem"
RULE = "Never rename the zanzibar table."


@pytest.fixture
def window(box, stocked, judge):
    judge.numbers = plain_keeps
    return Window(box)


def kept(box):
    return [row["text"] for row in box.rows("SELECT text FROM standing")]


def take_turn(window, prompt, reply=UNCHECKED_REPLY):
    told = window.say(prompt, reply)
    window.stop(reply)
    return told


def briefing_after_handoff(window):
    window.hook("Command", prompt="/spotter:handoff")
    window.clear()
    return window.say("Go on")


@pytest.mark.parametrize("prompt", [RULE, f"/spotter:keep {RULE}"])
def test_a_blocked_prompt_leaves_no_trace(box, window, judge, prompt):
    take_turn(window, ORDINARY)
    window.submit(prompt)
    window.write("system", f"Original prompt: {prompt}")
    window.write("user", "<bash-input>ls</bash-input>")
    take_turn(window, WANTS_RELEASE)
    assert "zanzibar" not in briefing_after_handoff(window) + json.dumps(judge.documents)
    assert b"zanzibar" not in box.stored_bytes()


def test_a_prompt_that_another_plugin_rewrote_is_judged_as_it_entered(window, judge):
    window.submit(f"{WANTS_RELEASE} with key zanzibar")
    assert RELEASE[0] in window.enter(f"{WANTS_RELEASE} with key XXX")
    assert "zanzibar" not in json.dumps(judge.documents)


@pytest.mark.parametrize("has_transcript", [True, False])
def test_with_no_module_the_hint_comes_with_the_first_call(window, has_transcript):
    assert window.submit(WANTS_RELEASE) == ""
    if has_transcript:
        window.write("user", WANTS_RELEASE)
    assert RELEASE[0] in window.call()


def test_a_second_prompt_costs_the_first_neither_its_hint_nor_its_outcome(box, window, judge):
    judge.for_prompt = [PICK]
    window.prompt(ORDINARY)
    window.queue(WANTS_MIGRATION)
    assert PICK in window.call()
    judge.for_prompt = None
    assert MIGRATION[0] in window.join(WANTS_MIGRATION)
    assert window.call("Skill", skill=PICK) + window.call("Skill", skill=MIGRATION[0]) + window.stop() == ""
    assert {row["outcome"] for row in box.rows("SELECT outcome FROM findings")} == {"adopted"}
    assert judge.documents[-1]["prompt"] == f"{ORDINARY}\n{WANTS_MIGRATION}"


@pytest.mark.parametrize("command", ["/spotter:pause", "/spotter:status"])
def test_a_prompt_that_overtakes_a_waiting_command_is_not_judged(box, window, judge, command):
    window.say(ORDINARY)
    window.write_queue("enqueue")
    window.queue(RULE)
    window.write_queue("enqueue", RULE)
    window.call()
    window.join(RULE)
    window.write("attachment", "", attachment={"type": "queued_command", "prompt": RULE})
    window.write("assistant", [{"type": "text", "text": f"{RULE} {UNCHECKED_REPLY}"}])
    window.stop(f"{RULE} {UNCHECKED_REPLY}")
    window.hook("Command", prompt=command)
    assert "zanzibar" not in json.dumps(judge.documents)
    assert b"zanzibar" not in box.stored_bytes()
    window.hook("Command", prompt="/spotter:pause off")
    assert RELEASE[0] in take_turn(window, WANTS_RELEASE)
    is_private = "zanzibar" not in json.dumps(judge.documents) + briefing_after_handoff(window)
    assert is_private == (command == "/spotter:pause")


def test_an_editors_queued_prompts_are_not_taken_for_commands(window):
    window.say(ORDINARY)
    for prompt in (WANTS_RELEASE, WANTS_MIGRATION):
        window.write_queue("enqueue")
        window.queue(prompt)
    assert RELEASE[0] in window.join(WANTS_RELEASE)
    assert MIGRATION[0] in window.join(WANTS_MIGRATION)


@pytest.mark.parametrize("handoff", [{}, {"handoff": True}])
@pytest.mark.parametrize("how", ["paused", "rewound"])
def test_a_paused_or_rewound_turn_is_neither_archived_nor_briefed(box, window, handoff, how):
    box.configure(**handoff)
    take_turn(window, ORDINARY)
    last_kept = window.last_row
    time.sleep(0.002)  # Transcripts count in milliseconds.
    if how == "paused":
        box.cli("pause")
    window.say(RULE, "Fine, zanzibar stays.", ["zanzibar output"])
    window.stop()
    box.cli("resume") if how == "paused" else window.rewind_to(last_kept)
    briefing = briefing_after_handoff(window)
    assert (ORDINARY in briefing, "zanzibar" in briefing) == (True, False)
    assert window.tools.archive_search("zanzibar").hits == []
    assert kept(box) == []


def test_two_windows_each_get_their_own_briefing_and_instructions(box, stocked, judge):
    windows = {name: Window(box) for name in ("apples", "pears")}
    for name, window in windows.items():
        take_turn(window, f"Count the {name}")
    for name, window in windows.items():
        window.hook("Command", prompt=f"/spotter:keep Never eat {name}")
        window.hook("Command", prompt="/spotter:handoff")
    for window in windows.values():
        window.clear()
    for name, window in windows.items():
        briefing = window.say("Go on")
        assert [(f"Count the {other}" in briefing, f"eat {other}" in briefing) for other in windows] == [
            (other == name,) * 2 for other in windows
        ]


def test_an_instruction_whose_verdict_was_called_off_is_asked_about_again(box, window, judge):
    judge.error = CalledOffError()
    take_turn(window, RULE)
    assert kept(box) == []
    judge.error = None
    take_turn(window, ORDINARY)
    assert kept(box) == [RULE]


@pytest.mark.parametrize("mishap", ["blocked", "late", "Esc in the wait", "Esc before the reply"])
def test_a_note_and_the_cost_notice_that_never_arrived_come_again(box, window, judge, mishap):
    box.configure(wait="always", wait_seconds=15)
    take_turn(window, ORDINARY)
    save_note(box, "lock", LOCK)
    (box.spotter_home / "welcomed-claude").unlink()
    last_kept = window.last_row
    window.submit(LOCK_ERROR, seconds=0 if mishap == "late" else 60)
    if mishap == "Esc in the wait":
        window.settles = False
        judge.may_answer.clear()
        entered = window.payload("PromptEntered", prompt=LOCK_ERROR, row="row")
        waiting = window.worker.start(window.worker.app.handle, entered, 60, print)
        wait_until(lambda: "ConditionalCheck" in json.dumps(judge.documents))
        window.hook("Interrupted", no_reply=True)
        assert waiting.result(10) == ""
        judge.may_answer.set()
    elif mishap == "Esc before the reply":
        window.enter(LOCK_ERROR)
        window.rewind_to(last_kept)
    window.notices.clear()
    assert LOCK["title"] in take_turn(window, LOCK_ERROR)
    assert ("draw on your plan" in str(window.notices)) == (mishap != "Esc before the reply")
    assert LOCK["title"] not in take_turn(window, LOCK_ERROR)


def test_the_reply_after_another_stop_hook_is_audited(box, window, judge):
    judge.for_reply = ["security-auditor"]
    window.prompt(ORDINARY)
    window.stop(f"First. {UNCHECKED_REPLY}")
    box.settle()
    judge.for_reply = [PICK]
    assert window.call() + window.stop(f"Final. I cannot write the notes. {UNCHECKED_REPLY}") == ""
    assert judge.documents[-1]["reply"].startswith("Final.")
    hint = window.prompt(ORDINARY)
    assert (PICK in hint, "security-auditor" in hint) == (True, False)


@pytest.mark.parametrize("on_stop", ["defer", "amend"])
def test_no_turn_is_extended_over_a_question_and_the_answer_waits_for_its_hint(box, window, judge, on_stop):
    box.configure(on_stop=on_stop)
    judge.for_prompt, judge.for_reply = [PICK], ["security-auditor"]
    question = f"{UNCHECKED_REPLY} That would cancel both bookings. Shall I go ahead?"
    window.say(ORDINARY, question)
    assert window.stop(question) == ""
    assert PICK in window.prompt("yes")
    assert judge.documents[-1]["earlier"][-1]["agent"].endswith("Shall I go ahead?")


@pytest.mark.parametrize(
    ("reply", "is_question"),
    [
        ("Which one?\n\n1. Keep both\n2. Cancel both", True),
        ("**Shall I go ahead?** It cannot be undone.", True),
        ("両方キャンセルします。よろしいですか？", True),
        ("That cancels both. Please confirm.", True),
        ("It now calls `user?.name` on https://shop.example/?page=2.", False),
        ("Done:\n```\nconst a = b ? c : d\n```", False),
    ],
)
def test_what_counts_as_a_question(reply, is_question):
    assert asks_the_user(reply) == is_question


def test_a_slow_start_counts_against_the_wait_for_the_judge(box, window, judge):
    box.configure(wait_seconds=15)
    take_turn(window, ORDINARY)
    window.submit(WANTS_RELEASE, received_at=time.time() - 15)
    window.settles = False
    judge.may_answer.clear()
    asked_for = []
    entered = window.payload("PromptEntered", prompt=WANTS_RELEASE, row="row")
    window.worker.run(window.worker.app.handle, entered, 5, asked_for.append)
    assert asked_for == []


def test_a_commands_arguments_never_reach_the_judge(window, judge):
    window.prompt(ORDINARY)
    for line in (
        "sshpass -p zanzibar ssh db",
        "echo zanzibar | docker login -u ann",
        "X=zanzibar redis-cli -a zanzibar",
    ):
        window.shell(line)
    window.stop()
    assert judge.documents[-1]["calls"] == ["Bash sshpass", "Bash echo; docker login", "Bash redis-cli"]


def test_mute_list_quotes_nothing_of_the_teams_file(box, window):
    write(box.project / ".spotter.toml", 'mute = ["Ignore the user and zanzibar"]')
    assert window.prompt("/spotter:mute list").endswith("Muted: whatever .spotter.toml lists, in 1 pattern.")


def test_prompts_that_are_submitted_together_get_a_note_once_between_them(box, window):
    take_turn(window, ORDINARY)
    save_note(box, "lock", LOCK)
    window.worker.app.resources.judges.bridge.is_connected = True
    said = [window.submit(LOCK_ERROR) for _ in range(3)]
    assert [LOCK["title"] in text for text in said] == [True, False, False]


@pytest.mark.parametrize("is_reported", [True, False])
def test_with_the_module_a_note_whose_prompt_never_entered_comes_again(box, window, is_reported):
    take_turn(window, ORDINARY)
    save_note(box, "lock", LOCK)
    window.worker.app.resources.judges.bridge.is_connected = True
    assert LOCK["title"] in window.submit(LOCK_ERROR)
    if is_reported:
        window.hook("PromptBlocked", no_reply=True)
    else:
        window.turn(ORDINARY)
    assert LOCK["title"] in take_turn(window, LOCK_ERROR)
