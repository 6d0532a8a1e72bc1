"""The suggestions that each part of the ranker makes, and how to choose between tools for the same job."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from spotter.model import THRESHOLD
from spotter.rank.embedding import Floats
from spotter.rank.gate import UNSURE

Basis = Literal["name", "rule", "mention", "routine", "need", "history", "description"]

WORTH_A_WAIT = 0.8
"""The value of `Suggestion.likely` for which a prompt should wait for the judge."""
TIE_BREAK = 0.02
HABIT_WEIGHT = 0.5


@dataclass(frozen=True)
class Suggestion:
    row: int
    """The tool's place in the index."""
    basis: Basis
    score: float
    """The confidence that this is the right tool. At `THRESHOLD` or above, the tool is advised."""
    likely: float
    """The confidence that some tool is needed. At `THRESHOLD` or above, the prompt waits for the judge."""
    subject: str = ""
    """The name of the need, or the title of the routine, that the tool is suggested for."""
    was_unwanted: bool = False
    """Whether the suggestion was capped because its tool was unwanted on similar prompts."""

    @property
    def is_sure(self) -> bool:
        return self.score >= THRESHOLD

    def capped(self) -> "Suggestion":
        """A copy that is too weak for advice, but that the judge still sees. The ranker rejects tools only this way."""
        return replace(self, score=min(self.score, UNSURE))


def all_capped(suggestions: Iterable[Suggestion]) -> list[Suggestion]:
    return [suggestion.capped() for suggestion in suggestions]


@dataclass(frozen=True)
class Preference:
    """Chooses between tools that do the same job. Each field has one value per tool."""

    by_description: Floats
    by_habit: Floats

    def best(self, fits: dict[int, float], description_weight: float = TIE_BREAK) -> int:
        def worth(row: int) -> float:
            return float(fits[row] + description_weight * self.by_description[row] + HABIT_WEIGHT * self.by_habit[row])

        return max(fits, key=worth)

    def best_of_equals(self, rows: Iterable[int]) -> int:
        return self.best(dict.fromkeys(rows, 0))
