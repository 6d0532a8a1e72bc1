"""Keeping, repeating and checking standing instructions, through hooks with no host."""

import json

import pytest

from rig.examples import ORDINARY, plain_keeps
from rig.window import Window
from spotter.judges.base import timed_out
from spotter.standing.instructions import REPEAT_CALLS, REPEAT_TURNS
from spotter.store import retention
from spotter.support.budget import CONTEXT_SIZE

RULE = "Never touch payments/legacy.py."
SAID = f"Earlier the user said:\n> {RULE}"


def compact(talk):
    return talk.hook("SessionStart", source="compact")


def test_keep_list_and_off(talk):
    long = "First line\n" + "word " * 150 + "end"
    for text in (RULE, long, RULE):
        assert "Keeping instruction" in talk.turn(f"/spotter:keep {text}")
    assert compact(talk).endswith(f"{SAID}\n> " + long.replace("\n", "\n> "))
    assert f"1. {RULE}\n> 2. First" in talk.turn("/spotter:keep list")
    assert "no instruction 3" in talk.turn("/spotter:keep off 3")
    assert "Shorten it" in talk.turn("/spotter:keep " + "x" * 1501)
    talk.turn("/spotter:keep off 2")
    assert compact(talk).endswith(SAID)
    talk.turn("/spotter:keep off")
    assert compact(talk) == ""


def test_they_belong_to_their_conversation(new_talk):
    new_talk().turn(f"/spotter:keep {RULE}")
    assert compact(new_talk()) == ""


def test_always_holds_in_every_conversation_of_the_project_until_it_is_dropped(box, new_talk):
    first, open_already = new_talk(), new_talk()
    open_already.turn("/spotter:keep Be brief.")
    assert "in all your conversations" in first.turn(f"/spotter:keep always {RULE}")
    assert new_talk().turn(ORDINARY).endswith(SAID)
    (elsewhere := box.root / "elsewhere").mkdir()
    assert new_talk(elsewhere).turn(ORDINARY) == ""
    assert f"1. Be brief.\n> 2. {RULE} (always)" in open_already.turn("/spotter:keep list")
    assert "in any conversation" in open_already.turn("/spotter:keep off 2")
    assert compact(first) + new_talk().turn(ORDINARY) == ""


def test_always_takes_a_number_and_nothing_is_captured_as_always(box, new_talk, judge):
    box.configure(wait="always")
    judge.numbers = plain_keeps
    talk = new_talk()
    talk.turn(RULE)
    talk.turn("/spotter:keep Always use tabs.")
    assert new_talk().turn(ORDINARY) == ""
    assert "no instruction 3" in talk.turn("/spotter:keep always 3")
    talk.turn("/spotter:keep always 1")
    other = new_talk()
    assert other.turn(ORDINARY).endswith(SAID)
    assert judge.documents[-1]["standing"] == {"1": RULE}


@pytest.mark.parametrize("off", ["off", "off all"])
def test_off_without_a_number_leaves_what_always_holds(new_talk, off):
    new_talk().turn(f"/spotter:keep always {RULE}")
    talk = new_talk()
    talk.turn("/spotter:keep Be brief.")
    told = talk.turn(f"/spotter:keep {off}")
    assert f"/spotter:keep off NUMBER drops one everywhere):\n> 1. {RULE} (always)" in told
    assert compact(talk).endswith(SAID)
    assert new_talk().turn(ORDINARY).endswith(SAID)


@pytest.mark.parametrize(
    ("argument", "told"),
    [
        ("always list", "2. Be brief."),
        ("List.", "2. Be brief."),
        ("always off", "off NUMBER drops one"),
        ("off always", "off NUMBER drops one"),
        ("always", "Nothing was changed"),
        ("always 2 3", "no instruction 3"),
        ("off 1-2", "Nothing was changed"),
        ("2", "Nothing was changed"),
    ],
)
def test_the_commands_own_words_are_no_instruction(talk, argument, told):
    talk.turn(f"/spotter:keep always {RULE}")
    talk.turn("/spotter:keep Be brief.")
    assert told in talk.turn(f"/spotter:keep {argument}")
    assert talk.turn("/spotter:keep list").endswith(f"conversation:\n> 1. {RULE} (always)\n> 2. Be brief.")


