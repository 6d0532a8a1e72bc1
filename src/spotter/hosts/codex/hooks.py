"""Hook input to events. `hooks/codex.json` names the input's fields."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from spotter import events
from spotter.catalog.disk import table
from spotter.events import Call, Event, Payload
from spotter.hosts.base import path_field, text_field
from spotter.hosts.codex import results, scope
from spotter.settings import spotter_home

_MENTION = re.compile(r"(?<!\w)\$([\w:-]{1,100})")
_SKILL_FILE = re.compile(r"(?<![^\s/'\"])[^\s/'\"]{1,100}/SKILL\.md")


def parse(payload: Payload) -> Event | None:
    text = partial(text_field, payload)
    folder, conversation = Path(text("cwd")), text("session_id")
    if not conversation or not folder.is_absolute() or not scope.covers(spotter_home(), folder):
        return None
    # `${agent_id}` would fail the hook outside a sub-agent. The call's own thread tells instead.
    thread = str(table(payload.get("meta")).get("threadId") or conversation)
    common: dict[str, Any] = {
        "hook_name": text("event"),
        "conversation": conversation,
        "folder": folder,
        "transcript": path_field(payload, "transcript_path"),
        "agent": "" if thread == conversation else thread,
        "turn_key": text("turn_id"),
    }
    match text("event"):
        case "UserPromptSubmit" if common["agent"]:
            return events.AgentStarted(agent_type="", task=text("prompt"), **common)
        case "UserPromptSubmit":
            mentioned = tuple(Call("skill", name) for name in _MENTION.findall(text("prompt"))[:50])
            return events.PromptSubmitted(prompt=text("prompt"), calls=mentioned, **common)
        case "PreToolUse" | "PostToolUse":
            calls = _calls(text("tool_name"), table(payload.get("tool_input")))
            awaited = text("tool_use_id") if text("tool_name") == "Bash" else ""
            read_results = partial(results.latest, common["transcript"], awaited)
            return events.ToolsCalled(calls=calls, read_results=read_results, **common)
        case "SubagentStart" if common["agent"]:
            return events.AgentStarted(agent_type=text("agent_type"), **common)
        case "Stop" if not common["agent"]:
            return events.TurnEnded(reply=text("reply"), **common)
        case "SessionStart":
            return events.ContextReset(is_cleared=text("source") == "clear", **common)
    return None


def _calls(name: str, arguments: dict[str, Any]) -> tuple[Call, ...]:
    if name.startswith("mcp__"):
        return (Call("mcp", name),)
    if name.endswith("spawn_agent"):
        return (Call("agent", str(arguments.get("agent_type"))),)
    # A skill has no tool of its own: the model reads its file.
    read = _SKILL_FILE.findall(str(arguments.get("command"))[:20_000]) if name == "Bash" else []
    return tuple(Call("skill", path) for path in read) or (Call(None, name),)
