"""Verdicts come in any order, and apply in the order of their prompts."""

import json
import threading
from collections import defaultdict

import pytest
from anyio import to_thread

from rig.sandbox import wait_until
from spotter.judges.base import Answer, timed_out

BAN = "From now on, never run the tests."
LIFT = "Forget what I said about the tests."


class Gates:
    """A judge that reads those two sentences rightly, and answers each prompt only when told to."""

    def __init__(self, box, talk):
        self._box, self._talk = box, talk
        self._may_answer = defaultdict(threading.Event)
        self.asked = []
        self.fails = False

    async def ask(self, question):
        document = json.loads(question.document)
        may_answer = self._may_answer[document["prompt"]]
        self.asked.append(document["prompt"])
        await to_thread.run_sync(may_answer.wait, 60, abandon_on_cancel=True)
        if self.fails:
            raise timed_out(15)
        keep = [number for number, text in document.get("sentences", {}).items() if text == BAN]
        drop = [number for number, text in document.get("standing", {}).items() if text == BAN and not keep]
        return Answer(json.dumps({"tools": [], "keep": keep, "drop": drop}), "process")

    def prompt(self, text):
        self._talk.prompt(text)
        wait_until(lambda: text in self.asked)

    def answer(self, *prompts):
        for done, prompt in enumerate(prompts, start=1):
            self._may_answer[prompt].set()
            left = len(prompts) - done
            wait_until(lambda: len(self._box.rows("SELECT 1 FROM audits WHERE outcome = 'pending'")) == left)  # noqa: B023
        self._talk.worker.settle()


@pytest.fixture
def gates(box, talk, judge):
    box.configure(standing=True, wait="never")
    talk.settles = False
    gates = Gates(box, talk)
    judge.ask = gates.ask
    return gates


def kept(box):
    return [row["text"] for row in box.rows("SELECT text FROM standing")]


@pytest.mark.parametrize("judge_fails", [False, True])
@pytest.mark.parametrize("order", [(BAN, LIFT), (LIFT, BAN)])
def test_one_that_is_withdrawn_before_its_verdict_does_not_stay(box, gates, order, judge_fails):
    gates.fails = judge_fails
    gates.prompt(BAN)
    gates.prompt(LIFT)
    gates.answer(*order)
    assert kept(box) == []


def test_one_that_is_said_again_outlasts_a_slow_withdrawal(box, talk, gates):
    talk.prompt(f"/spotter:keep {BAN}")
    gates.prompt(LIFT)
    gates.prompt(BAN)
    gates.answer(BAN, LIFT)
    assert kept(box) == [BAN]


def test_keep_off_outranks_a_verdict_that_is_still_to_come(box, talk, gates):
    gates.prompt(BAN)
    talk.prompt("/spotter:keep off")
    gates.answer(BAN)
    assert kept(box) == []


def test_keep_outranks_a_withdrawal_that_is_still_to_come(box, talk, gates):
    talk.prompt(f"/spotter:keep {BAN}")
    gates.prompt(LIFT)
    talk.prompt(f"/spotter:keep {BAN}")
    gates.answer(LIFT)
    assert kept(box) == [BAN]
