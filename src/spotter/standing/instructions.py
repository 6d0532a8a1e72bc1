"""Keeps one conversation's instructions within their limits. Each change returns lines that tell the user of it."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field

from spotter.hook import Hook
from spotter.model import StandingAnswer
from spotter.store import notices, standing
from spotter.store.standing import AlwaysInstruction, Instruction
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
    """The sentences that the judge is asked about, each with the time at which its prompt entered."""
    is_settled: bool = False
    answer: StandingAnswer | None = None
    kept_since: set[str] = field(default_factory=set)
    is_withdrawn: bool = False


@dataclass
class StandingState:
    turns_since_reminder: int = 0
    calls_since_reminder: int = 0
    needs_repeating: bool = True
    """Starts as True, since a conversation that is new to this worker may be a resumed one."""
    broken: tuple[str, ...] = ()
    was_amended: bool = False
    open_questions: deque[OpenQuestion] = field(default_factory=deque)
    """The questions whose answers are not applied yet, in the order of their prompts."""
    undecided: dict[str, float] = field(default_factory=dict)
    """The sentences of prompts that got no verdict. The judge is asked about them again with the next prompt."""
    has_looked_for_plan: bool = False
    pending_keep_prompt: str = ""
    """A `/spotter:keep TEXT` prompt that another hook may yet block. TEXT is kept once the prompt has entered."""

    def is_due(self, with_new_prompt: bool) -> bool:
        """Whether to repeat the instructions. A new prompt that has not entered yet is counted as one more turn."""
        turns = self.turns_since_reminder + (1 if with_new_prompt else 0)
        return self.needs_repeating or turns >= REPEAT_TURNS or self.calls_since_reminder >= REPEAT_CALLS

    def note_said(self) -> None:
        self.turns_since_reminder = self.calls_since_reminder = 0
        self.needs_repeating = False


class StandingInstructions:
    def __init__(self, hook: Hook) -> None:
        self._db = hook.db
        self._conversation = hook.event.conversation
        self._repository = hook.project.repository
        self._state = hook.conversation.state(StandingState)
        self.command = hook.host.hooks.spell_own_command("keep")

    def kept(self) -> list[Instruction]:
        """The conversation's instructions, after it has been given a copy of each that always holds in the project."""
        for always in standing.of_project(self._db, self._repository):
            if not notices.is_claimed(self._db, self._conversation, f"always {always.id}"):
                with self._db.transaction():
                    self._copy(always)
                self._state.needs_repeating = True
        return standing.of_conversation(self._db, self._conversation)

    def keep_always(self, text: str, is_private: bool) -> list[str]:
        """Keep an instruction for all conversations in the project. These never give way to others."""
        with self._db.transaction():
            others = standing.of_project(self._db, self._repository)
            always = next((other for other in others if other.text.casefold() == text.casefold()), None)
            if always is None:
                if len(others) >= MAX_INSTRUCTIONS or sum(len(other.text) for other in others) + len(text) > MAX_CHARS:
                    limits = f"{MAX_INSTRUCTIONS} that always hold, in {MAX_CHARS:,} characters"
                    raise SpotterError(
                        f"A project has at most {limits}. Shorten it, or drop one with {self.command} off NUMBER."
                    )
                always = AlwaysInstruction(
                    standing.add_always(self._db, self._repository, text, is_private), text, is_private
                )
            new = self._copy(always)
        news = f"Keeping instruction {new.number} in all your conversations in this project: {_in_quotes(new)}"
        return [f"{news} ({self.command} off {new.number} drops it)"]

    def _copy(self, always: AlwaysInstruction) -> Instruction:
        """Copy it once, so that it stays away if the user withdraws it in this conversation."""
        notices.claim_once(self._db, self._conversation, f"always {always.id}")
        number = _number_for(always.text, standing.of_conversation(self._db, self._conversation))
        new = Instruction(number, always.text, True, always.is_private, always_id=always.id)
        standing.put(self._db, self._conversation, new)
        return new

    def keep(self, text: str, was_asked_for: bool, is_private: bool = False, typed_at: float = 0) -> list[str]:
        """Keep an instruction. Over the limits, captured ones are evicted first, oldest first, even this one."""
        if len(text) > MAX_CHARS:
            raise SpotterError(f"That has {len(text):,} characters, and all of them share {MAX_CHARS:,}. Shorten it.")
        with self._db.transaction():
            before = self.kept()
            same = next((old for old in before if old.text.casefold() == text.casefold()), None)
            if same and not was_asked_for:
                return []
            if same and same.always_id:
                return [f"Instruction {same.number} already holds in all your conversations in this project."]
            number = _number_for(text, before)
            new = Instruction(number, text, was_asked_for, is_private, typed_at)
            leaving = _to_evict([old for old in before if old is not same and not old.always_id] + [new])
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
        """Add another conversation's instructions, under the numbers that the user knows. This one's own follow."""
        with self._db.transaction():
            own = self.kept()
            always_ids = {instruction.always_id for instruction in own}
            for instruction in own:
                standing.remove(self._db, self._conversation, instruction)
            for instruction in inherited:
                if not instruction.always_id or instruction.always_id in always_ids:
                    standing.put(self._db, self._conversation, instruction._replace(typed_at=0))
            for instruction in own:
                if instruction.always_id:
                    self._copy(AlwaysInstruction(instruction.always_id, instruction.text, instruction.is_private))
                else:
                    self.keep(instruction.text, instruction.was_asked_for, instruction.is_private, instruction.typed_at)
        ordinary = [instruction for instruction in (*inherited, *own) if not instruction.always_id]
        if not ordinary:
            return []
        texts = [instruction.text.casefold() for instruction in self.kept()]
        lost = [f"There was no room for {_in_quotes(old)}" for old in ordinary if old.text.casefold() not in texts]
        return [f"Your standing instructions were carried over. {self.command} list shows them.", *lost]

    def drop(self, texts: Collection[str], is_by_command: bool = False) -> list[str]:
        """Only the command drops an instruction from the whole project, since a judge may mistake a withdrawal."""
        lines = []
        with self._db.transaction():
            for old in [old for old in self.kept() if old.text in texts]:
                standing.remove(self._db, self._conversation, old)
                where = ""
                if old.always_id and is_by_command:
                    standing.remove_always(self._db, old.always_id)
                    where = " in any conversation"
                elif old.always_id:
                    where = " in this conversation, but will in your others"
                lines.append(f"Instruction {old.number} no longer holds{where}: {_in_quotes(old)}")
        return lines


def _number_for(text: str, kept: list[Instruction]) -> int:
    """The number of the instruction with this text, or else the next one."""
    same = (old.number for old in kept if old.text.casefold() == text.casefold())
    return next(same, None) or 1 + max((old.number for old in kept), default=0)


def _to_evict(instructions: list[Instruction]) -> list[Instruction]:
    staying = sorted(instructions, key=lambda instruction: instruction.was_asked_for)
    leaving = []
    while len(staying) > MAX_INSTRUCTIONS or sum(len(instruction.text) for instruction in staying) > MAX_CHARS:
        leaving.append(staying.pop(0))
    return leaving


def _in_quotes(instruction: Instruction) -> str:
    return f"“{one_line(instruction.text)}”"
