"""A reason to advise one tool, as each source of the ranker gives it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from spotter.rank.embedding import Floats
from spotter.rank.gate import ACT, UNSURE

Basis = Literal["name", "rule", "mention", "routine", "need", "history", "description"]

WORTH_A_WAIT = 0.8
"""The `likely` of a suggestion that a prompt should wait for."""
TIE_BREAK = 0.02
HABIT_WEIGHT = 0.5


@dataclass(frozen=True)
class Suggestion:
    row: int
    """The tool's place in the index."""
    basis: Basis
    score: float
    """How sure it is that this tool is the one. From `ACT`, that is enough for advice."""
    likely: float
    """How likely it is that some tool is needed. From `ACT`, a prompt waits for the judge."""
    subject: str = ""
    """The need, or the routine's title."""
    was_unwanted: bool = False
    """It would be sure, had it not gone unwanted on prompts like this one."""

    @property
    def is_sure(self) -> bool:
        return self.score >= ACT

    def capped(self) -> "Suggestion":
        """The same, too weak for advice, though the judge still sees it. This is the ranker's one way to say no."""
        return replace(self, score=min(self.score, UNSURE))


def all_capped(suggestions: Iterable[Suggestion]) -> list[Suggestion]:
    return [suggestion.capped() for suggestion in suggestions]


@dataclass(frozen=True)
class Preference:
    """What chooses between tools for one job. Each has a value per tool."""

    by_description: Floats
    by_habit: Floats

    def best(self, fits: dict[int, float], description_weight: float = TIE_BREAK) -> int:
        def worth(row: int) -> float:
            return float(fits[row] + description_weight * self.by_description[row] + HABIT_WEIGHT * self.by_habit[row])

        return max(fits, key=worth)

    def best_of_equals(self, rows: Iterable[int]) -> int:
        return self.best(dict.fromkeys(rows, 0))
