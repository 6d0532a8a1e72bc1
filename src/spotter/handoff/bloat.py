"""Tells the user, once, when a conversation is mostly old tool output. It only counts, and stores no text."""

from pathlib import Path

import anyio
from anyio import to_thread

from spotter.events import PromptSubmitted, TurnEnded
from spotter.hook import Hook
from spotter.hosts.base import Host
from spotter.support.files import size_of
from spotter.support.json_values import parse_object
from spotter.support.tasks import HOST_FIRST_SECONDS
from spotter.transcripts.entries import Called, Compacted, Returned, Said
from spotter.transcripts.jsonl import Tail

BLOATED_CHARS = 200_000
BLOATED_SHARE = 2 / 3


class Sizes:
    """How many characters of dialogue and of tool calls a conversation has gained since its last compaction."""

    def __init__(self) -> None:
        self.dialogue_chars = 0
        self.tool_chars = 0
        self.was_told = False
        self._tail: Tail | None = None
        self._counting = anyio.Lock()

    async def count(self, host: Host, transcript: Path) -> None:
        async with self._counting:
            self._tail = self._tail or Tail(transcript)
            before = self.dialogue_chars, self.tool_chars
            self.dialogue_chars, self.tool_chars = await to_thread.run_sync(
                _add_up, host, transcript, self._tail, *before
            )


def notice_bloat(hook: Hook) -> None:
    """Count at each prompt, but tell the user at the turn's end, so that the figure covers only earlier turns."""
    event = hook.event
    sizes = hook.conversation.state(Sizes)
    if sizes.was_told or hook.is_private or not event.transcript:
        return
    if isinstance(event, PromptSubmitted) and size_of(event.transcript) >= BLOATED_CHARS:
        hook.project.tasks.start(sizes.count, hook.host, event.transcript, after=HOST_FIRST_SECONDS)
    share = sizes.tool_chars / max(sizes.tool_chars + sizes.dialogue_chars, 1)
    if not isinstance(event, TurnEnded) or sizes.tool_chars < BLOATED_CHARS or share < BLOATED_SHARE:
        return
    remedy = "/clear" if hook.settings.handoff else f"{hook.host.hooks.spell_own_command('handoff')} and then /clear"
    text = (
        f"Spotter: about {min(share, 0.99):.0%} of this conversation is old tool output "
        f"({sizes.tool_chars // 1000:,} KB). {remedy} would shed it: the next prompt gets a briefing, "
        "and the rest stays in an archive on this machine."
    )
    hook.tell_once("bloated", text)
    sizes.was_told = True


def _add_up(host: Host, transcript: Path, tail: Tail, dialogue_chars: int, tool_chars: int) -> tuple[int, int]:
    for line in tail.new_lines():
        for entry in host.transcripts.entries(parse_object(line), transcript):
            match entry:
                case Said(text=text):
                    dialogue_chars += len(text)
                case Called(text=text, is_in_context=True):
                    tool_chars += len(text)
                case Returned(output=output, is_in_context=True):
                    tool_chars += len(output)
                case Compacted():
                    dialogue_chars = tool_chars = 0
    return dialogue_chars, tool_chars
