"""The events that a host reports to Spotter, and Spotter's reply to them, in a form that fits every host."""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from spotter.model import Kind, PlanLimit, Stage, Tool
from spotter.support import shell
from spotter.support.json_values import strings, tables
from spotter.support.text import FROM_SPOTTER

Payload = Mapping[str, object]
"""A hook's input as the host sent it. Only that host's adapter reads it."""
CallKind = Literal["shell", "mcp", "read", "other"]
CallState = Literal["succeeded", "failed", "unknown"]

_NAMES_A_PATH = re.compile(r"path|(?:file|filename|file_name|dir|directory|folder)s?$|^(?:source|destination)$", re.I)
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Event:
    hook_name: str
    """The host's own name for the hook. The reply must repeat it."""
    conversation: str
    folder: Path | None
    """The folder that the conversation was started in, or None if this hook does not say."""
    transcript: Path | None = None
    agent: str = ""
    """The id of the sub-agent that the hook is for. It is empty for the main agent."""
    turn_key: str = ""
    """The host's own id for the prompt being answered."""
    expects_reply: bool = True
    received_at: float = field(default_factory=time.time)
    """When the relay received the hook, which may then have waited for a worker to start."""


@dataclass(frozen=True, kw_only=True)
class PromptSubmitted(Event):
    """The user has sent a prompt. It may yet be blocked or taken back, so nothing of it may be sent or stored."""

    prompt: str
    calls: "tuple[Call, ...]" = ()
    """Skills that the prompt itself invokes."""


@dataclass(frozen=True, kw_only=True)
class PromptEntered(Event):
    """A prompt has become part of the conversation."""

    prompt: str
    calls: "tuple[Call, ...]" = ()
    row_key: str = ""
    """The id of the prompt's row in the transcript, if the host reports it."""
    joins_turn: bool = False
    """Whether the prompt was typed while the agent worked, and reaches the agent in that same turn."""
    typed_at: float | None = None
    waited: float = 0
    """How many seconds Spotter has already delayed the prompt."""
    transcript_end: int | None = None
    """The transcript's size before this prompt, if its row has been written since."""


@dataclass(frozen=True, kw_only=True)
class PromptBlocked(Event):
    """Another hook has blocked the latest prompt. Only the hooks module can tell."""


@dataclass(frozen=True, kw_only=True)
class CommandExpanded(Event):
    """The host has expanded a Spotter command, perhaps typed as just `/mute`. This follows its `PromptSubmitted`."""

    prompt: str


@dataclass(frozen=True, kw_only=True)
class CommandRun(Event):
    """The user has run a Spotter command, which Spotter answers in the agent's place. No turn follows."""

    prompt: str


CommandEvent = PromptSubmitted | CommandExpanded | CommandRun
"""The events that can carry one of Spotter's commands."""
PromptEvent = CommandEvent | PromptEntered


@dataclass(frozen=True)
class Call:
    kind: Kind | None
    """The kind is None for one of the host's built-in tools."""
    name: str


@dataclass(frozen=True)
class Action:
    """What a call to any tool did: the shell command that it ran, or the files that it read, edited or wrote."""

    tool: str
    command: str = ""
    paths: tuple[str, ...] = ()
    subject: str = ""
    """Any other call's URL, search, skill or agent. It is never a file's content or an MCP tool's arguments."""
    path_arguments: tuple[str, ...] = ()
    """The paths among an MCP tool's arguments. Only rules read them."""

    @classmethod
    def of_mcp_call(cls, tool: str, arguments: Payload) -> "Action":
        paths = []
        for fields in (arguments, *(item for value in arguments.values() for item in tables(value))):
            paths += [path for name, value in fields.items() if _NAMES_A_PATH.search(name) for path in strings(value)]
        return cls(tool, path_arguments=tuple(paths))

    @classmethod
    def of_patch(cls, tool: str, patch: str) -> "Action":
        """The action of a patch in the format that OpenAI's models write."""
        return cls(tool, paths=tuple(path.strip() for path in _PATCHED_FILE.findall(patch)))

    def __str__(self) -> str:
        return " ".join(filter(None, (self.tool, self.command, *self.paths, self.subject)))

    def outline(self) -> str:
        """Describe the call for a judge, leaving out a shell command's arguments."""
        return str(replace(self, command=shell.outline(self.command)))


