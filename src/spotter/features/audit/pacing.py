"""When the judge may be called, and when a prompt may wait for it."""

import statistics
import time
from datetime import date

from spotter.store import audits, notices
from spotter.store.database import Database

WAIT_SECONDS = 3.0
RECENT_CALLS = 5
BACK_OFF_SECONDS = (10, 30, 120, 600)


class Pacing:
    """Back-off is per worker: another conversation may have other credentials."""

    def __init__(self) -> None:
        self._failures = 0
        self._retry_at = 0.0

    def why_not(self, db: Database, budget: int) -> str:
        """Call it in the transaction that records the call, so that conversations cannot overspend together."""
        if time.monotonic() < self._retry_at:
            return "the judge is backing off"
        if audits.judge_calls_today(db) < budget:
            return ""
        text = (
            f"Spotter has spent today's budget of {budget} judge calls, and advises from local ranking alone "
            "until midnight. To allow more, raise judge_budget in config.toml."
        )
        notices.post(db, notices.ANY_CONVERSATION, f"budget {date.today()}", text)
        return "the judge's budget is spent"

    def is_quick(self, db: Database, judge: str) -> bool:
        recent = audits.recent_judge_ms(db, judge, RECENT_CALLS)
        return not self._failures and (not recent or statistics.median(recent) <= 1000 * WAIT_SECONDS)

    def succeeded(self) -> None:
        self._failures = 0

    def failed(self) -> None:
        self._retry_at = time.monotonic() + BACK_OFF_SECONDS[min(self._failures, len(BACK_OFF_SECONDS) - 1)]
        self._failures += 1
