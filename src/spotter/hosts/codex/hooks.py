"""Turns Codex's hook calls into events. `hooks/codex.json` names the fields of each call."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from spotter import events
from spotter.events import Action, Event, Payload, TurnEnded
from spotter.hosts.base import HostHooks
from spotter.hosts.codex import scope
from spotter.hosts.codex.launch import codex_home, is_headless
from spotter.hosts.codex.other_hooks import may_block_prompts
from spotter.settings import spotter_home
from spotter.support.json_values import path_field, table, text_field
from spotter.transcripts.codex import latest_results
from spotter.transcripts.codex_calls import calls_of, skills_mentioned


class CodexHooks(HostHooks):
    command_prefix = "$"

    is_headless = staticmethod(is_headless)
    may_block_prompts = staticmethod(may_block_prompts)

    def parse(self, payload: Payload) -> Event | None:
        text = partial(text_field, payload)
        folder = path_field(payload, "cwd")  # A tool's hook has only `workdir`, which the agent chooses.
        conversation = text("session_id")
        if not conversation or (folder and not folder.is_absolute()):
            return None
        # `${agent_id}` would fail the hook outside a sub-agent. The call's thread id identifies the agent instead.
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
            case "ToolRequested":
                return events.ToolRequested(**_call_fields(payload), **common)
            case "PreToolUse" | "PostToolUse":
                awaited = text("tool_use_id") if text("tool_name") == "Bash" else ""
                read_results = partial(latest_results, common["transcript"], awaited)
                return events.ToolsCalled(read_results=read_results, **_call_fields(payload), **common)
            case "SubagentStart" if common["agent"]:
                return events.AgentStarted(agent_type=text("agent_type"), **common)
            case "Stop" if not common["agent"]:
                return events.TurnEnded(reply=text("reply"), **common)
            case "SessionStart":
                return events.ContextReset(is_cleared=text("source") == "clear", **common)
        return None

    def context_output(self, event: Event, context: str) -> dict[str, object]:
        if isinstance(event, TurnEnded):  # Codex fails a hook for any key that its event does not allow.
            return {"decision": "block", "reason": context}
        return super().context_output(event, context)

    def typed_command(self, prompt: str, is_installed: Callable[[str], bool]) -> str:
        """No prompt is a command here: `$name` only adds a skill to a request, which may need other tools too."""
        return ""

    def is_enabled_in(self, folder: Path) -> bool:
        return scope.covers(spotter_home(), folder)

    def account_files(self) -> list[Path]:
        return [codex_home() / name for name in ("config.toml", "auth.json")]


def _call_fields(payload: Payload) -> dict[str, Any]:
    name = text_field(payload, "tool_name")
    arguments = table(payload.get("tool_input"))
    return {
        "calls": calls_of(name, arguments),
        "actions": (_action(name, arguments),),
        "shell_folder": path_field(payload, "workdir"),
    }


def _action(name: str, arguments: dict[str, Any]) -> Action:
    command = text_field(arguments, "command")
    if name == "Bash":
        return Action(name, command=command)
    if name == "apply_patch":
        return Action.of_patch(name, command)
    return Action.of_mcp_call(name, arguments) if name.startswith("mcp__") else Action(name)
