"""When the judge may be called, and when a prompt may wait for it."""

import hashlib
import os
import statistics
import time
from dataclasses import replace
from datetime import date

from spotter.catalog.stamps import stamp_of
from spotter.hook import Hook
from spotter.judges.protocol import JudgeError, unanswered
from spotter.model import Route
from spotter.store import audits, back_offs

RECENT_CALLS = 5
BACK_OFF_SECONDS = (10, 30, 120, 600)
LONGEST_BACK_OFF_SECONDS = 3600
# A sound judge can miss a quick turn or two. One that misses this many, for this long in all, is failing.
CALLED_OFF_IN_A_ROW = 3
UNANSWERED_SECONDS = 3
BACKING_OFF = "the judge is backing off"
BUDGET_SPENT = "the judge's budget is spent"


class Pacing:
    """For one hook's call to one judge."""

    def __init__(self, hook: Hook, judge_name: str) -> None:
        self._hook, self._db, self._judge_name = hook, hook.db, judge_name
        # Another window may have other credentials, and a change of settings or a new login may be the cure.
        files = [stamp_of(str(file)) for file in hook.host.account_files()]
        circumstances = (os.environ.get("SPOTTER_RELAY_ID"), judge_name, hook.settings.model_dump_json(), files)
        self._key = hashlib.sha256(ascii(circumstances).encode()).hexdigest()[:24]

    def why_not_ask(self) -> str:
        """Call it in the transaction that records the call, so that conversations cannot overspend together."""
        if time.time() < back_offs.get(self._db, self._key).retry_at:
            return BACKING_OFF
        daily_calls = self._hook.settings.judge_budget
        if audits.judge_calls_today(self._db) < daily_calls:
            return ""
        text = (
            f"Spotter has spent today's budget of {daily_calls} judge calls, and advises from local ranking alone "
            "until midnight. To allow more, raise judge_budget in config.toml."
        )
        self._hook.tell_once_in_all(f"budget {date.today()}", text)
        return BUDGET_SPENT

    def should_wait(self, route: Route) -> bool:
        wait = self._hook.settings.wait
        is_wanted = wait == "always" or (wait == "likely" and route == "wait")
        return is_wanted and self._is_quick()

    def note_answer(self) -> None:
        back_offs.clear(self._db, self._key)

    def note_failure(self, error: JudgeError) -> None:
        before = back_offs.get(self._db, self._key)
        usual = BACK_OFF_SECONDS[min(before.failures, len(BACK_OFF_SECONDS) - 1)]
        seconds = min(max(usual, error.retry_after), LONGEST_BACK_OFF_SECONDS)
        back_offs.save(
            self._db, self._key, replace(before, failures=before.failures + 1, retry_at=time.time() + seconds)
        )

    def note_called_off(self, open_seconds: float) -> JudgeError | None:
        """Return the failure that it amounts to, if any. The host says nothing of an API error that it is retrying."""
        before = back_offs.get(self._db, self._key)
        calls, seconds = before.called_off + 1, before.unanswered_seconds + open_seconds
        back_offs.save(self._db, self._key, replace(before, called_off=calls, unanswered_seconds=seconds))
        if calls >= CALLED_OFF_IN_A_ROW and seconds >= UNANSWERED_SECONDS:
            return unanswered(calls)
        return None

    def _is_quick(self) -> bool:
        """One slow answer among quick ones changes nothing, and one quick answer earns the waits back."""
        if back_offs.get(self._db, self._key).failures:
            return False
        latest_first = audits.recent_judge_ms(self._db, self._judge_name, RECENT_CALLS)
        limit = 1000 * self._hook.settings.wait_seconds
        return not latest_first or latest_first[0] <= limit or statistics.median(latest_first) <= limit
