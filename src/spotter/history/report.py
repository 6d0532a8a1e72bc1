"""The report on whether Spotter helps, as figures or as one self-contained page."""

import math
import re
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Self

from markupsafe import Markup
from pydantic import BaseModel, NonNegativeInt, computed_field, model_validator

from spotter.audit.browse import STAGES, FindingView
from spotter.command_line import command
from spotter.history.scan import Scan
from spotter.history.summary import HistoryReport, history_of
from spotter.status.diagnostics import audits_in_words
from spotter.store import findings, tallies
from spotter.store.database import Database
from spotter.store.tallies import Checkouts, Hints, JudgeCost, JudgeUse, Percentiles, RuleFirings
from spotter.support.files import short_path
from spotter.support.layout import as_fields, as_table
from spotter.support.text import clip, count, start_of_days, valid_unicode

Z = 1.96  # The normal quantile for a 95% interval.
MAX_FINDINGS = 1000
FIRST_FEW = 6
OCCASION_CHARS = 60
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


class RuleCounts(BaseModel):
    """In how many turns a rule fired, and when its tool was used: before the call that the rule covers, or after it."""

    key: str
    use: str
    fired: NonNegativeInt = 0
    turned_back: NonNegativeInt = 0
    used_before: NonNegativeInt = 0
    used_after: NonNegativeInt = 0
    unhinted: NonNegativeInt = 0
    """Of the turns in which the tool was not used, those that got no hint: observed, or held out."""

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.used_before + self.used_after + self.unhinted > self.fired:
            raise ValueError("a rule is used more often than it fired")
        return self


class RuleRow(RuleCounts):
    applies_to: str = ""
    """The rule's words, paths and commands. It is empty if the rule has since been changed or removed."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def not_used(self) -> int:
        return self.fired - self.used_before - self.used_after

    @property
    def share_ignored(self) -> float:
        """The share of the turns that could have had a hint in which the tool was not used."""
        return (self.not_used - self.unhinted) / max(self.fired - self.unhinted, 1)

    @property
    def counts_in_words(self) -> tuple[str, ...]:
        not_used = f"{self.not_used} ({self.unhinted} with no hint)" if self.unhinted else self.not_used
        return tuple(map(str, (self.fired, self.turned_back, self.used_before, self.used_after, not_used)))


class Report(BaseModel):
    project: str | None
    days: int
    audits: dict[str, int]
    outcomes: dict[str, int]
    shown: int
    adopted: int
    withheld: int
    """The hints that were recorded and not shown, in `observe` mode or a held-out turn."""
    by_day: list[Day]
    by_tool: list[Tally]
    rules: list[RuleRow]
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


def report_of(scans: Sequence[Scan], days: int, everywhere: bool) -> Report:
    project = scans[0].project
    db = project.db
    history = history_of(scans, days, everywhere)
    checkouts = None if everywhere else project.checkouts
    first_day = date.today() - timedelta(days - 1)
    start = start_of_days(days)
    hints = tallies.hints(db, start, checkouts)
    judge_use = tallies.judge_use(db, start, checkouts)
    cost = tallies.judge_cost(db, start, checkouts)
    deliveries = tallies.findings_by(db, "delivery", start, checkouts)
    used = {tool.id for tool in history.tools if tool.state == "used"}
    return Report(
        project=history.project,
        days=days,
        audits=tallies.audits_by_outcome(db, start, checkouts),
        outcomes=tallies.findings_by(db, "outcome", start, checkouts),
        shown=sum(hint.shown for hint in hints),
        adopted=sum(hint.adopted for hint in hints),
        withheld=deliveries.get("observed", 0) + deliveries.get("withheld", 0),
        by_day=_by_day([first_day + timedelta(n) for n in range(days)], hints, judge_use),
        by_tool=_by_tool(hints),
        rules=_rules(scans, tallies.rule_firings(db, start, checkouts)),
        latency_ms=tallies.latencies(db, start, checkouts),
        judge_calls=cost.calls,
        judge_tokens=cost.input_tokens + cost.output_tokens,
        judge_cost_usd=cost.usd if cost.calls else None,
        judge_cost=cost,
        judge_cost_today=tallies.judge_cost(db, start_of_days(1), checkouts),
        never_used=_never_used(scans, used),
        holdout=compare_hold_out(tallies.hold_out_turns(db, start, checkouts)),
        findings=_latest_findings(db, start, checkouts),
        history=history if project.settings.store_excerpts else _without_excerpts(history),
    )


def _rules(scans: Sequence[Scan], firings: list[RuleFirings]) -> list[RuleRow]:
    """List the rules in force, in their file's order, and then any others that fired."""
    rules = {key: rule for scan in scans for key, rule in scan.rules.items()}
    rows = {key: RuleRow(key=key, use=rule.use, applies_to=rule.occasion) for key, rule in rules.items()}
    for fired in firings:
        applies_to = rules[fired.key].occasion if fired.key in rules else ""
        rows[fired.key] = RuleRow(applies_to=applies_to, **fired._asdict())
    return list(rows.values())


