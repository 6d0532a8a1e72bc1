"""When the judge may be called, when a prompt may wait for it, and when a hint would be noise."""

import hashlib
import os
import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Self

from spotter.audit.reasons import Reason
from spotter.catalog.disk import stamp_of
from spotter.hook import Hook
from spotter.judges.base import JudgeError, unanswered
from spotter.judges.registry import MOST_OF_PLAN_PERCENT, GuardedJudge
from spotter.model import THRESHOLD, Advice
from spotter.store import audits, findings
from spotter.store.database import Database
from spotter.store.retention import DAY
from spotter.store.turns import TurnRow
from spotter.support.text import local_time

RECENT_CALLS = 5
BACK_OFF_SECONDS = (10, 30, 120, 600)
LONGEST_BACK_OFF_SECONDS = 3600
# A short turn may end before a healthy judge answers. It counts as a failure after this many calls and seconds in all.
CALLED_OFF_IN_A_ROW = 3
UNANSWERED_SECONDS = 3

RECENT_TURNS = 6
"""A hint counts as recent in its own turn and the five after it."""
FREE_IGNORES = 2
WRONG_COUNTS_AS = 3
MEMORY_SECONDS = 30 * DAY
HEADROOM_KEPT = 0.6
"""Each further ignored hint shrinks the gap between the score that a tool needs and 1 to this share."""


class JudgeLimits:
    """Decides whether one hook may ask the judge and wait for it, and keeps the back-off."""

    def __init__(self, hook: Hook, judge: GuardedJudge) -> None:
        self.judge = judge
        self._hook = hook
        self._db = hook.db
        # The back-off is kept per window, settings and login, since a change in any of them may end the failures.
        files = [stamp_of(str(file)) for file in hook.host.hooks.account_files()]
        circumstances = (os.environ.get("SPOTTER_RELAY_ID"), judge.name, repr(hook.settings), files)
        self._key = hashlib.sha256(ascii(circumstances).encode()).hexdigest()[:24]

    @classmethod
    def of(cls, hook: Hook) -> Self | None:
        """Return the limits of this hook's judge, or None if the judge is off or the hook is a sub-agent's."""
        judge = None if hook.event.agent else hook.project.judge()
        return cls(hook, judge) if judge else None

    def why_not_ask(self) -> Reason | None:
        """Why the judge may not be called now. Call it in the transaction that records the call."""
        if time.time() < audits.load_back_off(self._db, self._key).retry_at:
            return Reason.backing_off
        if until := self.judge.stands_down_until():
            self._hook.tell_once_in_all(f"plan until {until}", f"Spotter: {standing_down_text(until)}")
            return Reason.plan_nearly_spent
        daily_calls = self._hook.settings.judge_budget
        if audits.judge_calls_today(self._db) < daily_calls:
            return None
        text = (
            f"Spotter has spent today's budget of {daily_calls} judge calls, and advises from local ranking alone "
            "until midnight. To allow more, raise judge_budget in config.toml."
        )
        self._hook.tell_once_in_all(f"budget {date.today()}", text)
        return Reason.budget_spent

    def is_worth_a_wait(self) -> bool:
        """Whether waiting is allowed and the judge has been answering in time, on its last call or at the median."""
        if self._hook.settings.wait == "never" or audits.load_back_off(self._db, self._key).failures:
            return False
        latest_first = audits.recent_judge_ms(self._db, self.judge.name, RECENT_CALLS)
        limit = 1000 * self._hook.settings.wait_seconds
        return not latest_first or latest_first[0] <= limit or statistics.median(latest_first) <= limit

    def note_answer(self) -> None:
        audits.clear_back_off(self._db, self._key)

    def tell_if_always_slow(self) -> None:
        """Tell the user once if each of the latest verdicts took longer than a prompt may wait."""
        latest_first = audits.recent_judge_ms(self._db, self.judge.name, CALLED_OFF_IN_A_ROW)
        limit = 1000 * max(self._hook.settings.wait_seconds, UNANSWERED_SECONDS)
        if len(latest_first) == CALLED_OFF_IN_A_ROW and min(latest_first) > limit:
            text = (
                f"Spotter: The judge takes about {statistics.median(latest_first) / 1000:.0f} s, so it misses short "
                f"turns. {self.judge.remedy_if_slow}"
            )
            self._hook.tell_once_in_all(f"slow {self.judge.name}", text)

    def note_failure(self, error: JudgeError) -> None:
        before = audits.load_back_off(self._db, self._key)
        usual = BACK_OFF_SECONDS[min(before.failures, len(BACK_OFF_SECONDS) - 1)]
        seconds = min(max(usual, error.retry_after), LONGEST_BACK_OFF_SECONDS)
        audits.save_back_off(
            self._db, self._key, replace(before, failures=before.failures + 1, retry_at=time.time() + seconds)
        )

    def note_called_off(self, open_seconds: float) -> JudgeError | None:
        """Count a call that the turn's end cut off, and return the failure that it amounts to, if any.

        Such calls are the only sign of an API error that the host keeps retrying, since it does not report one.
        """
        if 1000 * open_seconds < audits.latest_answer_ms(self._db, self.judge.name):
            return None  # A judge that is merely slow had no time to answer, and is still of use in longer turns.
        before = audits.load_back_off(self._db, self._key)
        calls = before.called_off + 1
        seconds = before.unanswered_seconds + open_seconds
        audits.save_back_off(self._db, self._key, replace(before, called_off=calls, unanswered_seconds=seconds))
        if calls >= CALLED_OFF_IN_A_ROW and seconds >= UNANSWERED_SECONDS:
            return unanswered(calls)
        return None


