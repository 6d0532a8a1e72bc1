"""How much one hook may add to the agent's context. Past 10,000, both hosts swap the text for a preview."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

BUDGET = 9500
_SEPARATOR = 2


@dataclass(frozen=True)
class Room:
    measure: Callable[[str], int]
    """A text's size as the host counts it."""
    size: int = BUDGET

    def after(self, text: str) -> "Room":
        return Room(self.measure, self.size - (self.measure(text) + _SEPARATOR if text else 0))

    def at_most(self, size: int) -> "Room":
        return Room(self.measure, min(size, self.size))

    def fits(self, text: str) -> bool:
        return self.measure(text) <= self.size

    def fill(self, render: Callable[[int], str], amounts: range) -> str:
        """The text for the largest amount that fits, or nothing."""
        fitting = bisect_left(amounts, True, key=lambda amount: not self.fits(render(amount)))
        return render(amounts[fitting - 1]) if fitting else ""
