"""The report on whether Spotter helps, as figures or as one self-contained page."""

import math
import re
from datetime import date, timedelta

from markupsafe import Markup
from pydantic import BaseModel

from spotter.audit.browse import STAGES, FindingView
from spotter.command_line import command
from spotter.history.summary import HistoryReport
from spotter.project import Project
from spotter.status.diagnostics import audits_in_words
from spotter.store import findings, tallies, turns
from spotter.store.tallies import Hints, JudgeCost, JudgeUse, Percentiles
from spotter.support.files import short_path
from spotter.support.layout import as_fields, as_table
from spotter.support.text import count, start_of_days, valid_unicode

Z = 1.96  # The normal quantile for a 95% interval.
MAX_FINDINGS = 1000
FIRST_FEW = 6
DAYS_FOR_A_CHART = 4
_AFTER_A_SEPARATOR = re.compile(r"(?<=[_:/@])(?![_:/@])")


class Tally(BaseModel):
    name: str
    shown: int = 0
    adopted: int = 0


class Day(Tally):
    judge_calls: int = 0
    tokens: int = 0


class Interval(BaseModel):
    """A share, with its 95% interval."""

    value: float
    low: float
    high: float


class HoldOutGroup(Interval):
    turns: int


class HoldOut(BaseModel):
    shown: HoldOutGroup
    withheld: HoldOutGroup
    difference: Interval


class Report(BaseModel):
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
    judge_cost: JudgeCost
    judge_cost_today: JudgeCost
    never_used: list[str]
    holdout: HoldOut | None
    findings: list[FindingView]
    history: HistoryReport


def report_of(project: Project, history: HistoryReport) -> Report:
    db = project.db
    only = history.project
    first_day = date.today() - timedelta(history.days - 1)
    start = start_of_days(history.days)
    hints = tallies.hints(db, start, only)
    judge_use = tallies.judge_use(db, start, only)
    cost = tallies.judge_cost(db, start, only)
    used = turns.used_since(db, start, project.checkouts if only else None)
    used |= {f"{tool.kind}:{tool.id}" for tool in history.tools if tool.uses}
    latest = findings.newest(db, project=only, since=start, limit=MAX_FINDINGS)
    return Report(
        project=only,
        days=history.days,
        audits=tallies.audits_by_outcome(db, start, only),
        outcomes=tallies.findings_by(db, "outcome", start, only),
        shown=sum(hint.shown for hint in hints),
        adopted=sum(hint.adopted for hint in hints),
        by_day=_by_day([first_day + timedelta(n) for n in range(history.days)], hints, judge_use),
        by_tool=_by_tool(hints),
        latency_ms=tallies.latencies(db, start, only),
        judge_calls=cost.calls,
        judge_tokens=cost.input_tokens + cost.output_tokens,
        judge_cost_usd=cost.usd if cost.calls else None,
        judge_cost=cost,
        judge_cost_today=tallies.judge_cost(db, start_of_days(1), only),
        never_used=[tool.id for tool in project.catalog.snapshot.tools if tool.label not in used],
        holdout=_compare_hold_out(tallies.hold_out_turns(db, start, only)),
        findings=[FindingView.of(finding) for finding in latest],
        history=history if project.settings.store_excerpts else _without_excerpts(history),
    )


def _by_day(dates: list[date], hints: list[Hints], judge_use: list[JudgeUse]) -> list[Day]:
    days = {day: Day(name=day.isoformat()) for day in dates}

    def day_of(timestamp: float) -> Day:
        return days[min(date.fromtimestamp(timestamp), dates[-1])]

    for hint in hints:
        day = day_of(hint.at)
        day.shown += hint.shown
        day.adopted += hint.adopted
    for use in judge_use:
        day = day_of(use.at)
        day.judge_calls += use.calls
        day.tokens += use.tokens
    return list(days.values())


def _by_tool(hints: list[Hints]) -> list[Tally]:
    tools: dict[str, Tally] = {}
    for hint in hints:
        tally = tools.setdefault(hint.tool, Tally(name=hint.tool))
        tally.shown += hint.shown
        tally.adopted += hint.adopted
    return sorted(tools.values(), key=lambda tally: -tally.shown)


def _without_excerpts(history: HistoryReport) -> HistoryReport:
    """Blank the excerpts for a user who does not store them, since a report's file would keep them."""
    return history.model_copy(update={"missed": [miss.model_copy(update={"excerpt": ""}) for miss in history.missed]})


