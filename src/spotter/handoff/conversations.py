"""The archive's conversations, and which one continues which."""

import os
import time
from dataclasses import dataclass, fields

from anyio import to_thread

from spotter.events import Event
from spotter.hosts.base import Host
from spotter.store.database import Database, Value
from spotter.transcripts.base import LastSeen

OFFER_SECONDS = 3600
MAX_CANDIDATES = 50
JUST_CLEARED_SECONDS = 90


@dataclass(frozen=True)
class ArchivedConversation:
    id: int
    host: str
    key: str
    project: str
    relay: str
    window_id: str
    seen_at: float
    transcript: str | None
    """None if the conversation is not archived itself, and only continues one that is."""
    read_to: int
    read_last: bytes
    """The bytes before `read_to`, which show whether the file was rewritten."""
    was_prompted: bool
    predecessor: int | None
    forked_at: int | None
    """A fork continues only the predecessor's turns before this position."""
    awaits_briefing: bool
    briefed_after: int | None
    """The id of the last turn before the prompt that carried the briefing."""
    cleared_at: float
    offered_at: float | None
    is_withheld: bool
    sequence: int
    """Orders conversations by when they were last seen. `seen_at` cannot, because the clock may step back."""


_COLUMNS = ", ".join(field.name for field in fields(ArchivedConversation))


def touch(archive: Database, host: str, project: str, event: Event, is_archived: bool) -> ArchivedConversation:
    now: dict[str, Value] = {
        "project": project,
        "relay": os.environ.get("SPOTTER_RELAY_ID", ""),
        "seen_at": time.time(),
        "cleared_at": 0,
    }
    if event.transcript and is_archived:
        now["transcript"] = str(event.transcript)
    with archive.transaction():
        now["sequence"] = archive.query("SELECT coalesce(max(sequence), 0) + 1 FROM conversations")[0][0]
        known = find(archive, host, event.conversation)
        if known:
            archive.update("conversations", known.id, **now)
        number = known.id if known else archive.insert("conversations", host=host, key=event.conversation, **now)
        return _where(archive, "id = ?", number)[0]


def get(archive: Database, number: int | None) -> ArchivedConversation | None:
    return next(iter(_where(archive, "id = ?", number)), None)


def find(archive: Database, host: str, key: str) -> ArchivedConversation | None:
    return next(iter(_where(archive, "host = ? AND key = ?", host, key)), None)


def latest(archive: Database, host: str, project: str | None = None) -> list[ArchivedConversation]:
    return _where(archive, "host = ? AND project = coalesce(?, project) ORDER BY sequence DESC", host, project)


def lineage(archive: Database, number: int | None) -> list[ArchivedConversation]:
    """The conversation with this id, followed by its predecessor, that one's predecessor, and so on."""
    found: dict[int, ArchivedConversation] = {}
    while number not in found and (conversation := get(archive, number)):
        found[conversation.id] = conversation
        number = conversation.predecessor
    return list(found.values())


def shares_relay(archive: Database, own: ArchivedConversation) -> bool:
    condition = "relay = ? AND project = ? AND id != ? LIMIT 1"
    return bool(own.relay and _where(archive, condition, own.relay, own.project, own.id))


async def note_window(archive: Database, host: Host, key: str) -> None:
    if window := await to_thread.run_sync(host.transcripts.window, key):
        sql = "UPDATE conversations SET window_id = ? WHERE host = ? AND key = ? AND window_id != ?"
        archive.query(sql, window, host.name, key, window)


def link_cleared(archive: Database, host: Host, own: ArchivedConversation) -> None:
    """Link `own` to the conversation that a `/clear` replaced with it, if the host can tell yet which that was."""
    if (found := _replaced_by(archive, host, own)) is None:
        return
    with archive.transaction():
        link(archive, own, next((c.id for c in found if not c.is_withheld), None))
        for cleared in found:
            archive.update("conversations", cleared.id, cleared_at=time.time())
            if cleared.is_withheld:  # The user chose a fresh start, so `own` must not take another window's offer.
                archive.update("conversations", own.id, was_prompted=True)


def _replaced_by(archive: Database, host: Host, own: ArchivedConversation) -> list[ArchivedConversation] | None:
    """List the conversation that `own` replaced in its window, if any. Return None while the host cannot tell."""

    def came_later(other: ArchivedConversation) -> bool:
        return other.project == own.project and other.id > own.id and other.sequence > own.sequence

    others = [other for other in latest(archive, own.host) if other.id != own.id and not came_later(other)]
    nearby = [other for other in others if other.project == own.project][:MAX_CANDIDATES]
    if not nearby:
        return []
    for other in nearby:
        if own.relay and other.relay == own.relay:
            return [other]
    just_now = time.time() - JUST_CLEARED_SECONDS
    ruled_out = {other.key for other in others if other.project != own.project or other.cleared_at > just_now}
    key = host.transcripts.predecessor(own.key, _last_seen(nearby), ruled_out)
    if key is None:
        return None
    return [other for other in nearby if other.key == key]


def _last_seen(latest_first: list[ArchivedConversation]) -> dict[str, LastSeen]:
    """When each conversation was last seen. The times are adjusted to keep their order if the clock stepped back."""
    found = {}
    at = time.time()
    for conversation in latest_first:
        at = min(conversation.seen_at, at - 0.001)
        found[conversation.key] = LastSeen(at, conversation.window_id)
    return found


def has_offer(archive: Database, host: str, project: str) -> bool:
    since = time.time() - OFFER_SECONDS
    return bool(_where(archive, "host = ? AND project = ? AND offered_at > ?", host, project, since))


def take_offer(archive: Database, host: Host, own: ArchivedConversation, is_script: bool = False) -> bool:
    """Link `own` to a conversation that was handed over in this project. Return whether there was one.

    The offer from the same window is preferred, then the latest. A script takes only what a script offered, since
    another plugin's hook may run a script just before the user goes on.
    """
    condition = """host = ? AND project = ? AND id != ? AND offered_at > ? AND (is_offered_to_scripts OR NOT ?)
        ORDER BY sequence DESC"""
    offers = _where(archive, condition, own.host, own.project, own.id, time.time() - OFFER_SECONDS, is_script)
    if len(offers) > 1:
        in_own_window = _replaced_by(archive, host, own)
        if in_own_window is None:  # The host cannot tell yet, so each later hook tries again.
            archive.update("conversations", own.id, awaits_briefing=True)
            return True
        offers = [offer for offer in offers if offer in in_own_window] or offers
    if offers:
        link(archive, own, offers[0].id)
    return bool(offers)


def link(archive: Database, own: ArchivedConversation, predecessor: int | None) -> None:
    with archive.transaction():
        archive.update("conversations", own.id, predecessor=predecessor, forked_at=None)
        archive.update("conversations", own.id, awaits_briefing=predecessor is not None, briefed_after=None)
        archive.query("UPDATE conversations SET offered_at = NULL WHERE id = ?", predecessor)


def _where(archive: Database, condition: str, *values: Value) -> list[ArchivedConversation]:
    rows = archive.query(f"SELECT {_COLUMNS} FROM conversations WHERE {condition}", *values)
    return [ArchivedConversation(**row) for row in rows]
