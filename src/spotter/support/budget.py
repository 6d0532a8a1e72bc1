"""Limits how much one hook adds to the agent's context. Above a size of 10,000, both hosts show only a preview."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass

CONTEXT_SIZE = 9500
_SEPARATOR_SIZE = 2


@dataclass(frozen=True)
class Budget:
    measure: Callable[[str], int]
    """Returns a text's size as the host counts it."""
    size: int = CONTEXT_SIZE

    def after(self, text: str) -> "Budget":
        if not text:
            return self
        return Budget(self.measure, self.size - self.measure(text) - _SEPARATOR_SIZE)

    def at_most(self, size: int) -> "Budget":
        return Budget(self.measure, min(size, self.size))

    def fits(self, text: str) -> bool:
        return self.measure(text) <= self.size

    def fill(self, render: Callable[[int], str], amounts: range) -> str:
        """Return `render(amount)` for the largest amount whose text fits, or "" if none does."""
        fitting = bisect_left(amounts, True, key=lambda amount: not self.fits(render(amount)))
        return render(amounts[fitting - 1]) if fitting else ""
