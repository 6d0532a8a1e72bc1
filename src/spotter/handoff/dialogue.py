"""What was said in the archive's turns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from spotter.audit import prompts
from spotter.entries import Role
from spotter.handoff.conversations import Conversation
from spotter.store.database import Database


@dataclass(frozen=True)
class Turn:
    id: int
    messages: tuple[tuple[Role, str], ...]
    calls: int

    def said_by(self, role: Role) -> list[str]:
        return [text for speaker, text in self.messages if speaker == role]


def turn(archive: Database, number: int) -> Turn:
    rows = archive.query("SELECT role, text FROM messages WHERE turn = ? ORDER BY id", number)
    calls = archive.query("SELECT count(*) FROM calls WHERE turn = ?", number)[0][0]
    return Turn(number, tuple((role, text) for role, text in rows), calls)


def standing(archive: Database, lineage: Iterable[Conversation], oldest_first: bool = False) -> Iterator[Turn]:
    """Newest first, without turns that the user took back or that only worked Spotter's controls."""
    for conversation in lineage:
        rows = archive.query(
            "SELECT id FROM turns WHERE conversation = ? AND NOT is_undone ORDER BY id", conversation.id
        )
        for (number,) in rows if oldest_first else reversed(rows):
            found = turn(archive, number)
            if not all(map(prompts.is_own_command, found.said_by("user"))):
                yield found


def requests(archive: Database, conversation: Conversation, oldest_first: bool = False) -> Iterator[str]:
    """The user's messages that mean something by themselves."""
    for found in standing(archive, [conversation], oldest_first):
        said = found.said_by("user")
        yield from filter(is_request, said if oldest_first else reversed(said))


def opening(archive: Database, conversation: Conversation) -> str:
    return next(requests(archive, conversation, oldest_first=True), "")


def is_request(prompt: str) -> bool:
    return not (prompts.is_bare_follow_up(prompt) or prompts.is_own_command(prompt) or prompts.is_machine_text(prompt))
