"""What the rollout says of changed files, commands and background jobs."""

import re
from collections.abc import Iterator
from typing import Any

from spotter.catalog.disk import table
from spotter.events import CallResult
from spotter.hosts.entries import Attempted, Detached, Entry, Finished

_ENDED_BY_CODEX = -1
_COMMAND = re.compile(r"""\bcmd["']?\s*:\s*(["'`])((?:\\.|(?!\1)[^\\]){1,1000})""")
_STILL_RUNNING = re.compile(
    r'(?:"wall_time_seconds":[\d.]+,"session_id":|^Process running with session ID )(\d+)', re.M
)


def of_item(key: str, item: dict[str, Any], result: CallResult) -> Iterator[Entry]:
    """An item is written only once it has ended."""
    if item.get("type") == "FileChange" and result.state == "succeeded":
        for path in table(item.get("changes")):
            yield from (Attempted(f"{key} {path}", "file", path), Finished(f"{key} {path}", "succeeded"))
    elif result.kind == "shell":
        yield Finished(str(item.get("process_id")), "stopped")
        yield Attempted(key, "command", result.action)
        if result.state == "unknown" or item.get("exit_code") == _ENDED_BY_CODEX:
            yield Finished(key, "stopped")
        else:
            yield Finished(key, result.state)


def of_call(key: str, given: str) -> Iterator[Entry]:
    """Until its item is written, a job's command is known only from the call or script that started it."""
    if commands := _COMMAND.findall(given):
        yield Attempted(key, "command", "; ".join(command for _, command in commands))


def of_output(key: str, output: str) -> Iterator[Entry]:
    if running := _STILL_RUNNING.search(output):
        yield Detached(key, running[1])
