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

THRESHOLD = 0.5
"""The score from which local ranking advises a tool, or has a prompt wait for the judge."""
PATTERN_CHARS = 200
"""The longest pattern of a mute. Matching takes time in proportion to it."""


@dataclass(frozen=True, slots=True)
class Tool:
    id: str
    """The name that the host calls the tool by. A skill and an agent may have the same id."""
    kind: Kind
    name: str
    description: str
    server: str | None = None
    source: str = ""
    """The file that defines the tool, or that configures its server."""
    background: str = ""
    """What the tool's server says about itself."""
    deferred: bool = False
    """Whether the model sees only the tool's name until it loads the schema."""
    plugin: str = ""
    """The plugin that provides the tool, if neither the id nor the server's name shows it."""

    def __hash__(self) -> int:
        return hash(self.id)  # An audit hashes every tool many times, and the id nearly always tells two apart.

    @property
    def label(self) -> str:
        """The tool's kind and id, such as `skill:deploy`. Unlike the id, the label is unique in a catalog."""
        return f"{self.kind}:{self.id}"

    @property
    def owners(self) -> set[str]:
        """The names that people use for the tool's server and plugin."""
        if self.server:
            parts = self.server.removeprefix("plugin:").split(":")
            return {self.server, *parts, self.plugin} - {""}
        prefix, colon, _ = self.id.partition(":")
        return {prefix if colon else self.plugin} - {""}

    @property
    def common_id(self) -> str:
        """The id as most hosts spell it, so that a team's rules and mutes hold on every host."""
        if self.server:
            return self.id if self.id.startswith("mcp__") else f"mcp__{self.server}__{self.name}".replace(".", "_")
        return f"{self.plugin}:{self.name}" if self.plugin else self.id

    @property
    def names(self) -> tuple[str, ...]:
        """The names that a mute's pattern is matched against."""
        return (self.id, self.common_id, self.name, *self.owners)

    def matches(self, pattern: str) -> bool:
        return any(name == pattern or fnmatchcase(name, pattern) for name in self.names)


@dataclass(frozen=True)
class ProjectRule:
    when: str
    """When to use the tools, in the rule author's words. It may be empty if the rule has paths or commands."""
    tools: tuple[Tool, ...]
    """One tool, or all the tools of a server or plugin."""
    paths: tuple[str, ...] = ()
    """Git-style patterns from the repository's root."""
    commands: tuple[str, ...] = ()
    """The words that a shell command starts with."""
    before: bool = False
    """Whether a turn's first call with one of those paths or commands is turned back."""
    use: str = ""
    """The name that the rule's author gave for `tools`."""
    key: str = ""
    """Identifies a rule of `.spotter.toml` in the record of its firings."""

    @property
    def labels(self) -> set[str]:
        return {tool.label for tool in self.tools}

    @property
    def occasion(self) -> str:
        """Describe everything that the rule applies to."""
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
    """The labels of the muted tools."""
    rules: tuple[ProjectRule, ...] = ()
    sentences: tuple[str, ...] = ()
    """The sentences of the agent's instruction files that name a tool."""
    ruled_out: frozenset[str] = frozenset()
    """The labels of the tools that those sentences say not to use."""
    sole: tuple[ProjectRule, ...] = ()
    """A rule for each tool that those sentences name as the only one for a job."""


NO_GUIDANCE = Guidance()


class PlanLimit(NamedTuple):
    """One of the usage limits of the user's subscription."""

    percent_used: float
    resets_at: float


class Period(NamedTuple):
    since: float
    until: float


@dataclass(frozen=True)
class Exchange:
    prompt: str
    reply: str = ""
    started_at: float = 0
    ended_at: float = math.inf
    """If the transcript gives no times, the defaults make the exchange overlap every period."""


@dataclass(frozen=True)
class StandingQuestion:
    """What the judge is asked about the user's standing instructions, as part of an audit's call."""

    kept: tuple[str, ...] = ()
    sentences: tuple[str, ...] = ()
    """The sentences of this prompt and of earlier ones that got no verdict. Any of them may be a new instruction."""


@dataclass(frozen=True)
class StandingAnswer:
    """The judge's answer to a `StandingQuestion`. Every text in it is taken from the question."""

    new: tuple[str, ...] = ()
    withdrawn: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()


@dataclass(frozen=True)
class ExtraQuestion:
    """A question that the audit adds to its call to the judge."""

    question: StandingQuestion
    settle: Callable[[StandingAnswer | None], None]
    """Receives the answer, or None if no judge gave one, maybe after the hook's reply. Only the first call counts."""


@dataclass(frozen=True)
class Request:
    """What one audit looks at: a prompt, or with `reply`, the end of a turn."""

    prompt: str
    reply: str | None = None
    used: frozenset[str] = frozenset()
    earlier: tuple[Exchange, ...] = ()
    in_use: frozenset[str] = frozenset()
    """Ids of the tools called in the last few turns, and of loaded skills. `used` has those of this turn."""
    ignored: frozenset[str] = frozenset()
    """At a turn's end, the ids of the tools that a hint named and the agent did not use."""
    calls: tuple[str, ...] | None = None
    """At a turn's end, an outline of every call that the agent made, oldest first. None if the calls are not known."""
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
    """Whether the user named the tool."""
    later_steps: tuple[Tool, ...] = ()
    """Further tools of the same server that the job needs."""
    private_reason: str = ""
    """The judge's own words, if `reason` replaces them. They are shown only to the user."""

    @property
    def steps(self) -> tuple[Tool, ...]:
        return (self.tool, *self.later_steps)


@dataclass(frozen=True)
class Usage:
    """What one judge call cost, as far as its host reports it."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        """Add two calls' usage. A figure that the first call did not report stays unknown."""
        return Usage(
            self.input_tokens and self.input_tokens + (other.input_tokens or 0),
            self.output_tokens and self.output_tokens + (other.output_tokens or 0),
            self.cost_usd and self.cost_usd + (other.cost_usd or 0),
        )


@dataclass(frozen=True)
class Candidates:
    """The tools that a judge chooses from, best first."""

    shortlist: Sequence[Tool]
    others: Sequence[Tool] = ()
    built_in: str = ""
    """A description of what the agent can do with its built-in tools alone."""
    rules: Sequence[ProjectRule] = ()
    instructions: Sequence[str] = ()
    """Sentences of the agent's instruction files."""
    featured: Sequence[Tool] = ()
    """Tools that are described in full however they rank, because they are the ones that agents most often miss."""
    projects_own: frozenset[Tool] = frozenset()
    used_here: frozenset[str] = frozenset()
    """The ids of the tools that earlier prompts in this project called for."""


def ids_of(labels: Iterable[str]) -> frozenset[str]:
    return frozenset(label.partition(":")[2] for label in labels)


def is_checkout(folder: Path) -> bool:
    """Whether git takes `folder` for a checkout. The empty `.git` folders that Codex's sandbox makes do not count."""
    git = folder / ".git"
    return git.is_file() or (git / "HEAD").exists()


def project_root(folder: Path) -> Path:
    """The checkout that holds `folder`, or the folder itself outside one."""
    return next(filter(is_checkout, (folder, *folder.parents)), folder)
