"""The history as users and their programs get it. Fields may be added, never changed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from spotter.audit.delivery import excerpt_of
from spotter.catalog.sources import Group, GroupKind
from spotter.commands.history_scan import Installed, Scan, unjudged
from spotter.hosts.prompts import separate
from spotter.hosts.turns import TurnReader
from spotter.model import Kind
from spotter.store import caches
from spotter.support.text import clip, local_time, valid_unicode

MAX_GROUPS = 40
MAX_ROWS = 10
PAGE_EXCERPT_CHARS = 160


class UsageCounts(BaseModel):
    host: str
    uses: int
    last_used: datetime | None
    context_tokens: int


class ToolUsage(UsageCounts):
    id: str
    kind: Kind
    group: str


class GroupUsage(UsageCounts):
    name: str
    kind: GroupKind
    tools: int
    tools_used: int
    unused_tokens: int
    """The part of its tokens that is for tools that went unused."""
    disable: str | None
    """The host's own way to turn it off, if it went unused; or for a folder, those of its tools that did."""


class Miss(BaseModel):
    tool: str
    at: datetime
    excerpt: str
    source: Literal["local", "judge"]
    """`local` is a candidate that no judge has seen."""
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
    groups: list[GroupUsage]
    missed: list[Miss]
    skipped: list[SkippedFile]


class HistoryReport(Overview):
    tools: list[ToolUsage]


def history_of(scans: Sequence[Scan], days: int, everywhere: bool) -> HistoryReport:
    tools = [tool for scan in scans for tool in _tools(scan)]
    groups = [group for scan in scans for group in _groups(scan, everywhere)]
    missed = [miss for scan in scans for miss in _misses(scan)]
    damage = {valid_unicode(path): why for scan in scans for path, why in scan.damage.items()}
    return HistoryReport(
        project=None if everywhere else scans[0].project.root,
        days=days,
        conversations=sum(scan.conversations for scan in scans),
        prompts=sum(len(scan.prompts_at) for scan in scans),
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


def _tools(scan: Scan) -> Iterator[ToolUsage]:
    for item, tool in scan.tools.items():
        yield ToolUsage(id=tool.id, kind=tool.kind, group=item.group.name, **dict(_usage(scan, [item])))


def _groups(scan: Scan, everywhere: bool) -> Iterator[GroupUsage]:
    members: dict[Group, list[Installed]] = defaultdict(list)
    for item in dict.fromkeys([*scan.tools, *scan.uses]):
        members[item.group].append(item)
    is_known = scan.conversations and not scan.unread
    for group, installed in members.items():
        usage = _usage(scan, installed)
        in_catalog = [item for item in installed if item in scan.tools]
        unused = [item for item in installed if item not in scan.uses]
        goes_one_by_one = group.kind in ("skills", "agents")
        is_dispensable = is_known and (not usage.uses or (goes_one_by_one and unused))
        yield GroupUsage(
            name=group.name,
            kind=group.kind,
            tools=len(in_catalog),
            tools_used=sum(item in scan.uses for item in in_catalog),
            unused_tokens=_usage(scan, unused).context_tokens,
            disable=scan.project.host.how_to_disable(group, everywhere) if is_dispensable else None,
            **dict(usage),
        )


def _misses(scan: Scan) -> Iterator[Miss]:
    """The misses, with excerpts that are read from the transcripts each time, so that none is stored."""
    reader = TurnReader(scan.project.host)
    for turn, miss in scan.misses.items():
        verdict = caches.load_past_verdict(scan.project.db, turn, miss.tool.label)
        if verdict is False:
            continue
        prompt = reader.prompt_at(miss.transcript, miss.candidate.offset)
        yield Miss(
            tool=miss.tool.id,
            at=local_time(miss.candidate.at),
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
    """Time ran out. Another call goes on from there."""
    judge_calls_needed: int


def page_of(scan: Scan, days: int, everywhere: bool) -> HistoryPage:
    history = history_of([scan], days, everywhere)
    largest = sorted(history.groups, key=lambda group: -group.context_tokens)[:MAX_GROUPS]
    missed = history.missed[:MAX_ROWS]
    return HistoryPage(
        project=history.project,
        days=days,
        conversations=history.conversations,
        prompts=history.prompts,
        groups=[group for group in history.groups if group in largest],
        missed=[miss.model_copy(update={"excerpt": clip(miss.excerpt, PAGE_EXCERPT_CHARS)}) for miss in missed],
        skipped=history.skipped[:MAX_ROWS],
        most_used=[tool for tool in history.tools[:MAX_ROWS] if tool.uses],
        groups_left_out=len(history.groups) - len(largest),
        missed_left_out=len(history.missed) - len(missed),
        conversations_unread=scan.unread,
        judge_calls_needed=len(unjudged(scan)),
    )
