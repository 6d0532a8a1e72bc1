"""What a host tells Spotter, and what Spotter answers, in words that fit every host."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from spotter.model import Kind, Tool
from spotter.support.text import FROM_SPOTTER

Payload = Mapping[str, object]
"""A hook's input as the host sent it. Only that host's adapter reads it."""
CallKind = Literal["shell", "mcp", "read", "other"]
CallState = Literal["succeeded", "failed", "unknown"]


@dataclass(frozen=True, kw_only=True)
class Event:
    hook_name: str
    """The host's own name for the hook, which its answer repeats."""
    conversation: str
    folder: Path
    transcript: Path | None = None
    agent: str = ""
    """Empty in the main conversation."""
    turn_key: str = ""
    """The host's own id for the prompt being answered."""
    expects_reply: bool = True
    """Whether the host reads the answer."""
    received_at: float | None = None
    """By the relay. It may have waited there for a worker."""

    @property
    def key(self) -> str:
        """Pairs it with the `ModuleCall` that came with it."""
        return f"{self.hook_name} {self.turn_key}"


@dataclass(frozen=True, kw_only=True)
class PromptSubmitted(Event):
    prompt: str
    calls: "tuple[Call, ...]" = ()
    """Skills that the prompt itself invokes."""


@dataclass(frozen=True, kw_only=True)
class CommandExpanded(Event):
    """Follows the prompt of one of Spotter's commands, which may have been typed as `/mute` alone."""

    prompt: str


@dataclass(frozen=True, kw_only=True)
class CommandRun(Event):
    """One of Spotter's commands, which the hooks module answers in the agent's place. No turn follows."""

    prompt: str


CommandEvent = PromptSubmitted | CommandExpanded | CommandRun
"""Those that can carry one of Spotter's commands."""


@dataclass(frozen=True)
class Call:
    kind: Kind | None
    """None for a built-in tool."""
    name: str


@dataclass(frozen=True)
class Action:
    """What a call did, a built-in tool's too."""

    tool: str
    command: str = ""
    """For the shell."""
    paths: tuple[str, ...] = ()
    """Of the files that it read, edited or wrote."""
    subject: str = ""
    """Otherwise its address, search, skill or agent. It is never a file's content or an MCP tool's arguments."""

    def __str__(self) -> str:
        return " ".join(filter(None, (self.tool, self.command, *self.paths, self.subject)))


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
class ToolsCalled(Event):
    calls: tuple[Call, ...]
    actions: tuple[Action, ...] = ()
    shell_folder: Path | None = None
    """Where the agent's shell stands, if the host tells that apart from `folder`."""
    read_results: Callable[[], list[CallResult]] = list
    """How the latest calls ended. That may read a transcript, and some may have been given before."""


@dataclass(frozen=True, kw_only=True)
class ToolFailed(Event):
    """Comes before the `ToolsCalled` that holds the call."""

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
class ContextReset(Event):
    is_cleared: bool = False
    """This is a new conversation in the old one's window. Otherwise it was compacted."""


@dataclass(frozen=True, kw_only=True)
class ConversationLeft(Event):
    """It is about to be cleared."""

    expects_reply: bool = False


@dataclass(frozen=True)
class ModuleCall:
    """A call from the hooks module. It brings the host's MCP tools, or else polls for a request to the judge."""

    hook_key: str
    tools: tuple[Tool, ...] | None = None
    """Those that the model can call now."""
    is_after_turn: bool = False
    request_id: str = ""
    result: Payload = field(default_factory=dict)
    """What the host's model answered to that request."""


@dataclass(frozen=True)
class Reply:
    context: str = ""
    """For the agent. At the end of a turn it makes the agent answer again."""
    notices: tuple[str, ...] = ()
    """For the user."""

    @classmethod
    def for_both(cls, text: str) -> "Reply":
        """The same sentence for the agent and the user."""
        return cls(f"{FROM_SPOTTER} {text}", (f"Spotter: {text}",))

    def __add__(self, other: "Reply") -> "Reply":
        context = "\n\n".join(filter(None, (self.context, other.context)))
        return Reply(context, self.notices + other.notices)
