"""What a transcript holds, in words that fit every host."""

from dataclasses import dataclass
from typing import Literal

Role = Literal["user", "agent"]


@dataclass(frozen=True)
class TurnBegan:
    key: str
    at: str
    follows: str | None = None
    """Two turns that follow the same thing show that the user went back and replaced the first."""
    position: int = 0
    """Where it stands in the host's own count, which `Branched` refers to."""


@dataclass(frozen=True)
class Branched:
    """The conversation goes on from just before `position`, in itself or in the one that it was forked from."""

    position: int
    source: str = ""


@dataclass(frozen=True)
class Interrupted:
    pass


@dataclass(frozen=True)
class Said:
    key: str
    role: Role
    text: str


@dataclass(frozen=True)
class Called:
    key: str
    tool: str
    input: str
    context_chars: int
    """How much of it the model was sent."""


@dataclass(frozen=True)
class Returned:
    key: str
    output: str
    context_chars: int


@dataclass(frozen=True)
class Attempted:
    """A step of the work, by its call's key: a file's change, a command, or a sub-agent's task."""

    key: str
    kind: Literal["file", "command", "agent"]
    subject: str


@dataclass(frozen=True)
class Detached:
    """That step goes on in the background, under the host's id for the job."""

    key: str
    job: str


@dataclass(frozen=True)
class Finished:
    key: str
    """The step's, or its job's id."""
    outcome: Literal["succeeded", "failed", "stopped"]


@dataclass(frozen=True)
class Compacted:
    pass


Entry = TurnBegan | Branched | Interrupted | Said | Called | Returned | Attempted | Detached | Finished | Compacted