def test_always_takes_several_numbers(new_talk):
    talk = new_talk()
    for argument in (RULE, "Be brief.", "always 1 2", "always list the changed files", "always off 2"):
        talk.turn(f"/spotter:keep {argument}")
    assert new_talk().turn(ORDINARY).endswith(f"{SAID}\n> list the changed files")


def test_numbers_stay_the_same_after_a_handoff(box):
    box.configure(judge="none", handoff=True)
    window = Window(box)
    for argument in ("Be brief.", "Use tabs.", f"always {RULE}", "Use pnpm.", "off 2"):
        window.say(f"/spotter:keep {argument}")
    window.say(ORDINARY)
    window.clear()
    window.say("go on")
    assert window.say("/spotter:keep list").endswith(f"1. Be brief.\n> 3. {RULE} (always)\n> 4. Use pnpm.")


def test_a_spoken_withdrawal_of_always_counts_in_its_own_conversation(box, new_talk):
    box.configure(judge="none")
    talk = new_talk()
    talk.turn(f"/spotter:keep always {RULE}")
    talk.turn("Forget what I said about payments/legacy.py")
    assert compact(talk) == ""
    assert new_talk().turn(ORDINARY).endswith(SAID)


def test_always_neither_gives_way_nor_expires(box, db, new_talk):
    talk = new_talk()
    talk.turn(f"/spotter:keep always {RULE}")
    for number in range(9):
        talk.turn(f"/spotter:keep Rule {number}")
    assert RULE in compact(talk)
    assert "at most 7 that always hold" in talk.turn("/spotter:keep always " + "x" * 1490)
    db.query("UPDATE standing SET said_at = 0")
    retention.tidy(db)
    assert new_talk().turn(ORDINARY).endswith(SAID)


def test_they_are_repeated_after_many_turns_or_calls_and_go_to_sub_agents(talk):
    talk.turn(f"/spotter:keep {RULE}")
    repeats = [SAID in talk.turn(ORDINARY) for _ in range(2 * REPEAT_TURNS)]
    assert sum(repeats) == 2
    assert sum(SAID in talk.call() for _ in range(REPEAT_CALLS + 5)) == 1
    assert [RULE in talk.hook("SubagentStart", agent_id="a", agent_type="Plan") for _ in range(2)] == [True, False]


def test_captured_ones_give_way_first_and_the_user_is_told(talk, judge):
    judge.numbers = plain_keeps
    talk.turn("/spotter:keep Be brief.")
    for number in range(7):
        talk.turn(f"Never touch module {number}.")
    assert [notice for notice in talk.notices if "gave way" in notice] == [
        "Spotter: Instruction 2 gave way, as Spotter keeps at most 7, in 1,500 characters: “Never touch module 0.”"
    ]
    talk.turn("/spotter:keep " + "x" * 1490)
    talk.turn("Never touch module 8.")
    assert "Not kept" in talk.notices[-1]
    assert compact(talk).endswith("said:\n> Be brief.\n> " + "x" * 1490)


@pytest.mark.parametrize(
    ("settings", "is_captured"),
    [
        ({}, True),
        ({"standing": False}, False),
        ({"standing": "flase"}, False),
        ({"mode": "observe"}, False),
        ({"store_excerpts": False}, False),
        ({"store_excerpts": False, "standing": True}, True),
        ({"judge": "none", "standing": True}, False),
    ],
)
def test_when_the_judge_captures(box, talk, judge, settings, is_captured):
    box.configure(**settings)
    judge.numbers = {"keep": [1]}
    talk.turn(RULE)
    assert (RULE in compact(talk)) == is_captured
    assert any("off 1 drops it" in notice for notice in talk.notices) == is_captured


@pytest.mark.parametrize("tag", ["pasted_content", "ide_selection", "agent-message", "task-notification"])
def test_only_what_the_user_typed_is_captured(talk, judge, tag):
    judge.numbers = {"keep": [1]}
    talk.turn(f"<{tag}>{RULE}</{tag}>")
    assert compact(talk) == ""


