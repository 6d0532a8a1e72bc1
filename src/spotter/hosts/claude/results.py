"""How tool calls ended. A batch has their results but no flag for failure, which a hook of its own announces."""

import json
import re
from typing import Any

from spotter.catalog.disk import table
from spotter.events import CallKind, CallResult, CallState
from spotter.hosts.jsonl import text_of

_SHELLS = ("Bash", "PowerShell")
_READS = ("Read", "Grep", "Glob")
_EXIT_CODE = re.compile(r"Exit code \d+\n?")
_SCHEMA_ADVICE = "\n\nThis tool's input schema was not in your prompt"
_DID_NOT_FINISH = re.compile(
    r"<tool_use_error>|Command running in background|The user doesn't want|\[Request interrupted"
    r"|.*\b(?:[Pp]ermissions?|approval|denied|blocked|moved to the background|hook error)\b"
)


def of_batch(calls: list[dict[str, Any]]) -> list[CallResult]:
    return [read(call) for call in calls]


def read(call: dict[str, Any]) -> CallResult:
    tool, arguments = str(call.get("tool_name")), table(call.get("tool_input"))
    output = text_of(call.get("tool_response")).partition(_SCHEMA_ADVICE)[0]
    is_shell = tool in _SHELLS
    state: CallState = "unknown" if _DID_NOT_FINISH.match(output[:300]) else "succeeded"
    if is_shell and (status := _EXIT_CODE.match(output)):
        state, output = "failed", output[status.end() :]
    return CallResult(
        id=str(call.get("tool_use_id") or ""),
        tool=tool,
        kind=_kind(tool),
        action=str(arguments.get("command")) if is_shell else f"{tool} {json.dumps(arguments, ensure_ascii=False)}",
        output=output,
        state=state,
    )


def _kind(tool: str) -> CallKind:
    if tool in _SHELLS:
        return "shell"
    if tool.startswith("mcp__"):
        return "mcp"
    return "read" if tool in _READS else "other"
