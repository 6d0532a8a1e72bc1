"""The four parts of a host: hooks, catalog, transcripts and installer. The first two are enough for hints."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from spotter.catalog.disk import Disk
from spotter.catalog.skill_files import skill_with_file
from spotter.catalog.sources import Discovery, Group, Offered, Server
from spotter.events import Call, Event, ModuleCall, Payload, Reply, ToolRequested
from spotter.hosts.installing import Installer
from spotter.model import Tool
from spotter.support.text import byte_size
from spotter.transcripts.base import Transcripts

OPTIONAL_FEATURES = {
    "replies": "audits of replies",
    "handoff": "the handoff",
    "history": "the history",
    "keep": "standing instructions",
    "trim": "trim",
    "extend": "extending a turn",
}
"""The features that a host may lack. Those that have a command go by its name."""


@dataclass(frozen=True)
class Host:
    name: str
    own_judge: str
    """The judge that `judge = "auto"` chooses on this host."""
    hooks: "HostHooks"
    catalog: "HostCatalog"
    transcripts: Transcripts = field(default_factory=Transcripts)
    installer: Installer | None = None
    lacks: Sequence[str] = ()
    """Keys of `OPTIONAL_FEATURES`."""

    def has(self, feature: str) -> bool:
        return feature not in self.lacks

    def why_missing(self, feature: str) -> str:
        return f"Not on this host ({self.name}): {OPTIONAL_FEATURES[feature]}."


class HostHooks(ABC):
    """Reads a host's hook calls and writes its answers, and knows how the host was started."""

    command_prefix = "/"
    built_in_commands: Collection[str] = ()
    """The host's own commands for which the prompt hook still runs."""
    has_module = False
    """Whether the host runs Spotter's hooks module, `hooks/module.ts`."""
    marks_pastes = False
    """Whether the host marks the text that the user pasted into a prompt."""
    prompt_context_replaces_others = False
    """Whether adding to a prompt would erase the work of the hooks that `may_block_prompts` finds."""

    @abstractmethod
    def parse(self, payload: Payload) -> Event | None:
        """The event in a hook's input, or None if it is not understood."""

    def parse_module_call(self, payload: Payload) -> ModuleCall | None:
        return None

    def render(self, event: Event, reply: Reply) -> str:
        output = self.context_output(event, reply.context) if reply.context else {}
        if reply.notices:
            output["systemMessage"] = "\n".join(reply.notices)
        return json.dumps(output) if output else ""

    def context_output(self, event: Event, context: str) -> dict[str, object]:
        if isinstance(event, ToolRequested):
            denial = {"permissionDecision": "deny", "permissionDecisionReason": context}
            return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}}
        return {"hookSpecificOutput": {"hookEventName": event.hook_name, "additionalContext": context}}

    def context_size(self, text: str) -> int:
        """The size of a text, in the units of the host's limit on a hook's context."""
        return byte_size(text)

    async def may_block_prompts(self, folder: Path) -> bool:
        """Whether another hook could block a prompt there. If none can, a prompt has entered once it is submitted."""
        return True

    def typed_command(self, prompt: str, is_installed: Callable[[str], bool]) -> str:
        """The name of the command that a prompt runs, or "". A prompt such as "/orders is slow" runs none."""
        match = re.match(rf"\s*{re.escape(self.command_prefix)}([^\s/]+)(?:\s*$|\s+(?=(\S)))", prompt)
        if not match:
            return ""
        name = match[1]
        is_alone = match[2] is None
        has_namespace = re.match(r"[\w-]+:[\w-]|mcp__", name)
        return name if is_alone or has_namespace or name in self.built_in_commands or is_installed(name) else ""

    def spell_own_command(self, name: str) -> str:
        return f"{self.command_prefix}spotter:{name}"

    def startup_folder(self) -> Path | None:
        """The project's folder, if it is known before the first hook."""
        return None

    def is_headless(self) -> bool:
        """Whether the host runs with no interface, so that nobody may see a notice."""
        return False

    def is_one_shot(self) -> bool:
        """Whether the host ends after one prompt, so that a script takes its last message for the result."""
        return self.is_headless()

    def is_run_by_script(self) -> bool:
        """Whether a program sends the host its prompts. The first prompt may then be the only one."""
        return False

    def is_enabled_in(self, folder: Path) -> bool:
        """Whether the user wants Spotter in this project. A host may run a plugin's hooks in all projects."""
        return True

    def plugin_switches(self, folder: Path) -> str:
        """Spotter's options as set on the host's plugin screen, in the form `name=true name=false`."""
        return ""

    def account_files(self) -> list[Path]:
        """The files with the user's settings and login. When one changes, a judge that failed is tried again."""
        return []


