"""Turns Claude Code's hook calls into events. `hooks/claude.json` names the fields of each call."""

import json
import os
import re
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from spotter import events
from spotter.events import Action, Call, CallKind, CallResult, CallState, Event, ModuleCall, Payload
from spotter.hosts.base import HostHooks
from spotter.hosts.claude.config import config_dir
from spotter.hosts.claude.launch import current_launch, is_one_shot, startup_folder
from spotter.hosts.claude.plugins import own_switches
from spotter.hosts.claude.tool_ids import reported_tool
from spotter.model import PlanLimit, Stage
from spotter.support.json_values import parse_object, path_field, table, tables, text_field
from spotter.transcripts.claude_calls import DEFAULT_AGENT, calls_of
from spotter.transcripts.jsonl import text_of

# The host's commands that become a prompt, then the short forms of Spotter's commands.
# A command that a later version adds is recognised once the transcript lists it.
BUILT_IN_COMMANDS = (
    *("batch", "claude-api", "code-review", "dataviz", "debug", "deep-research", "doctor", "fewer-permission-prompts"),
    *("goal", "init", "insights", "loop", "plan", "plugin-authoring", "review", "run", "run-skill-generator"),
    *("security-review", "simplify", "statusline", "team-onboarding", "update-config", "verify", "workflow-authoring"),
    *("handoff", "history", "mute", "notes", "pause", "report", "why", "wrong"),
)
_SHELLS = ("Bash", "PowerShell")
_READS = ("Read", "Grep", "Glob")
_SINGLE_FILE_TOOLS = ("Read", "Edit", "MultiEdit", "Write", "NotebookEdit")
_SUBJECT_ARGUMENTS = {
    "Grep": "pattern",
    "Glob": "pattern",
    "WebFetch": "url",
    "WebSearch": "query",
    "Skill": "skill",
    "Agent": "subagent_type",
}
_JOINED_PROMPT = re.compile(r"<system-reminder>\nThe user sent a new message[^\n]*\n(.*)\n\nThis is how ", re.DOTALL)
_EXIT_CODE = re.compile(r"Exit code \d+\n?")
_SCHEMA_ADVICE = "\n\nThis tool's input schema was not in your prompt"
_DID_NOT_FINISH = re.compile(
    r"<tool_use_error>|Command running in background|The user doesn't want|\[Request interrupted"
    r"|.*\b(?:[Pp]ermissions?|approval|denied|blocked|moved to the background|hook error)\b"
)


class ClaudeHooks(HostHooks):
    built_in_commands = BUILT_IN_COMMANDS
    has_module = True
    marks_pastes = True

    startup_folder = staticmethod(startup_folder)
    is_one_shot = staticmethod(is_one_shot)
    plugin_switches = staticmethod(own_switches)

    def parse(self, payload: Payload) -> Event | None:
        """Input of an unknown shape gives None and no error, since other programs send their own to these hooks."""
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
                calls = _parse_objects(text("calls"))
                return events.ToolsCalled(
                    calls=tuple(used for call in calls for used in _used_by(call)),
                    actions=tuple(map(_action_of, calls)),
                    shell_folder=path_field(payload, "cwd"),
                    read_results=lambda: [_result_of(call) for call in calls],
                    **common,
                )
            case "ToolRequested":
                call = {"tool_name": text("tool_name"), "tool_input": parse_object(text("tool_input"))}
                return events.ToolRequested(
                    calls=_used_by(call), actions=(_action_of(call),), shell_folder=path_field(payload, "cwd"), **common
                )
            case "PostToolUseFailure" if text("is_interrupt") != "true":
                return events.ToolFailed(call_id=text("tool_use_id"), **common)
            case "PreToolUse":
                return events.AgentRequested(
                    agent_type=text("agent_type") or DEFAULT_AGENT, task=text("prompt"), **common
                )
            case "SubagentStart" if text("agent_id"):
                return events.AgentStarted(agent_type=text("agent_type"), **common)
            case "Stop":
                # A background shell does not count, since one such as a development server may never end.
                tasks = _parse_objects(text("background_tasks"))
                running = any(t.get("type") in ("subagent", "workflow") and t.get("status") == "running" for t in tasks)
                return events.TurnEnded(reply=text("reply"), agents_running=running, **common)
            case "SessionStart":
                return events.ContextReset(is_cleared=text("source") == "clear", **common)
            case "SessionEnd":
                return events.ConversationLeft(**common)
        return _from_module(payload, common)

    def parse_module_call(self, payload: Payload) -> ModuleCall:
        """Parse a call from `hooks/module.ts`."""
        text = partial(text_field, payload)
        tools = None
        if "tools" in payload:
            listed = (
                reported_tool(text_field(t, "name"), text_field(t, "description")) for t in tables(payload["tools"])
            )
            tools = tuple(filter(None, listed))
        stage: Stage = "turn_end" if text("stage") == "turn_end" else "user_input"
        limits = tuple(filter(None, map(_plan_limit, tables(payload.get("rate_limits")))))
        is_after_turn = bool(payload.get("is_after_turn"))
        return ModuleCall(stage, tools, is_after_turn, text("id"), table(payload.get("result")), limits)

    def context_size(self, text: str) -> int:
        return len(text.encode("utf-16-le", "replace")) // 2

    def is_headless(self) -> bool:
        return current_launch().is_headless

    def is_run_by_script(self) -> bool:
        """True under stream-json or the Agent SDK. An editor puts a name of its own in this variable."""
        return os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk-")

    def account_files(self) -> list[Path]:
        return [config_dir() / name for name in ("settings.json", ".credentials.json")]


