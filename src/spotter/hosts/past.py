"""Past conversations, turn by turn, in words that fit every host."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from spotter.events import Call
from spotter.hosts.entries import Interrupted
from spotter.hosts.jsonl import LINE_BYTES, parse_object, written_at
from spotter.hosts.prompts import is_machine_text
from spotter.model import Kind, project_root

Row = dict[str, Any]


@dataclass(frozen=True)
class PastConversation:
    transcript: Path
    folder: Path | None
    """Where it was started. None if the transcript is too damaged to say."""
    sub_agents: tuple[Path, ...] = ()
    """Their transcripts."""

    @property
    def key(self) -> str:
        """As its hooks gave it. Each host ends the file's name with that UUID."""
        return self.transcript.stem[-36:]

    def is_within(self, checkouts: Sequence[str]) -> bool:
        """Another repository further down is a project of its own, as under a home folder."""
        if self.folder is None or not any(map(self.folder.is_relative_to, checkouts)):
            return False
        return str(project_root(self.folder)) in checkouts


@dataclass(frozen=True)
class Prompted:
    key: str
    text: str


@dataclass(frozen=True)
class Used:
    key: str
    call: Call


@dataclass(frozen=True)
class Shown:
    """The host told the model of these tools, or of these servers by the prefix of their tools' ids."""

    kind: Kind
    added: Sequence[str]
    removed: Sequence[str] = ()


@dataclass(frozen=True)
class Answered:
    pass


PastEvent = Prompted | Used | Shown | Answered | Interrupted


@dataclass(frozen=True)
class Use:
    key: str
    """A fork repeats its source's rows, and with them these keys."""
    at: float
    call: Call


@dataclass
class PastTurn:
    key: str
    at: float
    offset: int
    """Of the prompt's line in the transcript."""
    prompt: str
    uses: list[Use] = field(default_factory=list)
    """Its sub-agents' too."""
    is_answered: bool = False
    shown: Mapping[Kind, frozenset[str]] = field(default_factory=dict)
    """When the agent last spoke. A kind is absent if the transcript does not list it."""


class TurnReader:
    """Holds one turn at a time, however long the transcript is."""

    def __init__(self, events_of: Callable[[Row], Iterable[PastEvent]]) -> None:
        self.damage: dict[Path, str] = {}
        self._events_of = events_of

    def turns(self, conversation: PastConversation) -> Iterator[PastTurn]:
        delegated = deque(sorted(self._uses_in(conversation.sub_agents), key=lambda use: use.at))
        shown: dict[Kind, frozenset[str]] = {}
        turn = PastTurn("", 0, 0, "")  # For calls before the first prompt.
        for offset, at, event in self._events(conversation.transcript):
            match event:
                case Prompted(key, text) if not is_machine_text(text):
                    while delegated and delegated[0].at < at:
                        turn.uses.append(delegated.popleft())
                    yield turn
                    turn = PastTurn(f"{key} {at}", at, offset, text)
                case Used(key, call):
                    turn.uses.append(Use(f"{key} {at}", at or _changed_at(conversation.transcript), call))
                case Shown(kind, added, removed):
                    shown[kind] = shown.get(kind, frozenset()).union(added).difference(removed)
                case Answered():
                    turn.is_answered, turn.shown = True, dict(shown)
                case Interrupted():
                    turn.is_answered = False
        turn.uses += delegated
        yield turn

    def prompt_at(self, transcript: Path, offset: int) -> str:
        """Empty if the transcript has gone."""
        try:
            _, row = next(rows(transcript, offset), (0, {}))
        except OSError:
            return ""
        return next((event.text for event in self._events_of(row) if isinstance(event, Prompted)), "")

    def _uses_in(self, transcripts: Iterable[Path]) -> Iterator[Use]:
        for transcript in transcripts:
            for _, at, event in self._events(transcript):
                if isinstance(event, Used):
                    yield Use(f"{event.key} {at}", at, event.call)

    def _events(self, transcript: Path) -> Iterator[tuple[int, float, PastEvent]]:
        try:
            for offset, row in rows(transcript):
                if not row:
                    self.damage[transcript] = "it has lines that are not JSON, which were passed over"
                for event in self._events_of(row):
                    yield offset, written_at(row), event
        except OSError as error:
            self.damage[transcript] = f"it cannot be read: {error.strerror}"


def rows(transcript: Path, start: int = 0) -> Iterator[tuple[int, Row]]:
    """Each row with its offset. A damaged line gives an empty one; a huge or unfinished line gives none."""
    with transcript.open("rb") as file:
        offset = file.seek(start)
        is_inside_huge_line = False
        while line := file.readline(LINE_BYTES):
            is_whole = line.endswith(b"\n")
            if not is_inside_huge_line and not line.isspace():
                row = parse_object(line)
                is_unfinished = not is_whole and line.startswith(b"{")
                if row or not is_unfinished:
                    yield offset, row
            is_inside_huge_line = not is_whole
            offset += len(line)


def conversation_in(transcript: Path, folder_in: Callable[[Row], object]) -> tuple[PastConversation | None, Row]:
    """With the row that names its folder. A sound transcript with no such row holds no conversation."""
    is_damaged = False
    try:
        for _, row in rows(transcript):
            is_damaged |= not row
            if isinstance(folder := folder_in(row), str) and Path(folder).is_absolute():
                return PastConversation(transcript, Path(folder)), row
    except OSError:
        is_damaged = True
    if is_damaged:
        return PastConversation(transcript, None), {}
    return None, {}


def changed_since(files: Iterable[Path], since: float) -> list[Path]:
    """The latest first."""
    times = {file: _changed_at(file) for file in files}
    return sorted((file for file in times if times[file] >= since), key=lambda file: -times[file])


def _changed_at(file: Path) -> float:
    """0 for what is not a file. The host deletes old transcripts at any time."""
    try:
        return file.stat().st_mtime if file.is_file() else 0
    except OSError:
        return 0
