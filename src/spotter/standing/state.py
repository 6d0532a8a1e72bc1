"""What is remembered of a live conversation, beside its stored instructions."""

from collections import deque
from dataclasses import dataclass, field

from spotter.hook import Hook
from spotter.model import StandingAnswer

REPEAT_TURNS = 10
REPEAT_CALLS = 40


@dataclass
class OpenQuestion:
    """A prompt whose verdict has yet to be applied. A command that is typed meanwhile outranks that verdict."""

    hook: Hook
    sentences: tuple[str, ...]
    is_settled: bool = False
    answer: StandingAnswer | None = None
    kept_since: set[str] = field(default_factory=set)
    was_cleared_since: bool = False


@dataclass
class StandingState:
    turns_unsaid: int = 0
    calls_unsaid: int = 0
    may_be_lost: bool = True
    """True at first, since a conversation that is new to this worker may be a resumed one."""
    broken: tuple[str, ...] = ()
    was_amended: bool = False
    open_questions: deque[OpenQuestion] = field(default_factory=deque)
    """In the order of their prompts."""

    @property
    def is_due(self) -> bool:
        return self.may_be_lost or self.turns_unsaid >= REPEAT_TURNS or self.calls_unsaid >= REPEAT_CALLS

    def note_said(self) -> None:
        self.turns_unsaid = self.calls_unsaid = 0
        self.may_be_lost = False
