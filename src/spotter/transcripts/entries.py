"""The kinds of entry in a transcript, the same for every host. The audit, the handoff and the history read them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from spotter.events import Call
from spotter.model import Kind
from spotter.support.text import clip, one_line, reports_an_error

Role = Literal["user", "agent"]
StepOutcome = Literal["succeeded", "failed", "failed_silently", "stopped"]
"""A command that `failed_silently` exited with 1 and reported no error. For a search, that means no match."""

QUESTION_CHARS = 200


@dataclass
class TurnBegan:
    key: str
    at: str
    follows: str | None = None
    """The id of the row before this turn. When two turns follow one row, the user went back and replaced the first."""
    position: int = 0
    """The turn's position in the host's own numbering, which `Branched.position` refers to."""


@dataclass
class Prompted:
    """The user sent the agent a prompt. A shell command that the user ran is only `Said`."""

    key: str
    text: str


@dataclass
class Said:
    key: str
    role: Role
    text: str


@dataclass
class Answered:
    """The user's words in one of the host's dialogs: an answer to the agent's question, or why a call was refused."""

    key: str
    text: str

    @classmethod
    def to_question(cls, key: str, question: str, answer: str) -> "Answered":
        return cls(key, f"[Asked: {clip(one_line(question), QUESTION_CHARS)}] {answer}")


@dataclass
class Replied:
    """An answer in a call's output. Any tool could print one, so it counts only if a `question` step has its key."""

    key: str
    answer: str


@dataclass
class Interrupted:
    pass


@dataclass
class Shown:
    """The host added tools to those the model sees, or removed some. A server may be given as its tools' id prefix."""

    kind: Kind
    added: Sequence[str]
    removed: Sequence[str] = ()


@dataclass
class Used:
    """A skill, an agent or an MCP tool was used, by the agent or by the user."""

    key: str
    call: Call


@dataclass
class Called:
    key: str
    tool: str
    input: object
    """The call's input: text, or a value that can be written as JSON."""
    is_in_context: bool = True
    """Whether the call is part of the model's context."""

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
    """A step of the work began: a change to a file, a command, or a sub-agent's task. The key is that of its call."""

    key: str
    kind: Literal["file", "command", "search", "agent", "poll", "question"]
    """A `poll` asks how a job is doing. Its subject is the job's id, and its outcome is the job's.

    A `question` is put to the user, and `Replied` has the answer.
    """
    subject: str


@dataclass
class Detached:
    """The step with this key goes on in the background, as the job with the host's id `job`."""

    key: str
    job: str


@dataclass
class Finished:
    key: str
    """The key of the step, or the id of its job."""
    outcome: StepOutcome

    @classmethod
    def with_exit_code(cls, key: str, code: int, output: str) -> "Finished":
        if code == 0:
            return cls(key, "succeeded")
        if code < 0:  # The host ended it.
            return cls(key, "stopped")
        return cls(key, "failed_silently" if code == 1 and not reports_an_error(output[-10_000:]) else "failed")


@dataclass
class TaskChanged:
    """An item of the agent's task list was added or changed. A field that is None stays as it was."""

    key: str
    subject: str | None
    is_open: bool | None


@dataclass
class TasksListed:
    """The agent replaced its whole task list."""

    key: str
    open_subjects: Sequence[str]


@dataclass
class Branched:
    """The conversation continues from just before `position`: in `source` if it is a fork, otherwise in itself."""

    position: int
    source: str = ""


@dataclass
class TurnOrigin:
    """Says whether the rows from here on were copied into a fork from another conversation, with new times and keys."""

    is_copy: bool


@dataclass
class Compacted:
    pass


Step = Attempted | Detached | Finished | TaskChanged | TasksListed
Entry = (
    TurnOrigin
    | TurnBegan
    | Prompted
    | Said
    | Answered
    | Replied
    | Interrupted
    | Shown
    | Used
    | Called
    | Returned
    | Step
    | Branched
    | Compacted
)
