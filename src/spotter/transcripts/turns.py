"""A transcript's turns: the last few for the judge, and all of them for the history."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from spotter.events import Call
from spotter.model import Exchange, Kind
from spotter.prompts import is_machine_text, separate
from spotter.support.json_values import parse_object
from spotter.support.text import head_and_tail
from spotter.transcripts.base import PastConversation, Transcripts
from spotter.transcripts.entries import Compacted, Entry, Interrupted, Prompted, Said, Shown, TurnOrigin, Used
from spotter.transcripts.jsonl import Row, lines_backwards, rows, written_at

EXCHANGES = 3
MESSAGE_CHARS = 4000
UNKNOWN_FORMAT = "it is of an unknown format, and was skipped"
# Claude Code leaves files that hold no conversation, only metadata rows with these keys. They are not damaged.
_METADATA_KEYS = frozenset({"sessionId", "leafUuid", "messageId"})


@dataclass(frozen=True)
class Use:
    key: str
    """A fork repeats its source's rows, so the same key can occur in several transcripts."""
    at: float
    call: Call


@dataclass
class PastTurn:
    key: str
    at: float
    offset: int
    """The offset of the prompt's line in the transcript."""
    prompt: str
    uses: list[Use] = field(default_factory=list)
    """Includes the calls that sub-agents made."""
    loaded: frozenset[Call] = frozenset()
    """The tools that the main agent used before this turn, since the last compaction."""
    last_active_at: float = 0
    is_answered: bool = False
    shown: Mapping[Kind, frozenset[str]] = field(default_factory=dict)
    """The tools on offer when the agent last spoke. A kind is absent if the transcript does not list it."""


def last_exchanges(transcripts: Transcripts, transcript: Path, end: int) -> list[Exchange]:
    """The last few turns within the first `end` bytes, oldest first. A reply is the last thing that the agent said."""
    found: list[Exchange] = []
    reply = ""
    replied_at = 0.0
    for at, entry in _dialogue_backwards(transcripts, transcript, end):
        match entry:
            case Said(role="agent", text=text) if not reply:
                reply = head_and_tail(text, MESSAGE_CHARS)
                replied_at = at
            case Prompted(text=text) if text and not is_machine_text(text):
                prompt = head_and_tail(separate(text).in_full, MESSAGE_CHARS)
                found.insert(0, Exchange(prompt, reply, at, max(at, replied_at) or math.inf))
                reply = ""
                replied_at = 0
        if len(found) == EXCHANGES:
            break
    return found


def _dialogue_backwards(transcripts: Transcripts, transcript: Path, end: int) -> Iterator[tuple[float, Entry]]:
    for line in filter(transcripts.may_hold_dialogue, lines_backwards(transcript, end)):
        row = parse_object(line)
        for entry in reversed(list(transcripts.entries(row, transcript))):
            yield written_at(row), entry


class TurnReader:
    """Reads a past conversation's turns, holding one at a time."""

    def __init__(self, transcripts: Transcripts) -> None:
        self.damage: dict[Path, str] = {}
        self._transcripts = transcripts

    def turns(self, conversation: PastConversation) -> Iterator[PastTurn]:
        delegated = deque(sorted(self._uses_in(conversation.sub_agents), key=lambda use: use.at))
        shown: dict[Kind, frozenset[str]] = {}
        turn = PastTurn("", 0, 0, "")  # For calls before the first prompt.
        loaded: set[Call] = set()
        is_copy = False
        has_dialogue = False
        for offset, at, entry in self._entries(conversation.transcript):
            has_dialogue |= isinstance(entry, Prompted | Said)
            match entry:
                case TurnOrigin():
                    is_copy = entry.is_copy
                case Compacted():
                    loaded.clear()
                case Used(call=call) if is_copy:  # The use counts in the conversation that was copied.
                    loaded.add(call)
                case Prompted() | Said() | Interrupted() if is_copy:
                    pass
                case Prompted(key, text) if not is_machine_text(text):
                    while delegated and delegated[0].at < at:
                        turn.uses.append(delegated.popleft())
                    yield turn
                    turn = PastTurn(f"{key} {at}", at, offset, text, loaded=frozenset(loaded), last_active_at=at)
                case Used(key, call):
                    turn.uses.append(Use(f"{key} {at}", at or _changed_at(conversation.transcript), call))
                    loaded.add(call)
                case Shown(kind, added, removed):
                    shown[kind] = shown.get(kind, frozenset()).union(added).difference(removed)
                case Said(role="agent"):
                    turn.is_answered = True
                    turn.last_active_at = at
                    turn.shown = dict(shown)
                case Interrupted():
                    turn.is_answered = False
        if not has_dialogue and _has_messages(conversation.transcript):
            self.damage[conversation.transcript] = UNKNOWN_FORMAT
        turn.uses += delegated
        yield turn

    def prompt_at(self, transcript: Path, offset: int) -> str:
        """The prompt at an offset, or "" if the transcript is gone."""
        try:
            _, row = next(rows(transcript, offset), (0, {}))
        except OSError:
            return ""
        for entry in self._transcripts.entries(row, transcript):
            if isinstance(entry, Prompted):
                return entry.text
        return ""

    def _uses_in(self, transcripts: Iterable[Path]) -> Iterator[Use]:
        for transcript in transcripts:
            is_copy = False
            for _, at, entry in self._entries(transcript):
                if isinstance(entry, TurnOrigin):
                    is_copy = entry.is_copy
                elif isinstance(entry, Used) and not is_copy:
                    yield Use(f"{entry.key} {at}", at, entry.call)

    def _entries(self, transcript: Path) -> Iterator[tuple[int, float, Entry]]:
        try:
            for offset, row in rows(transcript):
                if not row:
                    self.damage[transcript] = "it has lines that are not JSON, which were passed over"
                at = written_at(row)
                for entry in self._transcripts.entries(row, transcript):
                    yield offset, at, entry
        except OSError as error:
            self.damage[transcript] = f"it cannot be read: {error.strerror}"


def _has_messages(transcript: Path) -> bool:
    return any(b'"assistant"' in line for line in lines_backwards(transcript))


def conversation_in(transcript: Path, folder_in: Callable[[Row], object]) -> tuple[PastConversation | None, Row]:
    """The conversation in a transcript, and the first row that names its folder.

    Without such a row, the conversation has no folder if the file is damaged, and is None if it holds only metadata.
    """
    is_damaged = False
    try:
        for _, row in rows(transcript):
            is_damaged |= _METADATA_KEYS.isdisjoint(row)
            if isinstance(folder := folder_in(row), str) and Path(folder).is_absolute():
                return PastConversation(transcript, Path(folder)), row
    except OSError:
        is_damaged = True
    if is_damaged:
        return PastConversation(transcript, None), {}
    return None, {}


def changed_since(files: Iterable[Path], since: float) -> list[Path]:
    """The files that have changed since then, the latest first."""
    times = {file: _changed_at(file) for file in files}
    return sorted((file for file in times if times[file] >= since), key=lambda file: -times[file])


def _changed_at(file: Path) -> float:
    """When a file was changed, or 0 if there is none. The host deletes old transcripts at any time."""
    try:
        return file.stat().st_mtime if file.is_file() else 0
    except OSError:
        return 0
