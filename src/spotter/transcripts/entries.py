"""What a transcript holds, in words that fit every host. Earlier turns, the handoff and the history all read these."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from spotter.events import Call
from spotter.model import Kind

Role = Literal["user", "agent"]


@dataclass
class TurnBegan:
    key: str
    at: str
    follows: str | None = None
    """Two turns that follow the same thing show that the user went back and replaced the first."""
    position: int = 0
    """Where it stands in the host's own count, which `Branched` refers to."""


@dataclass
class Prompted:
    """The user's words to the agent. A command for their own shell is only `Said`."""

    key: str
    text: str


@dataclass
class Said:
    key: str
    role: Role
    text: str


@dataclass
class Interrupted:
    pass


@dataclass
class Shown:
    """The host told the model of these tools, or of these servers by the prefix of their tools' ids."""

    kind: Kind
    added: Sequence[str]
    removed: Sequence[str] = ()


@dataclass
class Used:
    """A skill, an agent or an MCP tool, whether the agent called it or the user did."""

    key: str
    call: Call


@dataclass
class Called:
    key: str
    tool: str
    input: object
    """Text, or a value for JSON."""
    is_in_context: bool = True
    """Whether the model was sent it."""

    @property
    def text(self) -> str:
        return self.input if isinstance(self.input, str) else json.dumps(self.input, ensure_ascii=False)


@dataclass
class Returned:
    key: str
    output: str
    is_in_context: bool = True
    saved_at: Path | None = None
    """The file with the whole output, if the host kept only a preview."""


@dataclass
class Attempted:
    """A step of the work, by its call's key: a file's change, a command, or a sub-agent's task."""

    key: str
    kind: Literal["file", "command", "agent"]
    subject: str


@dataclass
class Detached:
    """That step goes on in the background, under the host's id for the job."""

    key: str
    job: str


@dataclass
class Finished:
    key: str
    """The step's, or its job's id."""
    outcome: Literal["succeeded", "failed", "stopped"]


@dataclass
class Branched:
    """The conversation goes on from just before `position`, in itself or in the one that it was forked from."""

    position: int
    source: str = ""


@dataclass
class TurnOrigin:
    """Whether the rows from here on are a fork's copy of another conversation's, with new times and keys."""

    is_copy: bool


@dataclass
class Compacted:
    pass


Step = Attempted | Detached | Finished
Entry = (
    TurnOrigin
    | TurnBegan
    | Prompted
    | Said
    | Interrupted
    | Shown
    | Used
    | Called
    | Returned
    | Step
    | Branched
    | Compacted
)
