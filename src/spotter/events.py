"""What a host tells Spotter, and what Spotter answers, in words that fit every host."""

from dataclasses import dataclass
from pathlib import Path

from spotter.model import Kind


@dataclass(frozen=True, kw_only=True)
class Event:
    conversation: str
    folder: Path
    transcript: Path | None = None
    agent: str = ""
    """Empty in the main conversation."""
    turn_key: str = ""
    """The host's own id for the prompt being answered."""


@dataclass(frozen=True, kw_only=True)
class PromptSubmitted(Event):
    prompt: str
    calls: "tuple[Call, ...]" = ()
    """Skills that the prompt itself invokes."""


@dataclass(frozen=True)
class Call:
    kind: Kind | None
    """None for a built-in tool."""
    name: str


@dataclass(frozen=True, kw_only=True)
class ToolsCalled(Event):
    calls: tuple[Call, ...]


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
    """The conversation was cleared or compacted."""


@dataclass(frozen=True)
class Reply:
    context: str = ""
    """For the agent. At the end of a turn it makes the agent answer again."""
    notices: tuple[str, ...] = ()
    """For the user."""

    def __add__(self, other: "Reply") -> "Reply":
        return Reply("\n\n".join(filter(None, (self.context, other.context))), self.notices + other.notices)
