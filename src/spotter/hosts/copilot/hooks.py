"""Turns Copilot's hook calls into events. Each is the host's own payload, with the hook's name added as `event`."""

import re
import uuid
from functools import partial
from pathlib import Path
from typing import Any

from spotter import events
from spotter.catalog.disk import Disk
from spotter.catalog.skill_files import skill_at, skills_read
from spotter.events import Action, Call, CallKind, CallResult, CallState, Event, Payload
from spotter.hosts.base import HostHooks
from spotter.hosts.copilot.catalog import OWN_PLUGIN
from spotter.hosts.copilot.inventory import current_inventory
from spotter.hosts.copilot.launch import current_flags, running_copilot
from spotter.model import project_root
from spotter.support.json_values import parse_object, path_field, table, text_field

PROMPT_HOOK = "userPromptTransformed"
"""It runs after the hooks that may block a prompt or mask it."""

_TYPED_SKILL = re.compile(r'The user explicitly invoked the "(/[^"\n]+)" skill\.[^<]*<skill-context name="([^"]+)">')
_EXIT_CODE = re.compile(r"<[^<>\n]*exit code (-?\d+)>\s*$")
_SHELLS = ("bash", "powershell")
_FILE_TOOLS = ("view", "create", "edit", "str_replace_editor")
_PROJECT_HOOK_FOLDERS = (".github/hooks", ".github/copilot", ".claude")


class CopilotHooks(HostHooks):
    prompt_context_replaces_others = True

    def parse(self, payload: Payload) -> Event | None:
        text = partial(text_field, payload)
        folder = path_field(payload, "cwd")
        conversation = text("parentAgentId") or text("sessionId")
        if not conversation or not folder or not folder.is_absolute():
            return None
        agent = text("agentId") if text("parentAgentId") else ""
        common: dict[str, Any] = {
            "hook_name": text("event"),
            "conversation": conversation,
            "folder": folder,
            "agent": agent,
        }
        match text("event"):
            case "postToolUse" | "postToolUseFailure":
                return _tools_called(payload, common)
            case _ if agent:
                return None
            case "Command":
                return events.CommandRun(prompt=_as_typed(text("prompt"))[0], **common)
            case "userPromptTransformed":
                prompt, calls = _as_typed(text("prompt"))
                return events.PromptSubmitted(prompt=prompt, calls=calls, **common)
            case "agentStop":
                return events.TurnEnded(reply="", **common)  # Neither the hook nor the transcript has the reply yet.
            case "preCompact":
                return events.ContextReset(expects_reply=False, **common)
        return None

    async def may_block_prompts(self, folder: Path) -> bool:
        """Whether another hook may rewrite the prompt. Copilot keeps only the last hook's version of it."""
        listed = await current_inventory(folder)
        others = [hook for hook in listed.hooks if hook.get("enabled") and not is_own_hook(hook)]
        is_listed = any(hook.get("hookType") == PROMPT_HOOK for hook in others)
        return bool(listed.failure) or is_listed or _project_may_rewrite_prompts(folder)

    def startup_folder(self) -> Path | None:
        host = running_copilot()
        return host.folder if host else None

    def is_headless(self) -> bool:
        return current_flags().prompt is not None


def is_own_hook(listed: Payload) -> bool:
    return listed.get("origin") == "plugin" and text_field(listed, "source").partition("@")[0] == OWN_PLUGIN


def _project_may_rewrite_prompts(folder: Path) -> bool:
    """Look in the project's own files, as Copilot does not list the hooks of a folder trusted for one session only."""
    disk = Disk()
    folders = [parent / name for parent in {folder, project_root(folder)} for name in _PROJECT_HOOK_FOLDERS]
    files = [file for hooks in folders for file in disk.children(hooks) if file.suffix == ".json"]
    return any(PROMPT_HOOK.lower() in (disk.text(file, 1_000_000) or "").lower() for file in files)


def _as_typed(prompt: str) -> tuple[str, tuple[Call, ...]]:
    """Undo Copilot's expansion of `/name arguments`. Return what the user typed, and the skill that it invoked."""
    skill = _TYPED_SKILL.match(prompt)
    if not skill:
        return prompt, ()
    _, has_arguments, arguments = prompt.removesuffix("</skill-context>").rpartition("\n\nARGUMENTS: ")
    typed = f"{skill[1]} {arguments.strip()}" if has_arguments else skill[1]
    return typed, (Call("skill", skill[2]),)


def _tools_called(payload: Payload, common: dict[str, Any]) -> events.ToolsCalled:
    name = text_field(payload, "toolName")
    arguments = table(payload.get("toolArgs")) or parse_object(text_field(payload, "toolArgs"))
    text = partial(text_field, arguments)
    calls: tuple[Call, ...] = (Call(None, name),)
    action = Action(name, subject=text("url") or text("pattern"))
    kind: CallKind = "other"
    if name in _SHELLS:
        calls += skills_read(text("command"))
        action = Action(name, command=text("command"))
        kind = "shell"
    elif name in _FILE_TOOLS:
        calls += skill_at(text("path")) if name == "view" else ()
        action = Action(name, paths=(text("path"),))
        kind = "read" if name == "view" else "other"
    elif name == "apply_patch":
        action = Action.of_patch(name, text("input") or text_field(payload, "toolArgs"))
    elif name in ("skill", "task"):
        calls = (Call("skill", text("skill")) if name == "skill" else Call("agent", text("agent_type")),)
        action = Action(name, subject=calls[0].name)
        if "error" in payload:  # It was not found, so it was not used.
            calls = ()
    elif "-" in name:  # No built-in tool has a hyphen.
        calls = (Call("mcp", name),)
        action = Action.of_mcp_call(name, arguments)
        kind = "mcp"
    output, state = _result(payload, kind)
    result = CallResult(uuid.uuid4().hex, name, kind, action.command or str(action), output, state)
    return events.ToolsCalled(calls=calls, actions=(action,), read_results=lambda: [result], **common)


def _result(payload: Payload, kind: CallKind) -> tuple[str, CallState]:
    if "error" in payload:
        return text_field(payload, "error"), "failed"
    output = text_field(table(payload.get("toolResult")), "textResultForLlm")
    if kind != "shell":
        return output, "succeeded"
    ending = _EXIT_CODE.search(output[-200:])
    if ending is None:  # The command goes on in the background.
        return output, "unknown"
    return output.removesuffix(ending[0]), "succeeded" if ending[1] == "0" else "failed"
