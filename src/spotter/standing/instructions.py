"""One conversation's instructions, within their limits. Each change is returned in words for the user."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field

from spotter.hook import Hook
from spotter.model import StandingAnswer
from spotter.store import standing
from spotter.store.standing import Instruction
from spotter.support.errors import SpotterError
from spotter.support.text import one_line

REPEAT_TURNS = 10
REPEAT_CALLS = 40

MAX_INSTRUCTIONS = 7
MAX_CHARS = 1500


@dataclass
class OpenQuestion:
    """A prompt whose verdict has yet to be applied. A command that is typed meanwhile outranks that verdict."""

    hook: Hook
    sentences: dict[str, float]
    """Those that the judge is asked about, each with the time at which its prompt entered."""
    is_settled: bool = False
    answer: StandingAnswer | None = None
    kept_since: set[str] = field(default_factory=set)
    is_withdrawn: bool = False


@dataclass
class StandingState:
    turns_since_reminder: int = 0
    calls_since_reminder: int = 0
    may_be_lost: bool = True
    """True at first, since a conversation that is new to this worker may be a resumed one."""
    broken: tuple[str, ...] = ()
    was_amended: bool = False
    open_questions: deque[OpenQuestion] = field(default_factory=deque)
    """In the order of their prompts."""
    undecided: dict[str, float] = field(default_factory=dict)
    """Sentences of prompts that got no verdict. The next prompt's question takes them along."""
    command_to_enter: str = ""
    """A prompt that says `keep TEXT`. Another hook may yet block it, so its text is kept only once it has entered."""

    def is_due(self, with_new_prompt: bool) -> bool:
        """Whether to repeat them. A new prompt is added to the count only once it has entered."""
        turns = self.turns_since_reminder + (1 if with_new_prompt else 0)
        return self.may_be_lost or turns >= REPEAT_TURNS or self.calls_since_reminder >= REPEAT_CALLS

    def note_said(self) -> None:
        self.turns_since_reminder = self.calls_since_reminder = 0
        self.may_be_lost = False


class StandingInstructions:
    def __init__(self, hook: Hook) -> None:
        self._db = hook.db
        self._conversation = hook.event.conversation
        self._state = hook.conversation.state(StandingState)
        self.command = hook.host.hooks.spell_own_command("keep")

    def kept(self) -> list[Instruction]:
        return standing.of_conversation(self._db, self._conversation)

    def keep(self, text: str, was_asked_for: bool, is_private: bool = False, typed_at: float = 0) -> list[str]:
        """Keep an instruction. For room, captured ones give way first, then the oldest, which may be this one."""
        if len(text) > MAX_CHARS:
            raise SpotterError(f"That has {len(text):,} characters, and all of them share {MAX_CHARS:,}. Shorten it.")
        with self._db.transaction():
            before = self.kept()
            same = next((old for old in before if old.text.casefold() == text.casefold()), None)
            if same and not was_asked_for:
                return []
            number = same.number if same else 1 + max((old.number for old in before), default=0)
            new = Instruction(number, text, was_asked_for, is_private, typed_at)
            leaving = _giving_way([old for old in before if old is not same] + [new])
            limits = f"Spotter keeps at most {MAX_INSTRUCTIONS}, in {MAX_CHARS:,} characters"
            if new in leaving:
                return [f"Not kept: {_in_quotes(new)} {limits}; {self.command} list shows them."]
            standing.put(self._db, self._conversation, new)
            for old in leaving:
                standing.remove(self._db, self._conversation, old)
        if not before:
            self._state.note_said()
        told = [f"Keeping instruction {number}: {_in_quotes(new)} ({self.command} off {number} drops it)"]
        return told + [f"Instruction {old.number} gave way, as {limits}: {_in_quotes(old)}" for old in leaving]

    def take_over(self, inherited: list[Instruction]) -> list[str]:
        """Keep another conversation's instructions, as older than any of this one's."""
        with self._db.transaction():
            own = self.kept()
            self.drop([instruction.text for instruction in own])
            for instruction in inherited:
                self.keep(instruction.text, instruction.was_asked_for, instruction.is_private)
            for instruction in own:
                self.keep(instruction.text, instruction.was_asked_for, instruction.is_private, instruction.typed_at)
        texts = [instruction.text for instruction in self.kept()]
        lost = [f"There was no room for {_in_quotes(old)}" for old in (*inherited, *own) if old.text not in texts]
        return [f"Your standing instructions were carried over. {self.command} list shows them.", *lost]

    def drop(self, texts: Collection[str]) -> list[str]:
        with self._db.transaction():
            leaving = [old for old in self.kept() if old.text in texts]
            for old in leaving:
                standing.remove(self._db, self._conversation, old)
        return [f"Instruction {old.number} no longer holds: {_in_quotes(old)}" for old in leaving]

    def listing(self) -> list[str]:
        return [f"{old.number}. {one_line(old.text)}" for old in self.kept()]


def _giving_way(instructions: list[Instruction]) -> list[Instruction]:
    staying = sorted(instructions, key=lambda instruction: instruction.was_asked_for)
    leaving = []
    while len(staying) > MAX_INSTRUCTIONS or sum(len(instruction.text) for instruction in staying) > MAX_CHARS:
        leaving.append(staying.pop(0))
    return leaving


def _in_quotes(instruction: Instruction) -> str:
    return f"“{one_line(instruction.text)}”"
