"""The history, small enough for a context window."""

from spotter.admin.history import confirming
from spotter.admin.history.scan import Scan
from spotter.admin.history.summary import Overview, ToolUsage, summarise
from spotter.support.text import clip

MAX_GROUPS = 40
MAX_ROWS = 10
EXCERPT_CHARS = 160


class HistoryPage(Overview):
    most_used: list[ToolUsage]
    groups_left_out: int
    missed_left_out: int
    conversations_unread: int
    """Time ran out. Another call goes on from there."""
    judge_calls_needed: int


def page_of(scan: Scan, days: int, everywhere: bool) -> HistoryPage:
    history = summarise([scan], days, everywhere)
    dearest = sorted(history.groups, key=lambda group: -group.context_tokens)[:MAX_GROUPS]
    missed = history.missed[:MAX_ROWS]
    return HistoryPage(
        project=history.project,
        days=days,
        conversations=history.conversations,
        prompts=history.prompts,
        groups=[group for group in history.groups if group in dearest],
        missed=[miss.model_copy(update={"excerpt": clip(miss.excerpt, EXCERPT_CHARS)}) for miss in missed],
        skipped=history.skipped[:MAX_ROWS],
        most_used=[tool for tool in history.tools[:MAX_ROWS] if tool.uses],
        groups_left_out=len(history.groups) - len(dearest),
        missed_left_out=len(history.missed) - len(missed),
        conversations_unread=scan.unread,
        judge_calls_needed=len(confirming.unjudged(scan)),
    )
