"""When the judge may be called, and when a prompt may wait for it."""

import statistics
from datetime import date

from spotter.judges.owner import GuardedJudge
from spotter.store import audits, notices
from spotter.store.database import Database

WAIT_SECONDS = 3.0
RECENT_CALLS = 5


def why_not_ask(db: Database, judge: GuardedJudge) -> str:
    """Call it in the transaction that records the call, so that conversations cannot overspend together."""
    if judge.is_backing_off:
        return "the judge is backing off"
    daily_calls = judge.settings.judge_budget
    if audits.judge_calls_today(db) < daily_calls:
        return ""
    text = (
        f"Spotter has spent today's budget of {daily_calls} judge calls, and advises from local ranking alone "
        "until midnight. To allow more, raise judge_budget in config.toml."
    )
    notices.post(db, notices.ANY_CONVERSATION, f"budget {date.today()}", text)
    return "the judge's budget is spent"


def is_quick(db: Database, judge: GuardedJudge) -> bool:
    if judge.failures_in_a_row:
        return False
    recent = audits.recent_judge_ms(db, judge.name, RECENT_CALLS)
    return not recent or statistics.median(recent) <= 1000 * WAIT_SECONDS