class HostCatalog(ABC):
    """Finds the tools that a host offers its agent, and knows how each is called and what it costs."""

    own_tool_prefix = "mcp__spotter__"
    built_in_abilities = "reading, searching and editing files; the shell, with git and gh"
    built_in_tools: Sequence[Tool] = ()
    """The host's own skills and agents. They are never advised, but using one may serve a need."""

    @abstractmethod
    def discover(self, folder: Path, disk: Disk) -> Discovery: ...

    @abstractmethod
    def how_to_call(self, tool: Tool) -> str:
        """How to call this tool, in words for the agent."""

    def own_tool(self, name: str) -> Tool:
        """One of Spotter's MCP tools. No catalog holds them."""
        return Tool(self.own_tool_prefix + name, "mcp", name, "", deferred=True)

    def how_to_call_own(self, name: str) -> str:
        return self.how_to_call(self.own_tool(name))

    def read_repository(self, path: Path, disk: Disk) -> Discovery:
        """The tools that an author's folder would add if it were installed."""
        return Discovery()

    def listing(self, transcript: Path) -> "Listing | None":
        """A reader of the tools that a running conversation was offered, if the host's transcript records them."""
        return None

    def instructions(self, folder: Path, disk: Disk) -> list[str]:
        """The texts of the instruction files that the host gives its agent in this folder, the nearest first."""
        return []

    def mcp_tool_id(self, server: Server, tool_name: str) -> str:
        return server.id_prefix + tool_name

    def resolve(self, call: Call, tools: Sequence[Tool]) -> Tool | None:
        """The tool that a call used. Reading a skill's file counts as using the skill."""
        by_id = (tool for tool in tools if (tool.kind, tool.id) == (call.kind, call.name))
        return next(by_id, None) or skill_with_file(call, tools)

    def tools_called(self, calls: Iterable[Call], tools: Sequence[Tool]) -> set[Tool]:
        """The tools that these calls used, from among `tools` and the host's built-in ones."""
        known = (*tools, *self.built_in_tools)
        resolved = [self.resolve(call, known) for call in calls if call.kind]
        return {tool for tool in resolved if tool}

    def stays_in_context(self, tool: Tool) -> bool:
        """Whether using this tool leaves its text with the agent, until the context is reset."""
        return tool.kind == "skill"

    def callable_by(self, agent_type: str, tools: Sequence[Tool]) -> Callable[[Tool], bool]:
        """A predicate for the tools that Spotter may suggest to a sub-agent of this type."""
        return lambda tool: False

    def brought_in_by(self, tool: Tool) -> Sequence[Call]:
        """The tools that a call to this one also uses, although no call to them appears."""
        return ()

    def context_tokens(self, tools: Sequence[Tool]) -> Mapping[str, float]:
        """An estimate of the tokens that each tool adds to every conversation, by the tool's label."""
        return {}

    def trimmed(self, tool: Tool) -> str | None:
        """A shorter description for the `trim` setting, or None if the host must list the whole one."""
        return None

    def how_to_disable(self, group: Group, everywhere: bool) -> str:
        """What the user types to turn off a group of tools: everywhere, or in this project alone if the host can."""
        return ""


class Listing(Protocol):
    def read(self) -> Offered | None:
        """Read what is new in the transcript, and return all that the model has been offered so far."""
        ...
