"""Adds up several people's exports, and shows the team's view as text or as a page."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path

from pydantic import BaseModel

from spotter.history.export import Export, ToolCounts, UnusedTools, read_export
from spotter.history.report import HoldOut, RuleRow, compare_hold_out, effect_in_words, render, rules_table
from spotter.history.summary import SkippedFile
from spotter.store.tallies import JudgeCost
from spotter.support.errors import SpotterError
from spotter.support.layout import as_fields, as_table
from spotter.support.text import count, valid_unicode

MAX_ROWS = 15
MAX_IDS = 10


class TeamTool(ToolCounts):
    users: int
    """How many exports show a use."""


class TeamReport(BaseModel):
    exports: int
    first_day: date
    last_day: date
    prompts: int
    judge_cost: JudgeCost
    holdout: HoldOut | None
    rules: list[RuleRow]
    """Those that are least followed come first."""
    tools: list[TeamTool]
    """Those that are most often skipped come first."""
    unused: list[UnusedTools]
    """The tools that nobody used or needed. One is `too_new` until somebody has had it for long enough."""
    unreadable: list[SkippedFile]
    repeated: list[SkippedFile]

    @property
    def skipped_tools(self) -> list[TeamTool]:
        return [tool for tool in self.tools if tool.skipped or tool.candidates]

    @property
    def unused_rows(self) -> Iterator[tuple[str, str, list[str]]]:
        """Each origin's unused tools, with their state in words."""
        for entry in self.unused:
            if entry.never_needed:
                yield entry.origin, "never needed" if entry.can_go else "may still be needed", entry.never_needed
            if entry.too_new:
                yield entry.origin, "too new to tell", entry.too_new
        if ids := sorted(tool.id for tool in self.tools if not (tool.uses or tool.skipped or tool.candidates)):
            yield "named by a rule or a hint", "may still be needed", ids

    @property
    def figures(self) -> dict[str, str]:
        hints = sum(tool.hints for tool in self.tools)
        return {
            "Period": f"{self.first_day} to {self.last_day}",
            "Counted": f"{count(self.exports, 'export')}, {count(self.prompts, 'prompt')}",
            "Caught": f"{count(sum(tool.followed for tool in self.tools), 'hint')} followed, of {hints} shown",
            "Judge": str(self.judge_cost),
            "Effect": effect_in_words(self.holdout),
        }


def merge(files: Sequence[Path], occasions: Mapping[str, str]) -> TeamReport:
    """Add up the files that can be read. `occasions` says what each rule applies to, which no export does, by key."""
    readable = []
    unreadable = []
    for file in files:
        try:
            readable.append((valid_unicode(str(file)), read_export(file)))
        except SpotterError as error:
            unreadable.append(SkippedFile(path=valid_unicode(str(file)), why=valid_unicode(str(error))))
    if not readable:
        raise SpotterError(" ".join(file.why for file in unreadable))
    exports, repeated = _without_repeats(readable)
    tools = _tools(exports)
    return TeamReport(
        exports=len(exports),
        first_day=min(export.first_day for export in exports),
        last_day=max(export.last_day for export in exports),
        prompts=sum(export.prompts for export in exports),
        judge_cost=_cost(exports),
        holdout=compare_hold_out(_hold_out_turns(exports)),
        rules=_rules(exports, occasions),
        tools=tools,
        unused=_unused(exports, {tool.id for tool in tools}),
        unreadable=unreadable,
        repeated=repeated,
    )


def _without_repeats(named: list[tuple[str, Export]]) -> tuple[list[Export], list[SkippedFile]]:
    """Of one source's exports that share a day, keep the latest. One for all projects overlaps each project's."""
    kept: list[tuple[str, Export]] = []
    repeated = []
    for name, export in sorted(named, key=lambda pair: (pair[1].last_day, pair[1].written_at), reverse=True):
        later = [other for other, one in kept if _is_same_source(one, export) and one.first_day <= export.last_day]
        if later:
            why = f"{name} is left out: {later[0]} is from the same person and project, and covers some of its days."
            repeated.append(SkippedFile(path=name, why=why))
        else:
            kept.append((name, export))
    return [export for _, export in kept], repeated


