"""Holds each submitted prompt in memory until it has entered the conversation.

Another hook may block a prompt, and the user may take a queued one back. The hooks module says when one has entered.
Without the module, the transcript shows it.
"""

import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import anyio
from anyio import to_thread

from spotter.conversation import PendingReply
from spotter.events import Event, PromptEntered, PromptSubmitted, ToolsCalled, TurnEnded
from spotter.hosts.base import Host
from spotter.prompts import is_machine_text
from spotter.support.files import size_of
from spotter.support.json_values import parse_object
from spotter.transcripts.entries import Prompted, Said
from spotter.transcripts.jsonl import Tail

MOST_HELD = 32
LOOK_SECONDS = 0.05
WRITE_SECONDS = 0.5
"""How long a host may take to write down a prompt that its agent is already answering."""


@dataclass(eq=False)
class HeldPrompt:
    event: PromptSubmitted
    answer: PendingReply
    """What its hook told the host, which drops that with a blocked prompt."""
    opens_turn: bool
    """Otherwise it was typed while the agent worked."""
    transcript_end: int
    waited: float
    """The seconds that its hook took."""


class Arrival(NamedTuple):
    """A prompt that has entered, with the answer that went along."""

    event: PromptEntered
    answer: PendingReply | None


class _Row(NamedTuple):
    key: str
    text: str
    opens_turn: bool


class HeldPrompts:
    """One conversation's prompts that were submitted, and are not known to have entered."""

    def __init__(self) -> None:
        self.typed_during_turn: list[str] = []
        self._held: deque[HeldPrompt] = deque()
        self._turn_key = ""
        self._tail: Tail | None = None
        self._reading = anyio.Lock()
        self._known_rows: deque[str] = deque(maxlen=MOST_HELD)

    def __contains__(self, held: HeldPrompt) -> bool:
        return held in self._held

    def hold(self, event: PromptSubmitted, answer: PendingReply) -> HeldPrompt:
        opens_turn = self._is_new_turn(event)
        self._turn_key = event.turn_key
        if not opens_turn:
            self.typed_during_turn.append(event.prompt)
        transcript_end = size_of(event.transcript) if event.transcript else 0
        if len(self._held) == MOST_HELD:
            self._forget(self._held[0])
        if event.transcript and not self._held:
            self._tail = Tail(event.transcript, transcript_end)
        held = HeldPrompt(event, answer, opens_turn, transcript_end, waited=time.time() - event.received_at)
        self._held.append(held)
        return held

    def forget_earlier_turns(self, event: PromptSubmitted) -> None:
        """If this prompt opens a turn, forget those before it. They were blocked or taken back."""
        if self._is_new_turn(event):
            self.typed_during_turn = []
            for held in list(self._held):
                self._forget(held)

    def take(self, signal: PromptEntered) -> Arrival | None:
        """Match the hooks module's word that a prompt has entered. None if that prompt was admitted already."""
        self._turn_key = signal.turn_key
        self._known_rows.append(signal.row_key)
        if taken := self._take(_Row(signal.row_key, signal.prompt, not signal.joins_turn)):
            held, prompt = taken
            event = replace(signal, prompt=prompt, typed_at=held.event.received_at, waited=held.waited)
            return Arrival(event, held.answer)
        return Arrival(signal, None) if signal.row_key else None

    async def find_entered(self, host: Host, event: Event) -> list[Arrival]:
        """The held prompts that have entered by the time of this event, although no module said so."""
        found = await self.read_transcript(host, event)
        if event.agent or not isinstance(event, ToolsCalled | TurnEnded):
            return found
        self._turn_key = event.turn_key
        of_this_turn = [held for held in self._held if held.event.turn_key == event.turn_key]
        if not of_this_turn or not of_this_turn[0].opens_turn:
            return found
        opening = of_this_turn[0]
        if not event.transcript or not event.transcript.is_file():
            if of_this_turn == [opening]:  # The agent is at work, and only this prompt can have set it going.
                self._held.remove(opening)
                found.append(_arrival(opening, opening.event.prompt, event.turn_key))
            return found
        with anyio.move_on_after(WRITE_SECONDS):
            while opening in self._held:
                await anyio.sleep(LOOK_SECONDS)
                found += await self.read_transcript(host, event)
        self._forget(opening)
        return found

    async def read_transcript(self, host: Host, event: Event) -> list[Arrival]:
        """The held prompts that the transcript's new rows show."""
        if not self._held or not self._tail:
            return []
        found = []
        with anyio.CancelScope(shield=True):  # The rows are read only once.
            async with self._reading:
                for row in await to_thread.run_sync(list, _typed_rows(host, self._tail)):
                    if row.key not in self._known_rows and (taken := self._take(row)):
                        held, prompt = taken
                        # A queued prompt may have got a turn of its own, whose key only the agent's hooks show.
                        is_in_later_turn = isinstance(event, ToolsCalled | TurnEnded) and not held.opens_turn
                        turn_key = event.turn_key if is_in_later_turn and not event.agent else held.event.turn_key
                        found.append(_arrival(held, prompt, turn_key))
        return found

    def _is_new_turn(self, event: PromptSubmitted) -> bool:
        return not event.turn_key or event.turn_key != self._turn_key

    def _take(self, row: _Row) -> tuple[HeldPrompt, str] | None:
        """Stop holding the prompt that this row shows. Return it, with the text that has entered."""
        shown = [held for held in reversed(self._held) if held.event.prompt.strip() in row.text]
        if shown:
            held = max(shown, key=lambda held: len(held.event.prompt))
            self._held.remove(held)
            return held, held.event.prompt
        if row.opens_turn and self._held and self._held[0].opens_turn and not is_machine_text(row.text):
            return self._held.popleft(), row.text  # It was rewritten on its way, perhaps to mask a secret.
        return None

    def _forget(self, held: HeldPrompt) -> None:
        if held in self._held:
            self._held.remove(held)
            held.answer.close()


def entering(event: PromptSubmitted) -> PromptEntered:
    """The event of this prompt's entering the conversation."""
    return PromptEntered(**vars(event), typed_at=event.received_at)


def _arrival(held: HeldPrompt, prompt: str, turn_key: str) -> Arrival:
    event = replace(
        entering(held.event),
        prompt=prompt,
        turn_key=turn_key,
        joins_turn=not held.opens_turn and turn_key == held.event.turn_key,
        transcript_end=held.transcript_end,
        received_at=time.time(),
        expects_reply=False,
    )
    return Arrival(event, held.answer)


def _typed_rows(host: Host, tail: Tail) -> Iterator[_Row]:
    for line in tail.new_lines():
        entries = list(host.transcripts.entries(parse_object(line), tail.path))
        is_prompt = any(isinstance(entry, Prompted) for entry in entries)
        for entry in entries:
            if isinstance(entry, Said) and entry.role == "user":
                yield _Row(entry.key, entry.text, opens_turn=is_prompt)
