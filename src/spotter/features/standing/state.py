"""What is remembered of a live conversation, beside its stored instructions."""

from dataclasses import dataclass

REPEAT_TURNS = 10
REPEAT_CALLS = 40


@dataclass
class StandingState:
    turns_unsaid: int = 0
    calls_unsaid: int = 0
    may_be_lost: bool = True
    """True at first, since a conversation that is new to this worker may be a resumed one."""
    broken: tuple[str, ...] = ()
    was_amended: bool = False

    @property
    def is_due(self) -> bool:
        return self.may_be_lost or self.turns_unsaid >= REPEAT_TURNS or self.calls_unsaid >= REPEAT_CALLS

    def note_said(self) -> None:
        self.turns_unsaid = self.calls_unsaid = 0
        self.may_be_lost = False
