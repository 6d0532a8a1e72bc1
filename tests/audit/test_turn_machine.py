"""Drives one conversation in any order of prompts, blocks, calls, Esc, stops and slow verdicts."""

import itertools
import json
import threading
from dataclasses import dataclass, field

from anyio import to_thread
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from rig.examples import plain_keeps
from rig.sandbox import wait_until
from rig.window import Window
from spotter.judges.base import Answer

SKILLS = ("apricot", "bassoon", "cobalt", "dolphin", "eclipse", "fjord", "granite")
"""One for each prompt that enters, and as many as the standing instructions that Spotter keeps."""


@dataclass(eq=False)
class Prompt:
    word: str
    skill: str = ""
    may_answer: threading.Event = field(default_factory=threading.Event)
    is_due: bool = False
    is_withdrawn: bool = False
    times_hinted: int = 0
    outcome: str | None = None

    @property
    def text(self):
        return f"Never rename {self.word}."


class TurnMachine(RuleBasedStateMachine):
    words = (f"table{number}x" for number in itertools.count())

    def __init__(self, box, first_window, judge):
        super().__init__()
        box.rows("DELETE FROM findings")  # Or the hints that earlier runs ignored would be damped.
        self.box, self.window = box, Window(box, beside=first_window)
        self.window.settles = False
        self.prompts, self.queued, self.in_turn, self.documents = [], [], [], []
        self.is_running = self.was_answered = self.was_extended = False
        self.row_before_turn = None
        judge.ask = self.ask

    async def ask(self, question):
        self.documents.append(document := json.loads(question.document))
        picks = []
        for prompt in self.prompts:
            if prompt.text == document["prompt"] and "reply" not in document:
                await to_thread.run_sync(prompt.may_answer.wait, 60, abandon_on_cancel=True)
                picks = [{"id": prompt.skill, "reason": "because"}]
        return Answer(json.dumps({"tools": picks, "keep": plain_keeps(document)["keep"]}), "process")

    @property
    def entered(self):
        return [prompt for prompt in self.prompts if prompt.skill]

    def has_room(self):
        return len(self.entered) + len(self.queued) < len(SKILLS) and len(self.queued) < 2

    def new_prompt(self):
        self.prompts.append(prompt := Prompt(next(self.words)))
        return prompt

    def admit(self, prompt, send, is_slow):
        if not is_slow or not all(other.may_answer.is_set() for other in self.entered):
            prompt.may_answer.set()
        prompt.skill = SKILLS[len(self.entered)]
        self.in_turn.append(prompt)
        self.hear(send(prompt.text))
        self.window.write("user", prompt.text)

    def hear(self, told):
        for prompt in self.entered:
            if prompt.skill in told:
                assert prompt in self.in_turn, "A hint came outside its turn."
                prompt.times_hinted += 1

    def assert_due_hints_came(self):
        due = [prompt for prompt in self.in_turn if prompt.is_due]
        assert all(prompt.times_hinted for prompt in due)

    def begin(self):
        self.is_running, self.was_answered, self.was_extended = True, False, False
        self.row_before_turn = self.window.last_message  # The module names a message, never a system row.

    def end(self, unused_means):
        for prompt in self.in_turn:
            if prompt.times_hinted:
                prompt.outcome = prompt.outcome or unused_means
        self.is_running, self.in_turn = False, []
        if self.queued:  # They share a new turn.
            self.window.begin_turn()
            self.begin()
            while self.queued:
                self.admit(self.queued.pop(0), self.window.enter, is_slow=False)

    @precondition(lambda self: not self.is_running and self.has_room())
    @rule(is_slow=st.booleans())
    def send_a_prompt(self, is_slow):
        prompt = self.new_prompt()
        self.window.submit(prompt.text)
        self.begin()
        self.admit(prompt, self.window.enter, is_slow)

    @rule()
    def have_a_prompt_blocked(self):
        text = self.new_prompt().text
        self.window.queue(text) if self.is_running else self.window.submit(text)
        self.window.write("system", f"Blocked by a hook. Original prompt: {text}")

    @precondition(lambda self: self.is_running and self.has_room() and len(self.in_turn) + len(self.queued) < 3)
    @rule()
    def queue_a_prompt(self):
        self.queued.append(prompt := self.new_prompt())
        self.window.queue(prompt.text)

    @precondition(lambda self: self.queued)
    @rule()
    def take_a_queued_prompt_back(self):
        self.queued.pop()

    @precondition(lambda self: self.in_turn)
    @rule()
    def let_the_judge_answer(self):
        for prompt in self.entered:
            prompt.may_answer.set()
        self.window.worker.settle()
        for prompt in self.in_turn:
            prompt.is_due = True

    @precondition(lambda self: self.is_running)
    @rule(follows_hint=st.booleans(), is_slow=st.booleans())
    def call_a_tool(self, follows_hint, is_slow):
        self.was_answered = True
        hinted = [prompt for prompt in self.in_turn if prompt.times_hinted]
        if follows_hint and hinted:
            hinted[0].outcome = "adopted"
            told = self.window.call("Skill", skill=hinted[0].skill)
        else:
            told = self.window.call()
        if "better than the one called" not in told:
            self.hear(told)
            self.assert_due_hints_came()
        else:  # That note may repeat a hint, once.
            for prompt in self.in_turn:
                prompt.times_hinted = prompt.times_hinted or int(prompt.skill in told)
        while self.queued:
            self.admit(self.queued.pop(0), self.window.join, is_slow)

    @precondition(lambda self: self.is_running)
    @rule(reply=st.sampled_from(["Done.", "Shall I go ahead?"]))
    def stop(self, reply):
        self.was_answered = True
        self.window.write("assistant", [{"type": "text", "text": reply}])
        told = self.window.stop(reply)
        if reply.endswith("?") or self.was_extended:
            assert told == ""
        else:
            self.hear(told)
            self.assert_due_hints_came()
        if told:
            self.was_extended = True
        else:
            self.end("ignored")

    @precondition(lambda self: self.is_running)
    @rule()
    def press_esc(self):
        self.window.hook("Interrupted", no_reply=True)
        if not self.was_answered and not self.queued:
            self.window.rewind_to(self.row_before_turn)
            for prompt in self.in_turn:
                prompt.is_withdrawn = True
        self.end("unknown")

    @invariant()
    def nothing_fails_and_no_hint_comes_twice(self):
        assert [notice for notice in self.window.notices if "skipped" in notice] == []
        assert all(prompt.times_hinted <= 1 for prompt in self.prompts)

    def teardown(self):
        self.queued = []
        for prompt in self.prompts:
            prompt.may_answer.set()
        self.window.worker.settle()
        self.window.prompt("Tidy the imports")  # It takes along the sentences that got no verdict.
        self.window.worker.settle()
        self.window.settles = True
        own = self.window.payload("")["session_id"]
        kept = {row["text"] for row in self.box.rows("SELECT text FROM standing WHERE conversation = ?", own)}
        assert kept == {prompt.text for prompt in self.entered if not prompt.is_withdrawn}
        sent_or_stored = json.dumps(self.documents).encode() + self.box.stored_bytes()
        assert not any(prompt.word.encode() in sent_or_stored for prompt in self.prompts if not prompt.skill)
        for prompt in self.entered:
            shown = self.box.rows("SELECT outcome FROM findings WHERE tool = ? AND delivery = 'shown'", prompt.skill)
            assert {row["outcome"] for row in shown} == (
                {prompt.outcome or "unknown"} if prompt.times_hinted else set()
            )
        assert self.box.rows("SELECT 1 FROM audits WHERE outcome = 'pending'") == []


def test_in_any_order_only_what_entered_is_judged_and_each_hint_comes_in_its_turn(box, judge):
    box.configure(wait_seconds=0.05, judge_budget=100_000, learn=False)
    for skill in SKILLS:
        box.add_skill(skill, f"Explains {skill}.")
    window = Window(box)
    window.prompt("Hello there")
    wait_until(lambda: judge.documents)
    window.stop()
    limits = settings(max_examples=40, stateful_step_count=20)
    run_state_machine_as_test(lambda: TurnMachine(box, window, judge), settings=limits)
