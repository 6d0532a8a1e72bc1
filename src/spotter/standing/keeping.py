"""Adds and drops one conversation's instructions within their limits. Each change is told in words for the user."""

from collections.abc import Collection

from spotter.hook import Hook
from spotter.standing.state import StandingState
from spotter.store import standing
from spotter.store.standing import Instruction
from spotter.support.errors import SpotterError
from spotter.support.text import one_line

MAX_INSTRUCTIONS = 7
MAX_CHARS = 1500


class Keeper:
    def __init__(self, hook: Hook) -> None:
        self._db, self._conversation = hook.db, hook.event.conversation
        self._state = hook.conversation.state(StandingState)
        self.command = hook.host.spell_own_command("keep")

    def kept(self) -> list[Instruction]:
        return standing.of_conversation(self._db, self._conversation)

    def keep(self, text: str, was_asked_for: bool, is_private: bool = False) -> list[str]:
        """Captured ones give way first, then the oldest. The new one may be that one."""
        if len(text) > MAX_CHARS:
            raise SpotterError(f"That has {len(text):,} characters, and all of them share {MAX_CHARS:,}. Shorten it.")
        with self._db.transaction():
            before = self.kept()
            same = next((old for old in before if old.text.casefold() == text.casefold()), None)
            if same and not was_asked_for:
                return []
            number = same.number if same else 1 + max((old.number for old in before), default=0)
            new = Instruction(number, text, was_asked_for, is_private)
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
        """They are older than any that this conversation has."""
        with self._db.transaction():
            own = self.kept()
            self.drop([instruction.text for instruction in own])
            for instruction in (*inherited, *own):
                self.keep(instruction.text, instruction.was_asked_for, instruction.is_private)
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