def _never_used(scans: Sequence[Scan], used: set[str]) -> list[str]:
    ids = (tool.id for scan in scans for tool in scan.project.catalog.snapshot.tools)
    return [tool for tool in dict.fromkeys(ids) if tool not in used]


def _latest_findings(db: Database, start: float, checkouts: Checkouts) -> list[FindingView]:
    projects: Sequence[str | None] = checkouts or [None]
    found = [
        one for project in projects for one in findings.newest(db, project=project, since=start, limit=MAX_FINDINGS)
    ]
    found.sort(key=lambda finding: -finding.id)
    return [FindingView.of(finding) for finding in found[:MAX_FINDINGS]]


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


def compare_hold_out(drawn: dict[str, tuple[int, int]]) -> HoldOut | None:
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


def effect_in_words(holdout: HoldOut | None) -> str:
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
    withheld = f"{count(report.withheld, 'hint')}, observed or held out. {command('findings list')} lists them."
    return {
        "Not shown": withheld if report.withheld else "",
        "Audits": audits_in_words(report.audits),
        "Judge": str(report.judge_cost),
        "Judge today": str(report.judge_cost_today),
        "Median time": ", ".join(latencies),
        "Effect": effect_in_words(report.holdout),
    }


def render(template: str, **values: object) -> str:
    import jinja2  # A worker loads this module for its commands, which need no page.

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("spotter.history", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters.update(short_path=short_path, breakable=_breakable, counted=count, number="{:,}".format)
    return valid_unicode(templates.get_template(template).render(values))


def report_page(report: Report) -> str:
    followed = [finding for finding in report.findings if (finding.delivery, finding.outcome) == ("shown", "adopted")]
    return render(
        "report.html",
        report=report,
        examples={finding.tool: finding.excerpt for finding in reversed(followed)},
        charted=_days_to_chart(report.by_day),
        own_figures=_own_figures(report),
        stages=STAGES,
        first_few=FIRST_FEW,
        most_rows=MAX_FINDINGS,
    )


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
    }
    if report.history.conversations:  # With no transcript read, a zero would mean nothing.
        headline["Skipped"] = f"{count(skipped, 'time')} a tool was needed and not used"
        headline["Can go"] = f"{removable:,} tokens of every conversation. {command('history')} says which tools."
    text = as_fields(headline | _own_figures(report))
    if rows := [(tool.name, tool.shown, tool.adopted) for tool in report.by_tool[:10]]:
        text += "\n\n" + as_table(("Tool", "Shown", "Followed"), rows)
    if report.rules:
        text += "\n\n" + rules_table(report.rules)
    return text


def rules_table(rules: Sequence[RuleRow]) -> str:
    rows = [
        (rule.use, clip(rule.applies_to, OCCASION_CHARS) or f"rule {rule.key}", *rule.counts_in_words) for rule in rules
    ]
    return as_table(("Rule for", "On", "Fired", "Turned back", "Used before", "Used after", "Not used"), rows)