def test_the_judge_picks_and_withdraws_by_number_in_its_one_call(box, talk, judge):
    box.configure(standing=True)
    judge.numbers = {"keep": [2, 99]}
    talk.prompt("Always start here. Sé breve conmigo.")
    assert [document["sentences"] for document in judge.documents] == [
        {"1": "Always start here.", "2": "Sé breve conmigo."}
    ]
    judge.numbers = {"keep": [1], "drop": [1]}
    talk.prompt("Mejor explica todo.")
    assert judge.documents[-1]["standing"] == {"1": "Sé breve conmigo."}
    assert compact(talk).endswith("said:\n> Mejor explica todo.")
    assert [sum(words in notice for notice in talk.notices) for words in ("Keeping", "no longer holds")] == [2, 1]


def test_a_judge_that_fails_captures_nothing(talk, judge):
    judge.error = timed_out(15)
    talk.turn(RULE)
    assert compact(talk) == ""


def test_a_breach_brings_that_sentence_back_with_the_next_prompt(box, talk, judge):
    for text in ("Be brief.", RULE):
        talk.turn(f"/spotter:keep {text}")
    talk.prompt(ORDINARY)
    judge.numbers = {"broken": [2]}
    assert talk.stop("Done.") == ""
    box.settle()
    judge.numbers = {}
    assert talk.turn(ORDINARY).endswith(f"may have gone against this. {SAID}")
    assert talk.turn(ORDINARY) == ""


def test_amend_brings_it_back_at_once_and_once_even_with_no_tools(box, judge):
    box.configure(on_stop="amend")
    window = Window(box)
    window.turn(f"/spotter:keep {RULE}")
    window.prompt(ORDINARY)
    judge.numbers = {"broken": [1]}
    assert [SAID in window.stop("LGTM") for _ in range(2)] == [True, False]


def test_they_return_with_a_new_worker_and_a_handoff_but_not_a_plain_clear(box):
    box.configure(judge="none", handoff=True)
    window = Window(box)
    window.say(f"/spotter:keep {RULE}")
    window.say("/spotter:keep " + "y" * 1400)
    window.restart_worker()
    assert SAID in window.say(ORDINARY)
    for number in range(60):
        window.record(f"Request {number} " + "word " * 40)
    window.clear()
    told = window.say("go on")
    assert (SAID in told, "Request 59" in told, len(told) <= CONTEXT_SIZE) == (True, True, True)
    assert SAID in compact(window)
    box.configure(judge="none")
    window.clear()
    assert window.say(ORDINARY) + compact(window) == ""


def test_a_full_question_leaves_the_call_its_size_and_its_tools(box, talk, judge):
    box.configure(standing=True)
    for number in range(7):
        talk.turn(f"/spotter:keep {number} " + "規" * 200)
    talk.prompt(" ".join(f"Sentence {number} {'語' * 100}." for number in range(40)))
    document = judge.documents[-1]
    assert (len(document["standing"]), len(document["sentences"]), len(document["tools"])) == (7, 16, 4)
    assert len(json.dumps(document, ensure_ascii=False).encode()) < 9000


@pytest.mark.parametrize(
    ("first_prompt", "is_left"),
    [("go on", True), ("/spotter:keep off 1.", False), ("Forget what I said about payments/legacy.py", False)],
)
def test_they_outlast_two_clears_and_the_first_prompt_can_drop_them(box, first_prompt, is_left):
    box.configure(judge="none", handoff=True)
    window = Window(box)
    window.say(f"/spotter:keep {RULE}")
    window.say(ORDINARY)
    window.clear()
    window.clear()
    assert (SAID in window.say(first_prompt), SAID in compact(window)) == (is_left, is_left)


def test_a_breach_outlasts_a_later_reply_that_has_none(talk, judge):
    talk.turn(f"/spotter:keep {RULE}")
    talk.prompt(ORDINARY)
    judge.numbers = {"broken": [1]}
    talk.stop()
    talk.prompt("<task-notification>done</task-notification>")
    judge.numbers = {}
    talk.stop()
    assert SAID in talk.prompt(ORDINARY)


def test_a_long_prompt_is_not_captured_from_where_pastes_go_unmarked(box, talk, judge, monkeypatch):
    box.configure(standing=True)
    monkeypatch.setattr(talk.worker.app.host.hooks, "marks_pastes", False)
    talk.prompt(f"Summarise this: {RULE} " + "More steps follow. " * 60)
    assert "sentences" not in judge.documents[0]
