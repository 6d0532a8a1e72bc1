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
CANDIDATES = 50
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
    """None for one that is not archived itself, and only continues one that is."""
    read_to: int
    read_last: bytes
    """The bytes before `read_to`, which show whether the file was rewritten."""
    was_prompted: bool
    predecessor: int | None
    forked_at: int | None
    """A fork continues only the predecessor's turns before this position."""
    awaits_briefing: bool
    briefed_after: int | None
    """The briefing went with the prompt of the first turn after this one."""
    cleared_at: float
    offered_at: float | None
    is_withheld: bool
    sequence: int
    """Higher for one that was seen later. The clock may step back, so `seen_at` cannot tell."""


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
    """That conversation, then each one that it continues."""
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
    """Links `own` to what it replaced in its window, if the host can tell by now."""
    if (found := _cleared_for(archive, host, own)) is None:
        return
    with archive.transaction():
        link(archive, own, next((c.id for c in found if not c.is_withheld), None))
        for cleared in found:
            archive.update("conversations", cleared.id, cleared_at=time.time())
            if cleared.is_withheld:  # A fresh start takes no other window's offer either.
                archive.update("conversations", own.id, was_prompted=True)


def _cleared_for(archive: Database, host: Host, own: ArchivedConversation) -> list[ArchivedConversation] | None:
    """The conversation, if any, that `own` replaced in its window. None while the host cannot tell."""

    def came_later(other: ArchivedConversation) -> bool:
        return other.project == own.project and other.id > own.id and other.sequence > own.sequence

    others = [other for other in latest(archive, own.host) if other.id != own.id and not came_later(other)]
    nearby = [other for other in others if other.project == own.project][:CANDIDATES]
    if not nearby:
        return []
    for other in nearby:
        if own.relay and other.relay == own.relay:
            return [other]
    ruled_out = {other.key for other in others if other.project != own.project or _was_just_cleared(other)}
    key = host.transcripts.predecessor(own.key, _last_seen(nearby), ruled_out)
    if key is None:
        return None
    return [other for other in nearby if other.key == key]


def _was_just_cleared(conversation: ArchivedConversation) -> bool:
    return conversation.cleared_at > time.time() - JUST_CLEARED_SECONDS


def _last_seen(latest_first: list[ArchivedConversation]) -> dict[str, LastSeen]:
    """When each conversation was last seen, in their true order, whatever the clock did."""
    found = {}
    at = time.time()
    for conversation in latest_first:
        at = min(conversation.seen_at, at - 0.001)
        found[conversation.key] = LastSeen(at, conversation.window_id)
    return found


def has_offer(archive: Database, host: str, project: str) -> bool:
    return bool(
        _where(archive, "host = ? AND project = ? AND offered_at > ?", host, project, time.time() - OFFER_SECONDS)
    )


def take_offer(archive: Database, host: Host, own: ArchivedConversation, is_script: bool = False) -> bool:
    """Link `own` to a conversation that was handed over in this project. Return whether there was one.

    It takes that of its own window, or else the latest. A script takes only what a script offered, since some other
    hook may run one just before the user goes on.
    """
    condition = """host = ? AND project = ? AND id != ? AND offered_at > ? AND (is_offered_to_scripts OR NOT ?)
        ORDER BY sequence DESC"""
    offers = _where(archive, condition, own.host, own.project, own.id, time.time() - OFFER_SECONDS, is_script)
    if len(offers) > 1:
        in_own_window = _cleared_for(archive, host, own)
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


def mark_briefed(archive: Database, own: ArchivedConversation, briefed_after: int | None) -> None:
    archive.update("conversations", own.id, awaits_briefing=False, briefed_after=briefed_after)


def _where(archive: Database, condition: str, *values: Value) -> list[ArchivedConversation]:
    return [
        ArchivedConversation(**row)
        for row in archive.query(f"SELECT {_COLUMNS} FROM conversations WHERE {condition}", *values)
    ]
