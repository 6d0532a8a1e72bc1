"""What was said in the archive's turns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from spotter.handoff.conversations import ArchivedConversation
from spotter.hosts import prompts
from spotter.hosts.entries import Role
from spotter.hosts.wrappers import separate
from spotter.store.database import Database


@dataclass(frozen=True)
class Turn:
    id: int
    messages: tuple[tuple[Role, str], ...]
    calls: int
    is_interrupted: bool

    @property
    def is_unanswered(self) -> bool:
        return not (self.said_by("agent") or self.calls or self.is_interrupted)

    def said_by(self, role: Role) -> list[str]:
        return [text for speaker, text in self.messages if speaker == role]


def turn(archive: Database, number: int) -> Turn:
    rows = archive.query("SELECT role, text FROM messages WHERE turn = ? ORDER BY id", number)
    calls = archive.query("SELECT count(*) FROM calls WHERE turn = ?", number)[0][0]
    is_interrupted = bool(archive.query("SELECT 1 FROM turns WHERE id = ? AND is_interrupted", number))
    return Turn(number, tuple((role, text) for role, text in rows), calls, is_interrupted)


def _as_typed(found: Turn) -> Turn:
    """The archive keeps an editor's context, and a briefing has no room for it."""
    messages = ((role, separate(text).in_full if role == "user" else text) for role, text in found.messages)
    return replace(found, messages=tuple((role, text) for role, text in messages if text))


def standing(archive: Database, lineage: Sequence[ArchivedConversation], oldest_first: bool = False) -> Iterator[Turn]:
    """Newest first, without turns that the user took back or that only worked Spotter's controls."""
    sql = """SELECT id FROM turns WHERE conversation = ? AND NOT is_undone AND coalesce(position < ?, 1)
        ORDER BY id DESC"""
    ends = [None, *(conversation.forked_at for conversation in lineage)]
    numbers = [row[0] for c, end in zip(lineage, ends, strict=False) for row in archive.query(sql, c.id, end)]
    for number in reversed(numbers) if oldest_first else numbers:
        found = _as_typed(turn(archive, number))
        if found.messages and not prompts.own_command(found.messages[0][1]):
            yield found


def requests(archive: Database, lineage: Sequence[ArchivedConversation], oldest_first: bool = False) -> Iterator[str]:
    """The user's messages that mean something by themselves."""
    for found in standing(archive, lineage, oldest_first):
        said = found.said_by("user")
        yield from filter(prompts.is_request, said if oldest_first else reversed(said))


def opening(archive: Database, lineage: Sequence[ArchivedConversation]) -> str:
    return next(requests(archive, lineage, oldest_first=True), "")


def latest_turn(archive: Database, conversation: int) -> int:
    return archive.query("SELECT max(id) FROM turns WHERE conversation = ?", conversation)[0][0] or 0


def lost_its_briefing(archive: Database, own: ArchivedConversation, was_answered: bool) -> bool:
    """A host that lets the user replace a prompt drops what came with it. One with no answer is being replaced."""
    sql = "SELECT id, is_undone, follows FROM turns WHERE conversation = ? AND id > ? ORDER BY id LIMIT 1"
    for number, is_undone, follows in archive.query(sql, own.id, own.briefed_after):
        return bool(is_undone or (follows and not was_answered and turn(archive, number).is_unanswered))
    return False
