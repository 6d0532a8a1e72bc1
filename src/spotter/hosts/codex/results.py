"""How tool calls ended. Only the rollout says so, and a failed MCP call has no hook at all."""

import json
import re
import time
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from spotter.catalog.disk import strings, table
from spotter.events import CallResult, CallState
from spotter.hosts.jsonl import lines_backwards, parse_object, text_of

RECENT_CALLS = 6
# The rollout has its own writer, which is usually some milliseconds ahead of the hook.
PAUSES = (0.005, 0.02, 0.05)

_TURN_END = re.compile(rb'"(?:task_complete|turn_aborted)"')
_STATES: dict[str, CallState] = {"completed": "succeeded", "failed": "failed"}


def latest(rollout: Path | None, awaited: str) -> list[CallResult]:
    """The turn's last few, oldest first. `awaited` is the id of a call that should be among them."""
    if rollout is None or not rollout.is_file():
        return []
    recent = _recent(rollout)
    for pause in PAUSES:
        if not awaited or any(result.id == awaited for result in recent):
            break
        time.sleep(pause)
        recent = _recent(rollout)
    return recent


def read(item: dict[str, Any]) -> CallResult | None:
    key, state = str(item.get("id")), _STATES.get(str(item.get("status")), "unknown")
    match item.get("type"):
        case "CommandExecution":
            words = strings(item.get("command"))
            command = words[2] if len(words) == 3 and words[1] in ("-lc", "-c") else " ".join(words)
            return CallResult(key, "Bash", "shell", command, text_of(item.get("aggregated_output")), state)
        case "McpToolCall":
            tool = f"mcp__{item.get('server')}__{item.get('tool')}"
            result = table(item.get("result"))
            output = text_of(result.get("content")) or text_of(table(item.get("error")).get("message"))
            if not output and (structured := result.get("structuredContent")):
                output = json.dumps(structured, ensure_ascii=False)
            action = f"{tool} {json.dumps(item.get('arguments'), ensure_ascii=False)}"
            return CallResult(key, tool, "mcp", action, output, state)
        case "FileChange":
            action = json.dumps(item.get("changes"), ensure_ascii=False)
            output = text_of(item.get("stdout")) + text_of(item.get("stderr"))
            return CallResult(key, "apply_patch", "other", action, output, state)
    return None


def _recent(rollout: Path) -> list[CallResult]:
    # Back to the last turn's end, not this one's start: a slow command may have finished in between.
    lines = takewhile(lambda line: not _TURN_END.search(line[:200]), lines_backwards(rollout, rollout.stat().st_size))
    rows = (parse_object(line) for line in lines if b'"item_completed"' in line[:200])
    found = (read(table(table(row.get("payload")).get("item"))) for row in rows)
    return list(islice(filter(None, found), RECENT_CALLS))[::-1]