def _compare_hold_out(drawn: dict[str, tuple[int, int]]) -> HoldOut | None:
    """Compare shown with withheld hints. The unit is the turn, since whole turns are withheld at random."""
    if "shown" not in drawn or "withheld" not in drawn:
        return None
    a = _wilson(*drawn["shown"])
    b = _wilson(*drawn["withheld"])
    gap = a.value - b.value  # Newcombe's interval for a difference of two shares.
    low = gap - math.hypot(a.value - a.low, b.high - b.value)
    high = gap + math.hypot(a.high - a.value, b.value - b.low)
    return HoldOut(shown=a, withheld=b, difference=Interval(value=gap, low=low, high=high))


def _wilson(successes: int, count: int) -> HoldOutGroup:
    centre = (successes + Z**2 / 2) / (count + Z**2)
    margin = Z * math.sqrt(successes * (count - successes) / count + Z**2 / 4) / (count + Z**2)
    return HoldOutGroup(value=successes / count, low=centre - margin, high=centre + margin, turns=count)


def _effect_in_words(holdout: HoldOut | None) -> str:
    if holdout is None:
        return "Adoption does not show cause. To measure that, set holdout = 0.2, which withholds a fifth of hints."
    gap = holdout.difference
    reading = "Hints make a difference." if gap.low > 0 or gap.high < 0 else "That is too uncertain to show an effect."
    return (
        f"The tool was used in {holdout.shown.value:.0%} of {holdout.shown.turns} turns with a hint, and in "
        f"{holdout.withheld.value:.0%} of {holdout.withheld.turns} without: {100 * gap.value:+.0f} points "
        f"(95% interval {100 * gap.low:+.0f} to {100 * gap.high:+.0f}). {reading}"
    )


def _own_figures(report: Report) -> dict[str, str]:
    latencies = (
        f"{name} {times.median:,.0f} ms (95th percentile {times.p95:,.0f})" for name, times in report.latency_ms.items()
    )
    return {
        "Audits": audits_in_words(report.audits),
        "Judge": str(report.judge_cost),
        "Judge today": str(report.judge_cost_today),
        "Median time": ", ".join(latencies),
        "Effect": _effect_in_words(report.holdout),
    }


def render_page(report: Report) -> str:
    import jinja2  # A worker loads this module for its commands, which need no page.

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("spotter.history", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters.update(short_path=short_path, breakable=_breakable, counted=count, number="{:,}".format)
    followed = [finding for finding in report.findings if (finding.delivery, finding.outcome) == ("shown", "adopted")]
    page = templates.get_template("report.html").render(
        report=report,
        examples={finding.tool: finding.excerpt for finding in reversed(followed)},
        charted=_days_to_chart(report.by_day),
        own_figures=_own_figures(report),
        stages=STAGES,
        first_few=FIRST_FEW,
        most_rows=MAX_FINDINGS,
    )
    return valid_unicode(page)


def _breakable(name: str) -> Markup:
    """Let a long id wrap at its separators. Joining escapes each part."""
    return Markup("<wbr>").join(_AFTER_A_SEPARATOR.split(name))


def _days_to_chart(days: list[Day]) -> list[Day]:
    """Return the days since the first hint, or none while too few days have hints to show a trend."""
    active = [day for day in days if day.shown]
    return days[days.index(active[0]) :] if len(active) >= DAYS_FOR_A_CHART else []


def report_text(report: Report) -> str:
    skipped = sum(miss.source == "judge" for miss in report.history.missed)
    removable = sum(group.never_needed_tokens for group in report.history.groups if group.disable)
    headline = {
        "Period": f"last {count(report.days, 'day')}, {short_path(report.project or 'all projects')}",
        "Caught": f"{count(report.adopted, 'hint')} followed, of {report.shown} shown",
        "Skipped": f"{count(skipped, 'time')} a tool was needed and not used",
        "Can go": f"{removable:,} tokens of every conversation. {command('history')} says which tools.",
    }
    text = as_fields(headline | _own_figures(report))
    if rows := [(tool.name, tool.shown, tool.adopted) for tool in report.by_tool[:10]]:
        text += "\n\n" + as_table(("Tool", "Shown", "Followed"), rows)
    return text
