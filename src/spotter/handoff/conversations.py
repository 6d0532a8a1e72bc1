"""The archive's conversations, and which one continues which."""

import os
import time
from dataclasses import dataclass

from spotter.events import Event
from spotter.hosts.base import Host, Sighting
from spotter.store.database import Database, Value

OFFER_SECONDS = 3600
CANDIDATES = 50
JUST_CLEARED_SECONDS = 90


@dataclass(frozen=True)
class Conversation:
    id: int
    host: str
    key: str
    project: str
    relay: str
    window_id: str
    seen_at: float
    transcript: str | None
    read_to: int
    read_last: bytes
    """The bytes before `read_to`, which show whether the file was rewritten."""
    dialogue_chars: int
    traffic_chars: int
    """Both count from the last compaction."""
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


def touch(archive: Database, host: str, project: str, event: Event) -> Conversation:
    now: dict[str, Value] = {
        "project": project,
        "relay": os.environ.get("SPOTTER_RELAY_ID", ""),
        "seen_at": time.time(),
    }
    if event.transcript:
        now["transcript"] = str(event.transcript)
    with archive.transaction():
        known = find(archive, host, event.conversation)
        if known:
            archive.update("conversations", known.id, **now)
        number = known.id if known else archive.insert("conversations", host=host, key=event.conversation, **now)
        return _where(archive, "id = ?", number)[0]


def get(archive: Database, number: int | None) -> Conversation | None:
    return next(iter(_where(archive, "id = ?", number)), None)


def find(archive: Database, host: str, key: str) -> Conversation | None:
    return next(iter(_where(archive, "host = ? AND key = ?", host, key)), None)


def latest(archive: Database, host: str, project: str | None = None) -> list[Conversation]:
    return _where(archive, "host = ? AND project = coalesce(?, project) ORDER BY seen_at DESC", host, project)


def lineage(archive: Database, number: int | None) -> list[Conversation]:
    """That conversation, then each one that it continues."""
    found: dict[int, Conversation] = {}
    while number not in found and (conversation := get(archive, number)):
        found[conversation.id], number = conversation, conversation.predecessor
    return list(found.values())


def shares_relay(archive: Database, own: Conversation) -> bool:
    return bool(own.relay and _where(archive, "relay = ? AND id != ? LIMIT 1", own.relay, own.id))


def note_window(archive: Database, host: Host, key: str) -> None:
    if window := host.window(key):
        sql = "UPDATE conversations SET window_id = ? WHERE host = ? AND key = ? AND window_id != ?"
        archive.query(sql, window, host.name, key, window)


def link_cleared(archive: Database, host: Host, own: Conversation) -> None:
    """Links `own` to what it replaced in its window, if the host can tell by now."""
    if (found := _cleared_for(archive, host, own)) is None:
        return
    with archive.transaction():
        link(archive, own, next((c.id for c in found if not c.is_withheld), None))
        for cleared in found:
            archive.update("conversations", cleared.id, cleared_at=time.time())
            if cleared.is_withheld:  # A fresh start takes no other window's offer either.
                archive.update("conversations", own.id, was_prompted=True)


def _cleared_for(archive: Database, host: Host, own: Conversation) -> list[Conversation] | None:
    """The conversation, if any, that `own` replaced in its window. None while the host cannot tell."""

    def came_later(other: Conversation) -> bool:
        return other.project == own.project and other.id > own.id and other.seen_at > own.seen_at

    others = [c for c in latest(archive, own.host) if c.id != own.id and not came_later(c)]
    nearby = {c.key: c for c in [c for c in others if c.project == own.project][:CANDIDATES]}
    if same_relay := next((c for c in others if own.relay and c.relay == own.relay), None):
        return [same_relay]
    gone = {c.key for c in others if c.cleared_at > max(c.seen_at, time.time() - JUST_CLEARED_SECONDS)}
    ruled_out = gone | {c.key for c in others if c.project != own.project}
    sightings = {key: Sighting(c.seen_at, c.window_id) for key, c in nearby.items()}
    key = host.predecessor(own.key, sightings, ruled_out) if nearby else ""
    return None if key is None else [nearby[key]] if key else []


def take_offer(archive: Database, own: Conversation) -> int | None:
    """The conversation that was last handed over in this project. Only one taker gets it."""
    sql = """SELECT id FROM conversations WHERE host = ? AND project = ? AND id != ? AND offered_at > ?
        ORDER BY offered_at DESC LIMIT 1"""
    with archive.transaction():
        for (offered,) in archive.query(sql, own.host, own.project, own.id, time.time() - OFFER_SECONDS):
            archive.update("conversations", offered, offered_at=None)
            return int(offered)
    return None


def link(archive: Database, own: Conversation, predecessor: int | None) -> None:
    with archive.transaction():
        archive.update("conversations", own.id, predecessor=predecessor, forked_at=None)
        archive.update("conversations", own.id, awaits_briefing=predecessor is not None, briefed_after=None)
        archive.query("UPDATE conversations SET offered_at = NULL WHERE id = ?", predecessor)


def _where(archive: Database, condition: str, *values: Value) -> list[Conversation]:
    return [Conversation(**row) for row in archive.query(f"SELECT * FROM conversations WHERE {condition}", *values)]
