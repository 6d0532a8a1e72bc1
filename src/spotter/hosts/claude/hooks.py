"""Hook input to events, and replies to hook output. `hooks/claude.json` names the input's fields."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from spotter import events
from spotter.catalog.disk import table, tables
from spotter.events import Call, Event, Reply

DEFAULT_AGENT = "general-purpose"


def startup_folder() -> Path | None:
    folder = os.environ.get("CLAUDE_PROJECT_DIR")
    return Path(folder) if folder else None


def parse(payload: Mapping[str, object]) -> Event | None:
    """Anything unknown is no event: other programs send their own shapes to Claude's hooks."""

    def text(key: str) -> str:
        value = payload.get(key)
        return value if isinstance(value, str) else ""

    # A hook's `cwd` follows the agent's `cd`; the tools on offer do not.
    folder = startup_folder() or Path(text("cwd"))
    if not text("session_id") or not folder.is_absolute():
        return None
    common: dict[str, Any] = {
        "conversation": text("session_id"),
        "folder": folder,
        "transcript": Path(text("transcript_path")) if text("transcript_path") else None,
        "agent": text("agent_id"),
        "turn_key": text("prompt_id"),
    }
    match text("event"):
        case "UserPromptSubmit":
            return events.PromptSubmitted(prompt=text("prompt"), **common)
        case "UserPromptExpansion":
            return events.CommandExpanded(prompt=text("prompt"), **common)
        case "PostToolBatch":
            reports = tuple(_objects(text("calls")))
            return events.ToolsCalled(calls=tuple(map(_call, reports)), reports=reports, **common)
        case "PostToolUseFailure" if text("is_interrupt") != "true":
            return events.ToolFailed(call_id=text("tool_use_id"), **common)
        case "PreToolUse":
            return events.AgentRequested(agent_type=text("agent_type") or DEFAULT_AGENT, task=text("prompt"), **common)
        case "SubagentStart" if text("agent_id"):
            return events.AgentStarted(agent_type=text("agent_type"), **common)
        case "Stop":
            # A shell left running, such as a development server, may never end.
            tasks = _objects(text("background_tasks"))
            running = any(t.get("type") in ("subagent", "workflow") and t.get("status") == "running" for t in tasks)
            return events.TurnEnded(reply=text("reply"), agents_running=running, **common)
        case "SessionStart":
            return events.ContextReset(is_cleared=text("source") == "clear", **common)
        case "SessionEnd":
            return events.ConversationLeft(**common)
    return None


def render(payload: Mapping[str, object], reply: Reply) -> str:
    output: dict[str, object] = {}
    if reply.context:
        output["hookSpecificOutput"] = {"hookEventName": payload["event"], "additionalContext": reply.context}
    if reply.notices:
        output["systemMessage"] = "\n".join(reply.notices)
    return json.dumps(output) if output else ""


def context_size(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


def _objects(encoded: str) -> list[dict[str, Any]]:
    """The host hands an array over as JSON text."""
    try:
        return tables(json.loads(encoded))
    except (ValueError, RecursionError):
        return []


def _call(call: dict[str, Any]) -> Call:
    name, arguments = str(call.get("tool_name")), table(call.get("tool_input"))
    if name == "Skill":
        return Call("skill", str(arguments.get("skill")).strip().removeprefix("/"))
    if name in ("Agent", "Task"):
        return Call("agent", str(arguments.get("subagent_type") or DEFAULT_AGENT))
    return Call("mcp" if name.startswith("mcp__") else None, name)