def _from_module(payload: Payload, common: dict[str, Any]) -> Event | None:
    """Parse an event that `hooks/module.ts` sent in the same shape as a hook's input."""
    text = partial(text_field, payload)
    match text("event"):
        case "Command":
            return events.CommandRun(prompt=text("prompt"), **common)
        case "PromptEntered":
            joined = _JOINED_PROMPT.match(text("prompt"))
            prompt = joined[1] if joined else text("prompt")
            joins_turn = bool(payload.get("joins_turn"))
            return events.PromptEntered(prompt=prompt, row_key=text("row"), joins_turn=joins_turn, **common)
        case "PromptBlocked":
            return events.PromptBlocked(**common)
        case "Interrupted":
            return events.TurnInterrupted(**common)
        case "Rewound":
            return events.Rewound(last_kept_row=text("last_kept_row"), **common)
    return None


def _parse_objects(encoded: str) -> list[dict[str, Any]]:
    """Parse an array of objects, which the host passes as JSON text."""
    try:
        return tables(json.loads(encoded))
    except (ValueError, RecursionError):
        return []


def _used_by(call: dict[str, Any]) -> tuple[Call, ...]:
    return calls_of(str(call.get("tool_name")), table(call.get("tool_input")))


def _action_of(call: dict[str, Any]) -> Action:
    tool = str(call.get("tool_name"))
    argument = partial(text_field, table(call.get("tool_input")))
    if tool in _SHELLS:
        return Action(tool, command=argument("command"))
    if tool in _SINGLE_FILE_TOOLS:
        return Action(tool, paths=(argument("file_path") or argument("notebook_path"),))
    if tool.startswith("mcp__"):
        return Action.of_mcp_call(tool, table(call.get("tool_input")))
    return Action(tool, subject=argument(_SUBJECT_ARGUMENTS.get(tool, "")))


def _result_of(call: dict[str, Any]) -> CallResult:
    tool = str(call.get("tool_name"))
    arguments = table(call.get("tool_input"))
    output = text_of(call.get("tool_response")).partition(_SCHEMA_ADVICE)[0]
    is_shell = tool in _SHELLS
    state: CallState = "unknown" if _DID_NOT_FINISH.match(output[:300]) else "succeeded"
    if is_shell and (status := _EXIT_CODE.match(output)):
        state = "failed"
        output = output[status.end() :]
    return CallResult(
        id=str(call.get("tool_use_id") or ""),
        tool=tool,
        kind=_kind_of_call(tool),
        action=str(arguments.get("command")) if is_shell else f"{tool} {json.dumps(arguments, ensure_ascii=False)}",
        output=output,
        state=state,
    )


def _kind_of_call(tool: str) -> CallKind:
    if tool in _SHELLS:
        return "shell"
    if tool.startswith("mcp__"):
        return "mcp"
    return "read" if tool in _READS else "other"


def _plan_limit(limit: Payload) -> PlanLimit | None:
    match limit:
        case {"percentUsed": int(percent) | float(percent), "resetsAt": str(resets_at)}:
            with suppress(ValueError):
                return PlanLimit(percent, datetime.fromisoformat(resets_at).timestamp())
    return None
