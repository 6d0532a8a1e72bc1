"""How long the host will still listen for one hook's answer."""

import math
import time
from collections.abc import Callable

MARGIN_SECONDS = 0.5


class Deadline:
    def __init__(self, seconds: float = math.inf, on_extension: Callable[[float], None] = lambda seconds: None) -> None:
        self._at = time.monotonic() + seconds
        self._on_extension = on_extension

    def extend(self, seconds: float) -> None:
        """For a wait that the user has chosen. The usual limit is short, so that a stuck worker costs little."""
        if not self.has_passed:
            self._at += seconds
            self._on_extension(seconds)

    def allows(self, seconds: float) -> float:
        """As much of `seconds` as still leaves time to answer."""
        left = self._at - time.monotonic() - MARGIN_SECONDS
        return max(min(seconds, left), 0)

    def cancel(self) -> None:
        self._at = 0

    @property
    def has_passed(self) -> bool:
        return time.monotonic() >= self._at
