"""What the transcript says of changed files, commands and background jobs."""

import re
from collections.abc import Iterator
from typing import Any

from spotter.catalog.disk import table
from spotter.hosts.entries import Attempted, Detached, Entry, Finished
from spotter.hosts.jsonl import text_of

_NOTIFICATION = re.compile(r"<task-notification>\s*<task-id>([\w-]+)</task-id>.{0,2000}?<status>(\w+)</status>", re.S)


def of_call(call: dict[str, Any]) -> Iterator[Entry]:
    key, arguments = str(call.get("id")), table(call.get("input"))
    match call.get("name"):
        case "Write" | "Edit" | "MultiEdit" | "NotebookEdit":
            yield Attempted(key, "file", str(arguments.get("file_path") or arguments.get("notebook_path")))
        case "Bash" | "PowerShell" | "Monitor":
            yield Attempted(key, "command", str(arguments.get("command")))
        case "Agent" | "Task":
            yield Attempted(key, "agent", str(arguments.get("description")))


def of_result(result: dict[str, Any], details: dict[str, Any]) -> Iterator[Entry]:
    key = str(result.get("tool_use_id"))
    if result.get("is_error"):  # With no exit code, the call was refused or cut short.
        has_exited = text_of(result.get("content")).startswith("Exit code")
        yield Finished(key, "failed" if has_exited else "stopped")
    elif details.get("isAsync"):
        yield Detached(key, str(details.get("agentId")))
    elif job := details.get("backgroundTaskId") or details.get("taskId"):
        yield Detached(key, str(job))
    elif details.get("task_type") and (job := details.get("task_id")):  # Of the tool that stops one.
        yield Finished(str(job), "stopped")
    else:
        yield Finished(key, "succeeded")


def of_notification(text: str) -> Iterator[Entry]:
    for job, status in _NOTIFICATION.findall(text):
        if status == "completed":
            yield Finished(job, "succeeded")
        else:
            yield Finished(job, "failed" if status == "failed" else "stopped")
