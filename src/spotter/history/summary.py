"""The history's public data, which users' programs read. Fields may be added, never changed."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from spotter.audit.delivery import excerpt_of
from spotter.audit.trim import NEW_DAYS, shorter_descriptions
from spotter.catalog.sources import Group, GroupKind
from spotter.history.scan import Installed, Scan, unjudged, verdict_on
from spotter.model import Kind
from spotter.prompts import separate
from spotter.store import caches, turns, verdicts
from spotter.store.retention import DAY
from spotter.support.text import clip, local_time, valid_unicode
from spotter.transcripts.turns import TurnReader

MAX_GROUPS = 40
MAX_ROWS = 10
PAGE_EXCERPT_CHARS = 160
NEW_PROMPTS = 50
"""Until a tool has been there for this many prompts, it proves nothing that it went unused."""


State = Literal["used", "skipped", "candidate", "too_new", "never_needed"]
"""A `skipped` tool was needed and never used. For a `candidate`, only local ranking or a project rule says so."""


class UsageCounts(BaseModel):
    host: str
    uses: int
    last_used: datetime | None
    context_tokens: int


class ToolUsage(UsageCounts):
    id: str
    kind: Kind
    group: str
    state: State


class GroupUsage(UsageCounts):
    name: str
    kind: GroupKind
    tools: int
    tools_used: int
    unused_tokens: int
    """The part of `context_tokens` that unused tools take up."""
    never_needed: list[str]
    never_needed_tokens: int
    disable: str | None
    """How to turn the group off, if none of it was needed. For a folder, how to turn off its unneeded tools."""


class Miss(BaseModel):
    tool: str
    at: datetime
    excerpt: str
    source: Literal["local", "judge"]
    """A `local` miss is a candidate that no judge has seen."""
    host: str
    project: str


class SkippedFile(BaseModel):
    path: str
    why: str


class Overview(BaseModel):
    project: str | None
    days: int
    conversations: int
    prompts: int
    first_prompt_at: datetime | None
    """The time of the earliest prompt found, since the transcripts may not cover the whole period."""
    trim_tokens: int
    """The tokens that `trim = true` saves in every request, whether or not it is set."""
    groups: list[GroupUsage]
    missed: list[Miss]
    skipped: list[SkippedFile]


class HistoryReport(Overview):
    tools: list[ToolUsage]


def history_of(scans: Sequence[Scan], days: int, everywhere: bool) -> HistoryReport:
    tools: list[ToolUsage] = []
    groups: list[GroupUsage] = []
    trim_tokens = 0
    for scan in scans:
        states = _states(scan, days, everywhere)
        tools += _tools(scan, states)
        groups += _groups(scan, states, everywhere)
        trim_tokens += 0 if everywhere else _trim_tokens(scan, states)
    times = [at for scan in scans for at in scan.prompts_at]
    missed = [miss for scan in scans for miss in _misses(scan)]
    damage = {valid_unicode(path): why for scan in scans for path, why in scan.damage.items()}
    return HistoryReport(
        project=None if everywhere else scans[0].project.root,
        days=days,
        conversations=sum(scan.conversations for scan in scans),
        prompts=len(times),
        first_prompt_at=local_time(min(times)) if times else None,
        trim_tokens=trim_tokens,
        tools=sorted(tools, key=_most_used_then_largest),
        groups=sorted(groups, key=_most_used_then_largest),
        missed=sorted(missed, key=lambda miss: miss.at, reverse=True),
        skipped=[SkippedFile(path=path, why=why) for path, why in damage.items()],
    )


def _most_used_then_largest(usage: UsageCounts) -> tuple[int, int]:
    return -usage.uses, -usage.context_tokens


def _usage(scan: Scan, installed: Sequence[Installed]) -> UsageCounts:
    times = [at for item in installed for at in scan.uses.get(item, {}).values()]
    return UsageCounts(
        host=scan.project.host.name,
        uses=len(times),
        last_used=local_time(max(times)) if times else None,
        context_tokens=round(sum(scan.tokens.get(item, 0) for item in installed)),
    )


def _states(scan: Scan, days: int, everywhere: bool) -> dict[Installed, State]:
    """Find each tool's state from the transcripts and the hooks' records, since a host may delete transcripts."""
    project = scan.project
    since = time.time() - days * DAY
    checkouts = None if everywhere else project.checkouts
    used_live = turns.used_since(project.db, since, checkouts, project.host.name)
    needed = verdicts.suggested(project.db, since, checkouts)
    candidates = {label for rule in scan.rules.values() for label in rule.labels}
    for miss in scan.misses.values():
        needed |= caches.past_picks(project.db, miss.prompt.turn)
        verdict = verdict_on(scan, miss)
        if verdict:
            needed.add(miss.tool.label)
        elif verdict is None:
            candidates.add(miss.tool.label)

    def state_of(item: Installed) -> State:
        if item in scan.uses or item.label in used_live:
            return "used"
        if item.label in needed:
            return "skipped"
        if item.label in candidates:
            return "candidate"
        tenure = scan.tenures[item]
        is_new = tenure.prompts < NEW_PROMPTS or time.time() - tenure.since < NEW_DAYS * DAY
        return "too_new" if is_new else "never_needed"

    return {item: state_of(item) for item in (*scan.tools, *scan.uses)}


def _tools(scan: Scan, states: dict[Installed, State]) -> Iterator[ToolUsage]:
    for item, tool in scan.tools.items():
        usage = dict(_usage(scan, [item]))
        yield ToolUsage(id=tool.id, kind=tool.kind, group=item.group.name, state=states[item], **usage)


def _groups(scan: Scan, states: dict[Installed, State], everywhere: bool) -> Iterator[GroupUsage]:
    members: dict[Group, list[Installed]] = defaultdict(list)
    for item in states:
        members[item.group].append(item)
    is_scan_complete = scan.conversations and not scan.unread and not scan.has_skipped_files
    for group, installed in members.items():
        in_catalog = [item for item in installed if item in scan.tools]
        unused = [item for item in installed if states[item] != "used"]
        never_needed = [item for item in installed if states[item] == "never_needed"]
        if group.kind in ("skills", "agents"):  # A folder's tools can be turned off one by one.
            can_disable = bool(never_needed)
        else:
            works_without_calls = group.kind == "plugin" and group.name in scan.plugins_working_without_calls
            can_disable = never_needed == installed and not works_without_calls
        yield GroupUsage(
            name=group.name,
            kind=group.kind,
            tools=len(in_catalog),
            tools_used=sum(states[item] == "used" for item in in_catalog),
            unused_tokens=_usage(scan, unused).context_tokens,
            never_needed=[scan.tools[item].id for item in never_needed],
            never_needed_tokens=_usage(scan, never_needed).context_tokens,
            disable=scan.project.host.catalog.how_to_disable(group, everywhere)
            if is_scan_complete and can_disable
            else None,
            **dict(_usage(scan, installed)),
        )


def _trim_tokens(scan: Scan, states: dict[Installed, State]) -> int:
    project = scan.project
    whole = list(scan.tools.values())
    shorter = shorter_descriptions(project, [tool for item, tool in scan.tools.items() if states[item] != "used"])
    trimmed = [replace(tool, description=shorter.get(tool.label, tool.description)) for tool in whole]
    before = project.host.catalog.context_tokens(whole)
    after = project.host.catalog.context_tokens(trimmed)
    return round(sum(before.values()) - sum(after.values()))


def _misses(scan: Scan) -> Iterator[Miss]:
    """List the misses. Their excerpts are read from the transcripts each time, so that no prompt is stored."""
    reader = TurnReader(scan.project.host.transcripts)
    for miss in scan.misses.values():
        verdict = verdict_on(scan, miss)
        if verdict is False:
            continue
        prompt = reader.prompt_at(miss.transcript, miss.prompt.offset)
        yield Miss(
            tool=miss.tool.id,
            at=local_time(miss.prompt.at),
            excerpt=excerpt_of(separate(prompt).in_full),
            source="judge" if verdict else "local",
            host=scan.project.host.name,
            project=str(miss.folder),
        )


class HistoryPage(Overview):
    most_used: list[ToolUsage]
    groups_left_out: int
    missed_left_out: int
    conversations_unread: int
    """How many conversations were not read before time ran out. The next call goes on with them."""
    judge_calls_needed: int


def page_of(scan: Scan, days: int, everywhere: bool) -> HistoryPage:
    history = history_of([scan], days, everywhere)
    largest = sorted(history.groups, key=lambda group: -group.context_tokens)[:MAX_GROUPS]
    missed = history.missed[:MAX_ROWS]
    overview = Overview.model_validate(dict(history))
    overview.groups = [group for group in history.groups if group in largest]
    for group in overview.groups:
        del group.never_needed[MAX_ROWS:]
    overview.missed = [miss.model_copy(update={"excerpt": clip(miss.excerpt, PAGE_EXCERPT_CHARS)}) for miss in missed]
    overview.skipped = history.skipped[:MAX_ROWS]
    return HistoryPage(
        **dict(overview),
        most_used=[tool for tool in history.tools[:MAX_ROWS] if tool.uses],
        groups_left_out=len(history.groups) - len(largest),
        missed_left_out=len(history.missed) - len(missed),
        conversations_unread=scan.unread,
        judge_calls_needed=len(unjudged(scan)),
    )
