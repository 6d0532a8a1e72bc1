"""Which conversations are live, and which hooks have really fired."""

import json
import os
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from spotter.events import Event
from spotter.store.database import Database

NOTE_EVERY_SECONDS = 60


@dataclass(frozen=True)
class LiveConversation:
    host: str
    project: str
    conversation: str


class Presence:
    """Marks a worker as alive, by a lock that it holds. Unlike a process id, a lock cannot go stale."""

    def __init__(self) -> None:
        self._lock: FileLock | None = None
        self._announced: LiveConversation | None = None
        self._noted_at: dict[tuple[str, str], float] = {}

    def note(self, db: Database, host: str, project: str, event: Event) -> None:
        key = (project, type(event).__name__)
        now = time.time()
        if now - self._noted_at.get(key, 0) > NOTE_EVERY_SECONDS:
            self._noted_at[key] = now
            db.replace("hooks_seen", host=host, project=project, hook=key[1], seen_at=now)
        if (live := LiveConversation(host, project, event.conversation)) != self._announced:
            self._announced = live
            marker = db.home / "live" / f"{os.getpid()}-{id(self)}.json"
            if self._lock is None:
                live_conversations(db.home)  # Clears away the markers of workers that have ended.
                self._lock = FileLock(marker.with_suffix(".lock"), thread_local=False)
                self._lock.acquire()
            marker.write_text(json.dumps(asdict(live)), encoding="utf-8")


def live_conversations(home: Path) -> list[LiveConversation]:
    found = []
    for marker in sorted(home.glob("live/*.json")):
        with suppress(OSError, ValueError, TypeError):  # Another process may be writing or clearing it.
            try:
                with FileLock(marker.with_suffix(".lock"), timeout=0):
                    marker.unlink()
                marker.with_suffix(".lock").unlink(missing_ok=True)
            except Timeout:
                found.append(LiveConversation(**json.loads(marker.read_bytes())))
    return list(dict.fromkeys(found))  # Two windows may have one conversation open.


def hooks_seen(db: Database, host: str, project: str) -> dict[str, float]:
    rows = db.query("SELECT hook, seen_at FROM hooks_seen WHERE host = ? AND project = ?", host, project)
    return {row[0]: row[1] for row in rows}


def hosts_seen(db: Database) -> list[str]:
    return [row[0] for row in db.query("SELECT DISTINCT host FROM hooks_seen")]