@dataclass(frozen=True)
class CallResult:
    id: str
    tool: str
    kind: CallKind
    action: str
    """The command, or the tool with its arguments."""
    output: str
    state: CallState


@dataclass(frozen=True, kw_only=True)
class ToolRequested(Event):
    """The agent is about to make a call. A reply with `context` turns the call back, and gives that as the reason."""

    calls: tuple[Call, ...]
    actions: tuple[Action, ...]
    shell_folder: Path | None


@dataclass(frozen=True, kw_only=True)
class ToolsCalled(Event):
    calls: tuple[Call, ...]
    actions: tuple[Action, ...] = ()
    shell_folder: Path | None = None
    """The working directory of the agent's shell, if the host reports it separately from `folder`."""
    read_results: Callable[[], list[CallResult]] = list
    """Returns the latest calls' results. It may read a transcript, and may repeat results of an earlier event."""


@dataclass(frozen=True, kw_only=True)
class ToolFailed(Event):
    """A tool call has failed. This event comes before the `ToolsCalled` that lists the call."""

    call_id: str


@dataclass(frozen=True, kw_only=True)
class AgentRequested(Event):
    agent_type: str
    task: str


@dataclass(frozen=True, kw_only=True)
class AgentStarted(Event):
    agent_type: str
    task: str = ""


@dataclass(frozen=True, kw_only=True)
class TurnEnded(Event):
    reply: str
    agents_running: bool = False


@dataclass(frozen=True, kw_only=True)
class TurnInterrupted(Event):
    """The user pressed Esc."""


@dataclass(frozen=True, kw_only=True)
class Rewound(Event):
    """The user took back the end of the conversation, by a rewind or by Esc before the agent had answered."""

    last_kept_row: str
    """The id of the last transcript row that remains. It is empty if none remains."""


@dataclass(frozen=True, kw_only=True)
class ContextReset(Event):
    is_cleared: bool = False
    """True if a new conversation has begun in the old one's window, and False if the context was compacted."""


@dataclass(frozen=True, kw_only=True)
class ConversationLeft(Event):
    """The conversation is about to be cleared."""

    expects_reply: bool = False


@dataclass(frozen=True)
class ModuleCall:
    """A call from the hooks module. It lists the model's MCP tools, or else polls for a judge request of `stage`."""

    stage: Stage
    tools: tuple[Tool, ...] | None = None
    is_after_turn: bool = False
    request_id: str = ""
    result: Payload = field(default_factory=dict)
    """What the host's model answered to the judge request `request_id`."""
    plan_limits: tuple[PlanLimit, ...] = ()
    """The subscription's usage limits, which the module sends with `tools`. An API key has none."""


class Receipt(NamedTuple):
    """Accompanies a message that is said only once. `mark_said` is called when the host has taken the reply."""

    topic: str
    mark_said: Callable[[], object]


@dataclass(frozen=True)
class Reply:
    context: str = ""
    """Text for the agent. At the end of a turn, it makes the agent answer again."""
    notices: tuple[str, ...] = ()
    """Messages for the user."""
    receipts: tuple[Receipt, ...] = ()

    @classmethod
    def for_both(cls, text: str) -> "Reply":
        """Build a reply that says the same text to the agent and the user."""
        return cls(f"{FROM_SPOTTER} {text}", (f"Spotter: {text}",))

    def __add__(self, other: "Reply") -> "Reply":
        context = "\n\n".join(filter(None, (self.context, other.context)))
        return Reply(context, self.notices + other.notices, self.receipts + other.receipts)
