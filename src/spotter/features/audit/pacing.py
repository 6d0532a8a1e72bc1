"""When the judge may be called, and when a prompt may wait for it."""

import statistics
from datetime import date

from spotter.judges.owner import GuardedJudge
from spotter.model import Route
from spotter.store import audits, notices
from spotter.store.database import Database

RECENT_CALLS = 5
BACKING_OFF = "the judge is backing off"
BUDGET_SPENT = "the judge's budget is spent"


def why_not_ask(db: Database, judge: GuardedJudge) -> str:
    """Call it in the transaction that records the call, so that conversations cannot overspend together."""
    if judge.is_backing_off:
        return BACKING_OFF
    daily_calls = judge.settings.judge_budget
    if audits.judge_calls_today(db) < daily_calls:
        return ""
    text = (
        f"Spotter has spent today's budget of {daily_calls} judge calls, and advises from local ranking alone "
        "until midnight. To allow more, raise judge_budget in config.toml."
    )
    notices.post(db, notices.ANY_CONVERSATION, f"budget {date.today()}", text)
    return BUDGET_SPENT


def should_wait(db: Database, judge: GuardedJudge, route: Route) -> bool:
    wait = judge.settings.wait
    is_wanted = wait == "always" or (wait == "likely" and route == "wait")
    return is_wanted and _is_quick(db, judge)


def _is_quick(db: Database, judge: GuardedJudge) -> bool:
    """One slow answer among quick ones changes nothing, and one quick answer earns the waits back."""
    if judge.failures_in_a_row:
        return False
    latest_first = audits.recent_judge_ms(db, judge.name, RECENT_CALLS)
    limit = 1000 * judge.settings.wait_seconds
    return not latest_first or latest_first[0] <= limit or statistics.median(latest_first) <= limit
