"""All that the core needs from a host. Only the abstract methods are required: the audit works with those alone."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from spotter.catalog.disk import Disk
from spotter.catalog.sources import Discovery, Group, Offered, Server
from spotter.events import Call, Event, ModuleCall, Payload, Reply
from spotter.hosts.entries import Entry
from spotter.hosts.jsonl import Row
from spotter.hosts.turns import PastConversation
from spotter.model import Period, Tool
from spotter.support.text import byte_size


class LastSeen(NamedTuple):
    """When a conversation was last seen, and what `Host.window` last said of it."""

    at: float
    window: str


class Listing(Protocol):
    def read(self) -> Offered | None:
        """Read what is new in one transcript, and return what the model has been shown so far."""
        ...


class Host(ABC):
    name: str
    own_judge: str
    """What `judge = "auto"` means here."""
    own_tool_prefix = "mcp__spotter__"
    """What it puts before the names of Spotter's MCP tools."""
    command_prefix = "/"
    built_in_commands: Collection[str] = ()
    """Those that reach the prompt's hook."""
    built_in_abilities = "reading, searching and editing files; the shell, with git and gh"
    built_in_tools: Sequence[Tool] = ()
    """Its own skills and agents. They are never advised, but using one may serve a need."""
    has_hooks_module = False
    marks_pastes = False

    # The program and its catalog

    @abstractmethod
    def find_binary(self) -> str | None: ...

    @abstractmethod
    def discover(self, folder: Path, disk: Disk) -> Discovery: ...

    def read_repository(self, path: Path, disk: Disk) -> Discovery:
        """What an author's folder would bring, if it were installed."""
        return Discovery()

    def mcp_tool_id(self, server: Server, tool_name: str) -> str:
        return server.id_prefix + tool_name

    def startup_folder(self) -> Path | None:
        """The project, if it is known before the first hook."""
        return None

    def is_headless(self) -> bool:
        """Whether a script started it, so that nobody may see a notice."""
        return False

    def is_one_shot(self) -> bool:
        """Whether it ends after one prompt, so that a script takes its last message for the result."""
        return self.is_headless()

    def is_run_by_script(self) -> bool:
        """Whether a program feeds it prompts, of which the first may be the only one."""
        return False

    def covers(self, folder: Path) -> bool:
        """Whether Spotter is installed for this project."""
        return True

    def plugin_switches(self, folder: Path) -> str:
        """Spotter's switches on the host's own plugin screen, as `name=true name=false`."""
        return ""

    def account_files(self) -> list[Path]:
        """The user's settings and login, on which the host's own judge depends."""
        return []

    def instructions(self, folder: Path, disk: Disk) -> list[str]:
        """The texts of the instruction files that it gives its agent there, the nearest first."""
        return []

    # Hooks

    @abstractmethod
    def parse(self, payload: Payload) -> Event | None:
        """The event in a hook's input, or None if it is not understood."""

    async def may_block_prompts(self, folder: Path) -> bool:
        """Whether another hook could block a prompt there. If none can, a prompt has entered once it is submitted."""
        return True

    def parse_module_call(self, payload: Payload) -> ModuleCall | None:
        return None

    def render(self, event: Event, reply: Reply) -> str:
        output = self.context_output(event, reply.context) if reply.context else {}
        if reply.notices:
            output["systemMessage"] = "\n".join(reply.notices)
        return json.dumps(output) if output else ""

    def context_output(self, event: Event, context: str) -> dict[str, object]:
        return {"hookSpecificOutput": {"hookEventName": event.hook_name, "additionalContext": context}}

    def context_size(self, text: str) -> int:
        """The size of a text, in the units of the host's limit on a hook's context."""
        return byte_size(text)

    # Commands and calls

    def typed_command(self, prompt: str, is_installed: Callable[[str], bool]) -> str:
        """The command that this prompt runs, if any. "/orders is slow" only starts like one."""
        match = re.match(rf"\s*{re.escape(self.command_prefix)}([^\s/]+)(?:\s*$|\s+(?=(\S)))", prompt)
        if not match:
            return ""
        name = match[1]
        is_alone = match[2] is None
        has_owner = re.match(r"[\w-]+:[\w-]|mcp__", name)
        return name if is_alone or has_owner or name in self.built_in_commands or is_installed(name) else ""

    def spell_own_command(self, name: str) -> str:
        return f"{self.command_prefix}spotter:{name}"

    @abstractmethod
    def how_to_call(self, tool: Tool) -> str:
        """How to call this tool, in words for the agent."""

    def how_to_call_own(self, name: str) -> str:
        return self.how_to_call(Tool(self.own_tool_prefix + name, "mcp", name, "", deferred=True))

    def resolve(self, call: Call, tools: Sequence[Tool]) -> Tool | None:
        return next((tool for tool in tools if (tool.kind, tool.id) == (call.kind, call.name)), None)

    def tools_called(self, calls: Iterable[Call], tools: Sequence[Tool]) -> set[Tool]:
        """Those of `tools` among these calls, and the host's own that could stand in for one."""
        known = (*tools, *self.built_in_tools)
        resolved = [self.resolve(call, known) for call in calls if call.kind]
        return {tool for tool in resolved if tool}

    def stays_in_context(self, tool: Tool) -> bool:
        """Whether using this tool leaves its text with the agent, until the context is reset."""
        return tool.kind == "skill"

    def callable_by(self, agent_type: str, tools: Sequence[Tool]) -> Callable[[Tool], bool]:
        """Which tools a sub-agent may be pointed at."""
        return lambda tool: False

    # Transcripts

    def listing(self, transcript: Path) -> Listing | None:
        return None

    def folder_of(self, transcript: Path) -> Path | None:
        """Where a conversation was started, for a hook that does not say."""
        return None

    def has_waiting_command(self, transcript: Path, prompt: str, typed_during_turn: Sequence[str]) -> bool:
        """Whether a command that was typed before this prompt still waits for the turn's end."""
        return False

    def withdrawn_period(self, event: Event) -> Period | None:
        """When the turns that the user took back took place. It is asked at a rewind and for each new transcript."""
        return None

    def agent_task(self, event: Event) -> str:
        """What the sub-agent that sent `event` was asked, once its transcript exists."""
        return ""

    def skills_attached(self, event: Event) -> tuple[Call, ...]:
        """The skills that came with this turn's prompt, though no hook showed them."""
        return ()

    def entries(self, row: Row, transcript: Path) -> Iterable[Entry]:
        """What one row of a transcript says. Whatever is not understood is passed over."""
        return ()

    def may_hold_dialogue(self, line: bytes) -> bool:
        """Whether a line is worth parsing when only what was said matters. It is a quick look."""
        return True

    # The history

    def past_conversations(self, since: float, checkouts: Sequence[str]) -> Iterable[PastConversation]:
        """Those since that time, the latest first. Given checkouts, it may leave out those outside them."""
        return ()

    def brought_in_by(self, tool: Tool) -> Sequence[Call]:
        """What using this tool uses too, with no call of its own."""
        return ()

    def context_tokens(self, tools: Sequence[Tool]) -> Mapping[str, float]:
        """By label, an estimate of what each adds to every conversation, used or not."""
        return {}

    def trimmed(self, tool: Tool) -> str | None:
        """The shorter description that the host could be told to list, if it can be told."""
        return None

    def how_to_disable(self, group: Group, everywhere: bool) -> str:
        """What the user types to turn it off. Without `everywhere`, in this project alone if the host can."""
        return ""

    # Windows, for a host in which a cleared conversation gets a new relay

    def window(self, conversation: str) -> str:
        """Where it is open, if `predecessor` needs that and the host can tell now."""
        return ""

    def predecessor(self, conversation: str, nearby: Mapping[str, LastSeen], ruled_out: Collection[str]) -> str | None:
        """Which of this project's conversations a cleared one replaced. Empty if none, and None if not known yet."""
        return ""


def text_field(payload: Payload, key: str) -> str:
    value = payload.get(key)
    return value if isinstance(value, str) else ""


def path_field(payload: Payload, key: str) -> Path | None:
    text = text_field(payload, key)
    return Path(text) if text else None
