"""The report's figures."""

import math
import time
from collections import Counter
from datetime import date, timedelta

from pydantic import BaseModel

from spotter.admin.diagnostics import latencies
from spotter.admin.history.summary import History
from spotter.admin.views import FindingView, Percentiles
from spotter.project import Project
from spotter.store import audits, findings, turns
from spotter.store.findings import Finding

Z = 1.96
MAX_FINDINGS = 1000


class Tally(BaseModel):
    name: str
    shown: int = 0
    adopted: int = 0


class Day(Tally):
    judge_calls: int = 0
    tokens: int = 0


class Estimate(BaseModel):
    """With its 95% interval."""

    value: float
    low: float
    high: float


class Group(Estimate):
    turns: int


class HoldOut(BaseModel):
    shown: Group
    withheld: Group
    difference: Estimate


class Summary(BaseModel):
    project: str | None
    days: int
    audits: dict[str, int]
    outcomes: dict[str, int]
    shown: int
    adopted: int
    by_day: list[Day]
    by_tool: list[Tally]
    latency_ms: dict[str, Percentiles]
    judge_calls: int
    judge_tokens: int
    judge_cost_usd: float | None
    never_used: list[str]
    holdout: HoldOut | None
    findings: list[FindingView]
    history: History


def summarise(project: Project, days: int, everywhere: bool, history: History) -> Summary:
    first_day, only = date.today() - timedelta(days - 1), None if everywhere else project.root
    start = time.mktime(first_day.timetuple())
    rows, found = audits.since(project.db, start, only), findings.newest(project.db, project=only, since=start)
    by_day = {(day := first_day + timedelta(n)): Day(name=day.isoformat()) for n in range(days)}
    by_tool: dict[str, Tally] = {}

    def day_of(timestamp: float) -> Day:
        return by_day[min(date.fromtimestamp(timestamp), date.today())]

    shown = [finding for finding in found if finding.delivery == "shown"]
    for finding in shown:
        for tally in (day_of(finding.created_at), by_tool.setdefault(finding.tool, Tally(name=finding.tool))):
            tally.shown += 1
            tally.adopted += finding.outcome == "adopted"
    for row in rows:
        day_of(row.created_at).judge_calls += row.judge is not None
        day_of(row.created_at).tokens += (row.input_tokens or 0) + (row.output_tokens or 0)
    costs = [row.cost_usd for row in rows if row.cost_usd is not None]
    used = turns.used_since(project.db, start, project.root)
    used |= {finding.label for finding in found if finding.outcome == "adopted"}  # Findings outlive turns.
    used |= {f"{tool.kind}:{tool.id}" for tool in history.tools if tool.uses}
    return Summary(
        project=only,
        days=days,
        audits=Counter(str(row.outcome) for row in rows),
        outcomes=Counter(str(finding.outcome) for finding in found),
        shown=len(shown),
        adopted=sum(finding.outcome == "adopted" for finding in shown),
        by_day=list(by_day.values()),
        by_tool=sorted(by_tool.values(), key=lambda tally: -tally.shown),
        latency_ms=latencies(rows),
        judge_calls=sum(day.judge_calls for day in by_day.values()),
        judge_tokens=sum(day.tokens for day in by_day.values()),
        judge_cost_usd=round(sum(costs), 4) if costs else None,
        never_used=[tool.id for tool in project.catalog.snapshot().tools if tool.label not in used],
        holdout=compare_hold_out(found),
        findings=[FindingView.of(finding) for finding in found[:MAX_FINDINGS]],
        history=history if project.settings.store_excerpts else _without_excerpts(history),
    )


def _without_excerpts(history: History) -> History:
    """A report is a file that stays."""
    return history.model_copy(update={"missed": [miss.model_copy(update={"excerpt": ""}) for miss in history.missed]})


def compare_hold_out(found: list[Finding]) -> HoldOut | None:
    """By turn, since that is what was drawn, and only from the time when turns were being drawn."""
    used: dict[str, dict[int, bool]] = {"shown": {}, "withheld": {}}
    for finding in found:
        if 0 < finding.holdout < 1 and finding.delivery in used and finding.outcome != "pending":
            group = used[finding.delivery]
            group[finding.turn] = group.get(finding.turn, False) or finding.outcome == "adopted"
    if not all(used.values()):
        return None
    a, b = (_wilson(sum(group.values()), len(group)) for group in used.values())
    gap = a.value - b.value  # Newcombe's interval for a difference of two shares.
    low = gap - math.hypot(a.value - a.low, b.high - b.value)
    high = gap + math.hypot(a.high - a.value, b.value - b.low)
    return HoldOut(shown=a, withheld=b, difference=Estimate(value=gap, low=low, high=high))


def _wilson(successes: int, count: int) -> Group:
    centre = (successes + Z**2 / 2) / (count + Z**2)
    margin = Z * math.sqrt(successes * (count - successes) / count + Z**2 / 4) / (count + Z**2)
    return Group(value=successes / count, low=centre - margin, high=centre + margin, turns=count)


def hold_out_verdict(holdout: HoldOut | None) -> str:
    if holdout is None:
        return "Adoption does not show cause. To measure that, set holdout = 0.2, which withholds a fifth of hints."
    gap = holdout.difference
    reading = "Hints make a difference." if gap.low > 0 or gap.high < 0 else "That is too uncertain to show an effect."
    return (
        f"The tool was used in {holdout.shown.value:.0%} of {holdout.shown.turns} turns with a hint, and in "
        f"{holdout.withheld.value:.0%} of {holdout.withheld.turns} without: {100 * gap.value:+.0f} points "
        f"(95% interval {100 * gap.low:+.0f} to {100 * gap.high:+.0f}). {reading}"
    )