def _is_same_source(one: Export, other: Export) -> bool:
    return all(a == b for a, b in zip(one.source.split("-"), other.source.split("-"), strict=False))


def _cost(exports: list[Export]) -> JudgeCost:
    costs = [export.judge_cost for export in exports]
    prices = [cost.usd for cost in costs if cost.usd is not None and cost.calls]
    calls = sum(cost.calls for cost in costs)
    return JudgeCost(
        calls=calls,
        input_tokens=sum(cost.input_tokens for cost in costs),
        output_tokens=sum(cost.output_tokens for cost in costs),
        usd=round(sum(prices), 6) if prices or not calls else None,
        unpriced_tokens=sum(cost.unpriced_tokens for cost in costs),
    )


def _hold_out_turns(exports: list[Export]) -> dict[str, tuple[int, int]]:
    used: Counter[str] = Counter()
    turns: Counter[str] = Counter()
    for export in exports:
        for delivery, group in export.holdout.items():
            used[delivery] += group.used
            turns[delivery] += group.turns
    return {delivery: (used[delivery], turns[delivery]) for delivery in turns}


def _rules(exports: list[Export], occasions: Mapping[str, str]) -> list[RuleRow]:
    totals: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for export in exports:
        for rule in export.rules:
            totals[rule.key, rule.use].update(rule.model_dump(exclude={"key", "use"}))
    rules = [
        RuleRow(key=key, use=use, applies_to=occasions.get(key, ""), **sums) for (key, use), sums in totals.items()
    ]
    return sorted(rules, key=lambda rule: (-rule.share_ignored, -rule.not_used, -rule.fired))


def _tools(exports: list[Export]) -> list[TeamTool]:
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for export in exports:
        for tool in export.tools:
            totals[tool.id].update(tool.model_dump(exclude={"id"}), users=int(tool.uses > 0))
    tools = [TeamTool(id=tool, **sums) for tool, sums in totals.items()]
    return sorted(tools, key=lambda tool: (-tool.skipped, -tool.candidates, -tool.uses))


def _unused(exports: list[Export], used_or_needed: set[str]) -> list[UnusedTools]:
    never_needed: dict[str, set[str]] = defaultdict(set)
    too_new: dict[str, set[str]] = defaultdict(set)
    must_stay = set()
    for export in exports:
        for entry in export.unused:
            if not entry.can_go:
                must_stay.add(entry.origin)
            never_needed[entry.origin].update(set(entry.never_needed) - used_or_needed)
            too_new[entry.origin].update(set(entry.too_new) - used_or_needed)
    return [
        UnusedTools(
            origin=origin,
            never_needed=sorted(ids),
            too_new=sorted(too_new[origin] - ids),
            can_go=bool(ids) and origin not in must_stay,
        )
        for origin, ids in sorted(never_needed.items())
        if ids or too_new[origin]
    ]


def team_page(team: TeamReport) -> str:
    return render("team.html", team=team)


def team_text(team: TeamReport) -> str:
    skipped = [
        (tool.id, tool.skipped, tool.candidates, f"{tool.followed} of {tool.hints}", tool.uses, tool.users)
        for tool in team.skipped_tools[:MAX_ROWS]
    ]
    headings = ("Tool", "Skipped", "Candidates", "Hints followed", "Uses", "People who use it")
    unused = [(origin, state, _first_few(ids)) for origin, state, ids in team.unused_rows]
    sections = {
        "Rules, the least followed first": rules_table(team.rules) if team.rules else "No export has a rule.",
        "Needed and skipped": as_table(headings, skipped) if skipped else "None.",
        "Used by nobody": as_table(("From", "State", "Tools"), unused) if unused else "None.",
    }
    return "\n\n".join([as_fields(team.figures), *(f"{title}\n\n{text}" for title, text in sections.items())])


def _first_few(ids: list[str]) -> str:
    more = f", and {len(ids) - MAX_IDS} more, which --json lists" if len(ids) > MAX_IDS else ""
    return ", ".join(ids[:MAX_IDS]) + more
