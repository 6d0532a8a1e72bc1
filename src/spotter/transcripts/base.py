"""The part of a host that reads its transcripts."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from spotter.events import Call, Event
from spotter.model import Period, project_root
from spotter.transcripts.entries import Entry
from spotter.transcripts.jsonl import Row


@dataclass(frozen=True)
class PastConversation:
    transcript: Path
    folder: Path | None
    """The folder that the conversation belongs to, or None if the transcript cannot be read."""
    sub_agents: tuple[Path, ...] = ()
    """The transcripts of the conversation's sub-agents."""
    why_unread: str = "it is damaged, unreadable or of an unknown format, and was skipped"
    """The reason that the user is given when `folder` is None."""

    @property
    def key(self) -> str:
        """The conversation's id, as its hooks gave it. Each host ends the file's name with that UUID."""
        return self.transcript.stem[-36:]

    def is_within(self, checkouts: Sequence[str]) -> bool:
        """Whether the conversation took place in one of these checkouts. A nested repository is another project."""
        if self.folder is None or not any(map(self.folder.is_relative_to, checkouts)):
            return False
        return str(project_root(self.folder)) in checkouts


class LastSeen(NamedTuple):
    """When a conversation was last seen, and in which window."""

    at: float
    window: str


class Transcripts:
    """Finds and reads one host's transcripts. This base class finds none, and serves a host that has none to read."""

    def entries(self, row: Row, transcript: Path) -> Iterable[Entry]:
        """The entries in one row of a transcript. A row that is not understood has none."""
        return ()

    def may_hold_dialogue(self, line: bytes) -> bool:
        """Whether a line may hold a prompt or a reply. This quick test saves parsing the lines that cannot."""
        return True

    def past_conversations(self, since: float, checkouts: Sequence[str]) -> Iterable[PastConversation]:
        """The conversations since a time, latest first. If checkouts are given, others' may be left out."""
        return ()

    def folder_of(self, transcript: Path) -> Path | None:
        """The folder in which a conversation was started, for hooks that name no folder."""
        return None

    def has_waiting_command(self, transcript: Path, prompt: str, typed_during_turn: Sequence[str]) -> bool:
        """Whether a command that was typed before this prompt still waits for the turn's end."""
        return False

    def withdrawn_period(self, event: Event) -> Period | None:
        """The time span of the turns that the user took back. Called at a rewind and for each new transcript."""
        return None

    def agent_task(self, event: Event) -> str:
        """The task of the sub-agent that sent this event, once its transcript exists."""
        return ""

    def skills_attached(self, event: Event) -> tuple[Call, ...]:
        """The skills that came with this turn's prompt, though no hook showed them."""
        return ()

    def planned_in(self, prompt: str) -> str:
        """The id of the conversation whose plan this prompt starts on, if the host wrote it after clearing that one."""
        return ""

    def window(self, conversation: str) -> str:
        """An id for the window in which a conversation is open, if `predecessor` needs one and it is known by now."""
        return ""

    def predecessor(self, conversation: str, nearby: Mapping[str, LastSeen], ruled_out: Collection[str]) -> str | None:
        """The nearby conversation that was cleared to start this one: "" if none was, and None if not known yet.

        Only a host that starts a new relay at `/clear` needs this.
        """
        return ""
