"""Which conversation a `/clear` replaced. No hook says, and one process may serve many windows.

Codex's log ties a thread to its window's connection. But it is written up to ten seconds late, and keeps only a
thread's last thousand rows, so the archive remembers what it said.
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
class _Trace:
    process: str
    window: str = ""
    opened_at: float = 0


def window(home: Path, conversation: str) -> str:
    trace = _traces(home, [conversation]).get(conversation)
    return trace.window if trace else ""


def predecessor(
    home: Path, conversation: str, nearby: Mapping[str, LastSeen], ruled_out: Collection[str]
) -> str | None:
    traces = _traces(home, [conversation, *nearby])
    own = traces.get(conversation)
    if own and own.window:
        placed = [_placed(key, traces.get(key), seen) for key, seen in nearby.items()]
        for _, thread, place in sorted(placed, reverse=True):
            if place == own.window:
                return thread
            if place == own.process:  # It may have been in any of that process's windows.
                break
        else:
            return ""
    return _only_other_loaded(home, conversation, nearby, ruled_out)


def _placed(thread: str, trace: _Trace | None, seen: LastSeen) -> tuple[float, str, str]:
    """When it was last in use, and its window or at least its process."""
    if trace is None:
        return seen.at, thread, seen.window
    remembered = seen.window if seen.window.startswith(f"{trace.process}/") else trace.process
    is_from_the_future = trace.opened_at > time.time()  # The clock has stepped back.
    at = seen.at if is_from_the_future else max(seen.at, trace.opened_at)
    return at, thread, trace.window or remembered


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


def _traces(home: Path, threads: list[str]) -> dict[str, _Trace]:
    found = {}
    for path in sorted(home.glob("logs_*.sqlite"), key=lambda path: (len(path.name), path.name))[-1:]:
        address = f"{path.absolute().as_uri()}?mode=ro"
        # Another format gives no answer, which the caller tells the user.
        with suppress(sqlite3.Error), closing(sqlite3.connect(address, timeout=0.2, uri=True)) as log:
            for thread in threads:
                if trace := _trace(log, thread):
                    found[thread] = trace
    return found


def _trace(log: sqlite3.Connection, thread: str) -> _Trace | None:
    (process,) = log.execute(_LAST_ROW, (thread,)).fetchone() or (None,)
    if not process:
        return None
    at, request = log.execute(_LAST_REQUEST, (thread, process)).fetchone() or (0, "")
    if 'rpc.transport="in-process"' in request:  # The process is the window.
        return _Trace(process, process, at)
    connection = _CONNECTION.search(request)
    return _Trace(process, f"{process}/{connection[1]}", at) if connection else _Trace(process)


def _is_young(thread: str) -> bool:
    return 0 <= time.time() - created_at(thread) < SURELY_LOADED_SECONDS


def created_at(codex_id: str) -> float:
    """When a thread or a turn began, or 0. Its id is a version 7 UUID, which starts with the time."""
    start = re.match(r"([0-9a-f]{8})-([0-9a-f]{4})-7", codex_id)
    return int(start[1] + start[2], 16) / 1000 if start else 0
