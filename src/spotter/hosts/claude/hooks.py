"""Hook input to events. `hooks/claude.json` names the input's fields."""

import json
import os
from functools import partial
from pathlib import Path
from typing import Any

from spotter import events
from spotter.catalog.disk import table, tables
from spotter.events import Call, Event, Payload, Visit
from spotter.hosts.base import path_field, text_field
from spotter.hosts.claude import results
from spotter.hosts.claude.calling import DEFAULT_AGENT, call_of
from spotter.hosts.claude.names import reported_tool


def startup_folder() -> Path | None:
    folder = os.environ.get("CLAUDE_PROJECT_DIR")
    return Path(folder) if folder else None


def parse(payload: Payload) -> Event | None:
    """Anything unknown is no event: other programs send their own shapes to Claude's hooks."""

    text = partial(text_field, payload)
    # A hook's `cwd` follows the agent's `cd`; the tools on offer do not.
    folder = startup_folder() or Path(text("cwd"))
    if not text("session_id") or not folder.is_absolute():
        return None
    common: dict[str, Any] = {
        "hook_name": text("event"),
        "conversation": text("session_id"),
        "folder": folder,
        "transcript": path_field(payload, "transcript_path"),
        "agent": text("agent_id"),
        "turn_key": text("prompt_id"),
    }
    match text("event"):
        case "UserPromptSubmit":
            return events.PromptSubmitted(prompt=text("prompt"), **common)
        case "UserPromptExpansion":
            return events.CommandExpanded(prompt=text("prompt"), **common)
        case "PostToolBatch":
            calls = _objects(text("calls"))
            read_results = partial(results.of_batch, calls)
            return events.ToolsCalled(calls=tuple(map(_call_in_batch, calls)), read_results=read_results, **common)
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


def parse_visit(payload: Payload) -> Visit:
    """`hooks/judge.ts` names the fields."""
    text = partial(text_field, payload)
    tools = None
    if "tools" in payload:
        listed = (reported_tool(text_field(t, "name"), text_field(t, "description")) for t in tables(payload["tools"]))
        tools = tuple(filter(None, listed))
    hook_key = f"{text('event')} {text('prompt_id')}"
    return Visit(hook_key, tools, text("event") == "Stop", text("id"), table(payload.get("result")))


def context_size(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


def _objects(encoded: str) -> list[dict[str, Any]]:
    """The host hands an array over as JSON text."""
    try:
        return tables(json.loads(encoded))
    except (ValueError, RecursionError):
        return []


def _call_in_batch(call: dict[str, Any]) -> Call:
    return call_of(str(call.get("tool_name")), table(call.get("tool_input")))
