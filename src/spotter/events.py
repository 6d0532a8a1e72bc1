"""What a host tells Spotter, and what Spotter answers, in words that fit every host."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple

from spotter.model import Kind, Stage, Tool
from spotter.support import shell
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
    folder: Path | None
    """Where the conversation was started. None if this hook does not say."""
    transcript: Path | None = None
    agent: str = ""
    """Empty in the main conversation."""
    turn_key: str = ""
    """The host's own id for the prompt being answered."""
    expects_reply: bool = True
    """Whether the host reads the answer."""
    received_at: float = field(default_factory=time.time)
    """When the relay got it. It may have waited there for a worker."""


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
    """The id of its row in the transcript, if the host tells."""
    joins_turn: bool = False
    """Whether it was typed while the agent worked, and reaches the agent in that same turn."""
    typed_at: float | None = None
    waited: float = 0
    """The seconds for which Spotter has already delayed it."""
    transcript_end: int | None = None
    """The transcript's size before this prompt, if its row has been written since."""


@dataclass(frozen=True, kw_only=True)
class CommandExpanded(Event):
    """Follows the prompt of one of Spotter's commands, which may have been typed as `/mute` alone."""

    prompt: str


@dataclass(frozen=True, kw_only=True)
class CommandRun(Event):
    """One of Spotter's commands, which the hooks module answers in the agent's place. No turn follows."""

    prompt: str


CommandEvent = PromptSubmitted | CommandExpanded | CommandRun
"""The events that can carry one of Spotter's commands."""
PromptEvent = CommandEvent | PromptEntered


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

    def outline(self) -> str:
        """The call as a judge may see it: a command loses its arguments."""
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
class TurnInterrupted(Event):
    """The user pressed Esc."""


@dataclass(frozen=True, kw_only=True)
class Rewound(Event):
    """The user took back the end of the conversation, by a rewind or by Esc before the agent had answered."""

    last_kept_row: str
    """The id of the last row that stays. Empty if none does."""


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

    stage: Stage
    """Of the requests that it polls for."""
    tools: tuple[Tool, ...] | None = None
    """Those that the model can call now."""
    is_after_turn: bool = False
    request_id: str = ""
    result: Payload = field(default_factory=dict)
    """What the host's model answered to that request."""


class Receipt(NamedTuple):
    """Goes with something that is said only once."""

    topic: str
    mark_said: Callable[[], object]
    """Called once the host has taken the answer that says it."""


@dataclass(frozen=True)
class Reply:
    context: str = ""
    """For the agent. At the end of a turn it makes the agent answer again."""
    notices: tuple[str, ...] = ()
    """For the user."""
    receipts: tuple[Receipt, ...] = ()

    @classmethod
    def for_both(cls, text: str) -> "Reply":
        """The same sentence for the agent and the user."""
        return cls(f"{FROM_SPOTTER} {text}", (f"Spotter: {text}",))

    def __add__(self, other: "Reply") -> "Reply":
        context = "\n\n".join(filter(None, (self.context, other.context)))
        return Reply(context, self.notices + other.notices, self.receipts + other.receipts)
