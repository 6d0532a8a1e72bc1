"""When the judge may be called, and when a prompt may wait for it."""

import math
import statistics
import time
from datetime import date

from spotter.store import audits, notices
from spotter.store.database import Database

WAIT_SECONDS = 3.0
RECENT_CALLS = 5
BACK_OFF_SECONDS = (10, 30, 120, 600)
MARGIN_SECONDS = 0.5


class Patience:
    """How long the host will still listen for one hook's answer."""

    def __init__(self, seconds: float = math.inf) -> None:
        self._deadline = time.monotonic() + seconds

    def allows(self, seconds: float) -> float:
        return max(min(seconds, self._deadline - time.monotonic() - MARGIN_SECONDS), 0)

    def give_up(self) -> None:
        self._deadline = 0

    @property
    def has_run_out(self) -> bool:
        return time.monotonic() >= self._deadline


class Pacing:
    """Back-off is per worker: another conversation may have other credentials."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._failures = 0
        self._retry_at = 0.0

    def why_not(self, budget: int) -> str:
        """Call it in the transaction that records the call, so that conversations cannot overspend together."""
        if time.monotonic() < self._retry_at:
            return "the judge is backing off"
        if audits.judge_calls_today(self._db) < budget:
            return ""
        text = (
            f"Spotter has spent today's budget of {budget} judge calls, and advises from local ranking alone "
            "until midnight. To allow more, raise judge_budget in config.toml."
        )
        notices.post(self._db, notices.ANY_CONVERSATION, f"budget {date.today()}", text)
        return "the judge's budget is spent"

    def is_quick(self, judge: str) -> bool:
        recent = audits.recent_judge_ms(self._db, judge, RECENT_CALLS)
        return not self._failures and (not recent or statistics.median(recent) <= 1000 * WAIT_SECONDS)

    def succeeded(self) -> None:
        self._failures = 0

    def failed(self) -> None:
        self._retry_at = time.monotonic() + BACK_OFF_SECONDS[min(self._failures, len(BACK_OFF_SECONDS) - 1)]
        self._failures += 1
