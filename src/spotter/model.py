"""The values that every layer shares."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, NamedTuple

Kind = Literal["mcp", "skill", "agent"]
Stage = Literal["user_input", "tool_choice", "turn_end"]
Route = Literal["wait", "background", "skip"]
Way = Literal["host", "process", "process-per-call", "http"]
"""How a question reached the judge."""


@dataclass(frozen=True, slots=True)
class Tool:
    id: str
    """The name that the host calls it by. A skill and an agent may share one."""
    kind: Kind
    name: str
    description: str
    server: str | None = None
    source: str = ""
    """The file that defines it, or that configures its server."""
    background: str = ""
    """What its server says about itself."""
    deferred: bool = False
    """The model sees only its name until it loads the schema."""
    plugin: str = ""
    """The one that brought it, where its id and its server's name do not say."""

    @property
    def label(self) -> str:
        """Its kind and id, such as `skill:deploy`. Unlike the id, it is unique in a catalog."""
        return f"{self.kind}:{self.id}"

    @property
    def owners(self) -> set[str]:
        """What people call its server and its plugin."""
        if self.server:
            parts = self.server.removeprefix("plugin:").split(":")
            return {self.server, *parts, self.plugin} - {""}
        prefix, colon, _ = self.id.partition(":")
        return {prefix} if colon else set()

    @property
    def names(self) -> tuple[str, ...]:
        """The names that a mute's pattern is held against."""
        return (self.id, self.name, *self.owners)

    def matches(self, pattern: str) -> bool:
        return any(name == pattern or fnmatchcase(name, pattern) for name in self.names)


@dataclass(frozen=True)
class ProjectRule:
    when: str
    """May be empty if it has paths or commands."""
    tools: tuple[Tool, ...]
    """One tool, or all of a server or plugin."""
    paths: tuple[str, ...] = ()
    """Git-style patterns from the repository's root."""
    commands: tuple[str, ...] = ()
    """The words that a shell command starts with."""

    @property
    def occasion(self) -> str:
        """All that it applies to, in words."""
        parts = [self.when] if self.when else []
        if self.paths:
            parts.append(f"work on {', '.join(self.paths)}")
        if self.commands:
            parts.append(f"running {', '.join(self.commands)}")
        return "; ".join(parts)


@dataclass(frozen=True)
class Guidance:
    """What a project's files say about its tools. None of its words may reach the agent."""

    muted: frozenset[str] = frozenset()
    """By label, as are those that are ruled out."""
    rules: tuple[ProjectRule, ...] = ()
    sentences: tuple[str, ...] = ()
    """Of the agent's instruction files, those that name a tool."""
    ruled_out: frozenset[str] = frozenset()
    sole: tuple[ProjectRule, ...] = ()
    """Tools that those sentences make the only one for a job."""


NO_GUIDANCE = Guidance()


class Period(NamedTuple):
    since: float
    until: float


@dataclass(frozen=True)
class Exchange:
    prompt: str
    reply: str = ""
    started_at: float = 0
    ended_at: float = math.inf
    """If the transcript gives no times, it may have happened at any."""


@dataclass(frozen=True)
class StandingQuestion:
    """What the judge is asked about the user's standing instructions, in the call that it gets anyway."""

    kept: tuple[str, ...] = ()
    sentences: tuple[str, ...] = ()
    """Those of the prompt, and of earlier ones that got no verdict. Any of them may be a new instruction."""


@dataclass(frozen=True)
class StandingAnswer:
    """Each text is one of the question's own."""

    new: tuple[str, ...] = ()
    withdrawn: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()


@dataclass(frozen=True)
class ExtraQuestion:
    """A question that the audit adds to its call to the judge."""

    question: StandingQuestion
    settle: Callable[[StandingAnswer | None], None]
    """Gets the answer, or None if no judge gave one, maybe after the hook's reply. Only the first call counts."""


@dataclass(frozen=True)
class Request:
    """What one audit looks at: a prompt, or with `reply`, the end of a turn."""

    prompt: str
    reply: str | None = None
    used: frozenset[str] = frozenset()
    earlier: tuple[Exchange, ...] = ()
    in_use: frozenset[str] = frozenset()
    """Ids of the tools called in the last few turns, and of loaded skills. `used` has those of this turn."""
    calls: tuple[str, ...] | None = None
    """With a reply, all that the agent called in this turn, in short and oldest first. None if that is not known."""
    pasted: str = ""
    """What the host marked as pasted. It is evidence, and no part of `prompt`."""
    standing: StandingQuestion | None = None
    follows_open_work: bool = False
    """Whether a bare "go on" could now set work in motion."""

    @property
    def stage(self) -> Stage:
        return "user_input" if self.reply is None else "turn_end"


@dataclass(frozen=True)
class Advice:
    tool: Tool
    score: float
    source: Literal["local", "judge"]
    reason: str
    is_asked_for: bool = False
    """The user named it."""
    later_steps: tuple[Tool, ...] = ()
    """Further tools of its server, for the same job."""
    private_reason: str = ""
    """The judge's own words, where `reason` stands in for them. Only the user is shown these."""

    @property
    def steps(self) -> tuple[Tool, ...]:
        return (self.tool, *self.later_steps)


@dataclass(frozen=True)
class Usage:
    """What one judge call took, as far as its host reports it."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        """What the first call did not report stays unknown."""
        return Usage(
            self.input_tokens and self.input_tokens + (other.input_tokens or 0),
            self.output_tokens and self.output_tokens + (other.output_tokens or 0),
            self.cost_usd and self.cost_usd + (other.cost_usd or 0),
        )


@dataclass(frozen=True)
class Candidates:
    """What a judge chooses from, best first."""

    shortlist: Sequence[Tool]
    """These are described."""
    others: Sequence[Tool] = ()
    built_in: str = ""
    """What the agent can do without any of them."""
    rules: Sequence[ProjectRule] = ()
    instructions: Sequence[str] = ()
    """Sentences of the agent's instruction files."""


def ids_of(labels: Iterable[str]) -> frozenset[str]:
    return frozenset(label.partition(":")[2] for label in labels)


def project_root(folder: Path) -> Path:
    """The checkout that holds `folder`, or the folder itself outside one."""
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), folder)
