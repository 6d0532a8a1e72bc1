"""Works out which conversation a `/clear` replaced. No hook says, and one Codex process may serve many windows.

Codex's log ties a thread to its window's connection. But the log is written up to ten seconds late, and keeps only a
thread's last thousand rows, so Spotter's archive remembers each conversation's window.
"""

import re
import sqlite3
import time
from collections.abc import Collection, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from spotter.transcripts.base import LastSeen

# A cleared thread stays loaded for a minute.
SURELY_LOADED_SECONDS = 45

_CONNECTION = re.compile(r"app_server\.connection_id=(\d+)")
_LAST_ROW = "SELECT process_uuid FROM logs WHERE thread_id = ? ORDER BY id DESC LIMIT 1"
_LAST_REQUEST = """SELECT ts, feedback_log_body FROM logs WHERE thread_id = ? AND process_uuid = ?
    AND feedback_log_body LIKE 'app_server.request{%' ORDER BY id DESC LIMIT 1"""


@dataclass(frozen=True)
class _Location:
    """The process and the window in which Codex's log last shows a thread."""

    process: str
    window: str = ""
    opened_at: float = 0


def window(home: Path, conversation: str) -> str:
    location = _locations(home, [conversation]).get(conversation)
    return location.window if location else ""


def predecessor(
    home: Path, conversation: str, nearby: Mapping[str, LastSeen], ruled_out: Collection[str]
) -> str | None:
    locations = _locations(home, [conversation, *nearby])
    own = locations.get(conversation)
    if own and own.window:
        last_uses = [_last_use(key, locations.get(key), seen) for key, seen in nearby.items()]
        for _, thread, place in sorted(last_uses, reverse=True):
            if place == own.window:
                return thread
            if place == own.process:  # The thread may have been in any of that process's windows.
                break
        else:
            return ""
    return _only_other_loaded(home, conversation, nearby, ruled_out)


def _last_use(thread: str, location: _Location | None, seen: LastSeen) -> tuple[float, str, str]:
    """When a thread was last in use, its id, and its window, or its process if the window is unknown."""
    if location is None:
        return seen.at, thread, seen.window
    remembered = seen.window if seen.window.startswith(f"{location.process}/") else location.process
    is_from_the_future = location.opened_at > time.time()  # The clock has stepped back.
    at = seen.at if is_from_the_future else max(seen.at, location.opened_at)
    return at, thread, location.window or remembered


def _only_other_loaded(
    home: Path, conversation: str, nearby: Collection[str], ruled_out: Collection[str]
) -> str | None:
    loaded = {lock.stem for lock in (home / "thread-writer-locks").glob("[!.]*.lock")}
    others = loaded - {conversation, *ruled_out}
    if conversation not in loaded or not _is_young(conversation):
        return None
    if others.isdisjoint(nearby):
        return ""
    return others.pop() if len(others) == 1 else None


def _locations(home: Path, threads: list[str]) -> dict[str, _Location]:
    found = {}
    for path in sorted(home.glob("logs_*.sqlite"), key=lambda path: (len(path.name), path.name))[-1:]:
        address = f"{path.absolute().as_uri()}?mode=ro"
        # A log in another format gives no answer, and the caller tells the user so.
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, timeout=0.2, uri=True)) as log:
            for thread in threads:
                if location := _location(log, thread):
                    found[thread] = location
    return found


def _location(log: sqlite3.Connection, thread: str) -> _Location | None:
    (process,) = log.execute(_LAST_ROW, (thread,)).fetchone() or (None,)
    if not process:
        return None
    at, request = log.execute(_LAST_REQUEST, (thread, process)).fetchone() or (0, "")
    if 'rpc.transport="in-process"' in request:  # This process serves only one window.
        return _Location(process, process, at)
    connection = _CONNECTION.search(request)
    return _Location(process, f"{process}/{connection[1]}", at) if connection else _Location(process)


def _is_young(thread: str) -> bool:
    return 0 <= time.time() - created_at(thread) < SURELY_LOADED_SECONDS


def created_at(codex_id: str) -> float:
    """When the thread or turn with this id began, or 0. The id is a version 7 UUID, which starts with the time."""
    start = re.match(r"([0-9a-f]{8})-([0-9a-f]{4})-7", codex_id)
    return int(start[1] + start[2], 16) / 1000 if start else 0
