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

MAX_HELD = 32
TRANSCRIPT_POLL_SECONDS = 0.05
WRITE_SECONDS = 0.5
"""How long a host may take to write a prompt to the transcript after its agent has begun to answer it."""


@dataclass(eq=False)
class HeldPrompt:
    event: PromptSubmitted
    submit_reply: PendingReply
    """Spotter's reply to `event`. The host drops it if the prompt is blocked."""
    opens_turn: bool
    """False for a prompt that was typed while the agent worked."""
    transcript_end: int
    hook_seconds: float


class EnteredPrompt(NamedTuple):
    """A prompt that has entered the conversation, with Spotter's reply to its submission if the prompt was held."""

    event: PromptEntered
    submit_reply: PendingReply | None


class _UserRow(NamedTuple):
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
        self._reported_rows: deque[str] = deque(maxlen=MAX_HELD)

    def __contains__(self, held: HeldPrompt) -> bool:
        return held in self._held

    def hold(self, event: PromptSubmitted, submit_reply: PendingReply) -> HeldPrompt:
        opens_turn = self._is_new_turn(event)
        self._turn_key = event.turn_key
        if not opens_turn:
            self.typed_during_turn.append(event.prompt)
        transcript_end = size_of(event.transcript) if event.transcript else 0
        if len(self._held) == MAX_HELD:
            self._forget(self._held[0])
        if event.transcript and not self._held:
            self._tail = Tail(event.transcript, transcript_end)
        held = HeldPrompt(event, submit_reply, opens_turn, transcript_end, hook_seconds=time.time() - event.received_at)
        self._held.append(held)
        return held

    def forget_earlier_turns(self, event: PromptSubmitted, are_blocks_reported: bool) -> None:
        """If this prompt opens a turn, forget the prompts that are still held. They were blocked or taken back.

        Prompts that were typed while the host was starting are all submitted before any enters. They can be told from
        blocked ones only where blocks are reported.
        """
        if not self._is_new_turn(event):
            return
        self.typed_during_turn = []
        for held in list(self._held):
            if not (held.opens_turn and are_blocks_reported):
                self._forget(held)

    def forget_latest(self) -> None:
        if self._held:
            self._forget(self._held[-1])

    def forget_openers_before(self, event: TurnEnded) -> None:
        """Forget the prompts that should have opened a turn by now but never entered, as after Esc in the hooks."""
        for held in list(self._held):
            if held.opens_turn and held.event.received_at < event.received_at:
                self._forget(held)

    def take(self, report: PromptEntered) -> EnteredPrompt | None:
        """Release the prompt that the hooks module reports as entered. Return None if it was released earlier."""
        self._turn_key = report.turn_key
        self._reported_rows.append(report.row_key)
        if released := self._release_match(_UserRow(report.row_key, report.prompt, not report.joins_turn)):
            held, prompt = released
            event = replace(report, prompt=prompt, typed_at=held.event.received_at, waited=held.hook_seconds)
            return EnteredPrompt(event, held.submit_reply)
        return EnteredPrompt(report, None) if report.row_key else None

    async def find_entered(self, host: Host, event: Event) -> list[EnteredPrompt]:
        """Release the held prompts that have entered by the time of this event, but that no hooks module reported.

        A tool call or a turn's end proves that some prompt opened the turn, so the transcript gets time to show which.
        """
        found = await self.read_transcript(host, event)
        if event.agent or not isinstance(event, ToolsCalled | TurnEnded):
            return found
        self._turn_key = event.turn_key
        of_this_turn = [held for held in self._held if held.event.turn_key == event.turn_key]
        if not of_this_turn or not of_this_turn[0].opens_turn:
            return found
        opening = of_this_turn[0]
        if not event.transcript or not event.transcript.is_file():
            if of_this_turn == [opening]:  # The agent is working, and only this prompt can have started it.
                self._held.remove(opening)
                found.append(_entered_unreported(opening, opening.event.prompt, event.turn_key))
            return found
        with anyio.move_on_after(WRITE_SECONDS):
            while opening in self._held:
                await anyio.sleep(TRANSCRIPT_POLL_SECONDS)
                found += await self.read_transcript(host, event)
        self._forget(opening)
        return found

    async def read_transcript(self, host: Host, event: Event) -> list[EnteredPrompt]:
        """Release the held prompts that appear in the transcript's new rows."""
        if not self._held or not self._tail:
            return []
        found = []
        with anyio.CancelScope(shield=True):  # Each row is read only once, so a cancellation would lose it.
            async with self._reading:
                for row in await to_thread.run_sync(list, _new_user_rows(host, self._tail)):
                    if row.key not in self._reported_rows and (released := self._release_match(row)):
                        held, prompt = released
                        # A queued prompt may have got a turn of its own, whose key only the agent's hooks show.
                        is_in_later_turn = isinstance(event, ToolsCalled | TurnEnded) and not held.opens_turn
                        turn_key = event.turn_key if is_in_later_turn and not event.agent else held.event.turn_key
                        found.append(_entered_unreported(held, prompt, turn_key))
        return found

    def _is_new_turn(self, event: PromptSubmitted) -> bool:
        return not event.turn_key or event.turn_key != self._turn_key

    def _release_match(self, row: _UserRow) -> tuple[HeldPrompt, str] | None:
        """Stop holding the prompt that this row shows. Return the prompt and the text that entered the conversation."""
        shown = [held for held in reversed(self._held) if held.event.prompt.strip() in row.text]
        if shown:
            held = max(shown, key=lambda held: len(held.event.prompt))
            self._held.remove(held)
            return held, held.event.prompt
        if row.opens_turn and self._held and self._held[0].opens_turn and not is_machine_text(row.text):
            return self._held.popleft(), row.text  # The prompt was rewritten, perhaps to mask a secret.
        return None

    def _forget(self, held: HeldPrompt) -> None:
        if held in self._held:
            self._held.remove(held)
            held.submit_reply.close()


def as_entered(event: PromptSubmitted) -> PromptEntered:
    return PromptEntered(**vars(event), typed_at=event.received_at)


def _entered_unreported(held: HeldPrompt, prompt: str, turn_key: str) -> EnteredPrompt:
    event = replace(
        as_entered(held.event),
        prompt=prompt,
        turn_key=turn_key,
        joins_turn=not held.opens_turn and turn_key == held.event.turn_key,
        transcript_end=held.transcript_end,
        received_at=time.time(),
        expects_reply=False,
    )
    return EnteredPrompt(event, held.submit_reply)


def _new_user_rows(host: Host, tail: Tail) -> Iterator[_UserRow]:
    for line in tail.new_lines():
        entries = list(host.transcripts.entries(parse_object(line), tail.path))
        is_prompt = any(isinstance(entry, Prompted) for entry in entries)
        for entry in entries:
            if isinstance(entry, Said) and entry.role == "user":
                yield _UserRow(entry.key, entry.text, opens_turn=is_prompt)
