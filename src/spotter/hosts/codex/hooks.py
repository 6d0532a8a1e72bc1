"""Hook input to events. `hooks/codex.json` names the input's fields."""

import re
from functools import partial
from typing import Any

from spotter import events
from spotter.catalog.disk import table
from spotter.events import Action, Call, Event, Payload
from spotter.hosts.base import path_field, text_field
from spotter.hosts.codex import transcript
from spotter.hosts.codex.calling import skills_mentioned
from spotter.hosts.skill_files import skills_read

_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)


def parse(payload: Payload) -> Event | None:
    text = partial(text_field, payload)
    folder = path_field(payload, "cwd")  # A tool's hook has only `workdir`, which the agent chooses.
    conversation = text("session_id")
    if not conversation or (folder and not folder.is_absolute()):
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
            return events.PromptSubmitted(prompt=text("prompt"), calls=skills_mentioned(text("prompt")), **common)
        case "PreToolUse" | "PostToolUse":
            arguments = table(payload.get("tool_input"))
            calls = _calls(text("tool_name"), arguments)
            actions = (_action(text("tool_name"), arguments),)
            awaited = text("tool_use_id") if text("tool_name") == "Bash" else ""
            read_results = partial(transcript.latest_results, common["transcript"], awaited)
            workdir = path_field(payload, "workdir")
            return events.ToolsCalled(
                calls=calls, actions=actions, shell_folder=workdir, read_results=read_results, **common
            )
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
    if name == "Bash" and (read := skills_read(text_field(arguments, "command"), text_field(arguments, "workdir"))):
        return read
    return (Call(None, name),)


def _action(name: str, arguments: dict[str, Any]) -> Action:
    command = text_field(arguments, "command")
    if name == "Bash":
        return Action(name, command=command)
    if name == "apply_patch":
        return Action(name, paths=tuple(path.strip() for path in _PATCHED_FILE.findall(command)))
    return Action(name)