def standing_down_text(until: float) -> str:
    return (
        f"Over {MOST_OF_PLAN_PERCENT}% of your plan's limit is used, so the judge stands down until it resets, at "
        f"{local_time(until):%a %H:%M}. Local ranking goes on."
    )


def is_a_repeat(db: Database, turn: TurnRow, advice: Advice, this_turn_too: bool) -> bool:
    """Whether the tool was named too recently. The judge has read the earlier turns, so it gets a second try."""
    recent = findings.in_context(db, turn, RECENT_TURNS)
    named = [finding for finding in recent if advice.tool.label in finding.labels]
    if this_turn_too and any(finding.turn == turn.id for finding in named):
        return True
    earlier = [finding for finding in named if finding.turn != turn.id]
    if advice.is_asked_for:
        return False
    if advice.source == "judge" and len({finding.turn for finding in earlier}) == 1:
        return any(finding.outcome == "adopted" or finding.feedback == "wrong" for finding in earlier)
    return bool(earlier)


def is_often_ignored(db: Database, checkouts: Sequence[str], advice: Advice) -> bool:
    """Whether the tool's hints have been ignored too often for this score.

    Each ignored hint past the free ones raises the score that the tool needs, part of the way towards 1.
    """
    if advice.is_asked_for:
        return False
    ignores = _count_ignores(db, checkouts, advice) - FREE_IGNORES
    usual_threshold = THRESHOLD if advice.source == "local" else 0.0
    return ignores > 0 and advice.score < 1 - (1 - usual_threshold) * HEADROOM_KEPT**ignores


def _count_ignores(db: Database, checkouts: Sequence[str], advice: Advice) -> int:
    """Count the tool's ignored and wrong hints, back to the last that was adopted or marked useful."""
    by_turn: dict[int, int] = {}
    # The judge has read today's request, so only the last day's ignored hints count against its advice.
    ignores_since = time.time() - (DAY if advice.source == "judge" else MEMORY_SECONDS)
    for finding in findings.history(db, checkouts, advice, time.time() - MEMORY_SECONDS):
        if finding.feedback == "wrong":
            by_turn[finding.turn] = WRONG_COUNTS_AS
        elif finding.feedback == "useful" or finding.outcome == "adopted":
            break
        elif finding.outcome == "ignored" and finding.delivery == "shown" and not finding.agent:
            by_turn.setdefault(finding.turn, int(finding.created_at > ignores_since))
    return sum(by_turn.values())
