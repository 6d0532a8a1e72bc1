"""How tool calls ended. A batch has their results but no flag for failure, which a hook of its own announces."""

import json
import re
from typing import Any

from spotter.catalog.disk import table
from spotter.events import Outcome, OutcomeState, ToolsCalled
from spotter.hosts.jsonl import text_of

_READS = ("Read", "Grep", "Glob")
_EXIT_CODE = re.compile(r"Exit code \d+\n?")
_SCHEMA_ADVICE = "\n\nThis tool's input schema was not in your prompt"
_DID_NOT_FINISH = re.compile(
    r"<tool_use_error>|Command running in background|The user doesn't want|\[Request interrupted"
    r"|.*\b(?:[Pp]ermissions?|approval|denied|blocked|moved to the background|hook error)\b"
)


def read(call: dict[str, Any]) -> Outcome:
    tool, arguments = str(call.get("tool_name")), table(call.get("tool_input"))
    output = text_of(call.get("tool_response")).partition(_SCHEMA_ADVICE)[0]
    is_shell = tool in ("Bash", "PowerShell")
    state: OutcomeState = "unknown" if _DID_NOT_FINISH.match(output[:300]) else "succeeded"
    if is_shell and (status := _EXIT_CODE.match(output)):
        state, output = "failed", output[status.end() :]
    return Outcome(
        id=str(call.get("tool_use_id") or ""),
        tool=tool,
        kind="shell" if is_shell else "mcp" if tool.startswith("mcp__") else "read" if tool in _READS else "other",
        action=str(arguments.get("command")) if is_shell else f"{tool} {json.dumps(arguments, ensure_ascii=False)}",
        output=output,
        state=state,
    )


def outcomes(event: ToolsCalled) -> list[Outcome]:
    return [read(call) for call in event.reports]
