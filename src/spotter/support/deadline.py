"""How long the host will still listen for one hook's answer."""

import math
import time

MARGIN_SECONDS = 0.5


class Deadline:
    def __init__(self, seconds: float = math.inf) -> None:
        self._at = time.monotonic() + seconds

    def allows(self, seconds: float) -> float:
        """As much of `seconds` as still leaves time to answer."""
        left = self._at - time.monotonic() - MARGIN_SECONDS
        return max(min(seconds, left), 0)

    def cancel(self) -> None:
        self._at = 0

    @property
    def has_passed(self) -> bool:
        return time.monotonic() >= self._at
