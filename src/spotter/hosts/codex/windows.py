"""Which conversation a `/clear` replaced. No hook says, and one process may serve many windows.

Codex's log ties each thread to its window's connection, but is written up to ten seconds late.
"""

import re
import sqlite3
import time
from collections.abc import Collection
from contextlib import closing, suppress

from spotter.judge.codex_exec import codex_home

# A cleared thread stays loaded for a minute.
SURELY_LOADED_SECONDS = 45

_CONNECTION = re.compile(r"app_server\.connection_id=(\d+)")
_LAST_REQUEST = """SELECT id, process_uuid, feedback_log_body FROM logs
    WHERE thread_id = ? AND feedback_log_body LIKE 'app_server.request{%' ORDER BY id DESC LIMIT 1"""


def predecessor(conversation: str, nearby: Collection[str], ruled_out: Collection[str]) -> str | None:
    requests = _last_requests([conversation, *nearby])
    if own := requests.pop(conversation, None):
        in_window = [(row, thread) for thread, (row, window) in requests.items() if window == own[1]]
        return max(in_window)[1] if in_window else ""
    loaded = {lock.stem for lock in (codex_home() / "thread-writer-locks").glob("[!.]*.lock")}
    others = loaded - {conversation, *ruled_out}
    if conversation not in loaded or not _is_young(conversation):
        return None
    if others.isdisjoint(nearby):
        return ""
    return others.pop() if len(others) == 1 else None


def _last_requests(threads: list[str]) -> dict[str, tuple[int, tuple[str, str]]]:
    """By thread: the log's row, and the window that it came from."""
    found = {}
    for path in sorted(codex_home().glob("logs_*.sqlite"), key=lambda path: (len(path.name), path.name))[-1:]:
        # Another format gives no answer, which the caller tells the user.
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", 0.2, uri=True)) as log,
        ):
            for thread in threads:
                row = log.execute(_LAST_REQUEST, (thread,)).fetchone()
                if row and row[1] and (connection := _CONNECTION.search(row[2])):
                    found[thread] = row[0], (row[1], connection[1])
    return found


def _is_young(thread: str) -> bool:
    """Its id is a version 7 UUID, which starts with the time."""
    start = re.match(r"([0-9a-f]{8})-([0-9a-f]{4})-7", thread)
    return start is not None and 0 <= time.time() - int(start[1] + start[2], 16) / 1000 < SURELY_LOADED_SECONDS
