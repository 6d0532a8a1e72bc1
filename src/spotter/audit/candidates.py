"""Chooses which tools the judge sees first, and which it sees in full, beyond their rank for the request."""

import os
import re
from collections.abc import Collection, Sequence
from itertools import zip_longest
from pathlib import Path

from spotter.model import Request, Tool
from spotter.rank.index import Index
from spotter.rank.ranker import Ranking

FOLLOW_UP_TERMS = 10
FROM_EARLIER_TURN = 3
MOST_MISSED_ROUTINES = ("review", "commit", "plan")
RIVALS = 2

# The agent speaks of itself, or leaves the subject out. "The test cannot pass" is about something else.
_AGENT = r"(?:\b(?:I|we)(?:['’]\w+| am| are| was| were)?(?: \w+)?|^|[.,!:]) ?"
_UNABLE = r"(?:can(?:not|['’]t)|unable to|not able to|do(?: not|n['’]t) have)\b"
_INABILITY = re.compile(rf"{_AGENT}{_UNABLE}|\bno (?:access|way) to\b", re.IGNORECASE | re.MULTILINE)


def may_refer_back(request: Request, ranking: Ranking) -> bool:
    """Whether a prompt is short enough to lean on the turn before it, as "now the other one" does."""
    return bool(request.earlier) and not ranking.sure and len(ranking.gist.terms) <= FOLLOW_UP_TERMS


def with_earlier_turns(tools: Sequence[Tool], earlier: Ranking) -> list[Tool]:
    """Let the best tools for the earlier turn alternate with the best for the prompt."""
    best = earlier.tools[:FROM_EARLIER_TURN]
    alternating = [tool for pair in zip_longest(tools[: len(best)], best) for tool in pair if tool]
    return list(dict.fromkeys([*alternating, *tools]))


def any_tool_may_matter(request: Request, ranking: Ranking) -> bool:
    """Whether a reply says that the agent cannot do something, or is in a language that ranking cannot read."""
    return ranking.foreign or bool(_INABILITY.search(request.reply or ""))


def for_checking(tools: Sequence[Tool], index: Index, request: Request, ranking: Ranking) -> list[Tool]:
    """For a reply, keep the tools that could verify, look up or record, after any that were asked for or hinted."""
    unused = [tool for tool in tools if tool in ranking.asked_for or tool.id in request.ignored]
    if not any_tool_may_matter(request, ranking):
        checkers = set(index.checkers)
        tools = [tool for tool in tools if tool in checkers]
    return list(dict.fromkeys([*unused, *tools]))


def projects_own(tools: Sequence[Tool], checkouts: Sequence[Path]) -> frozenset[Tool]:
    """The skills and agents whose files lie in the project."""
    starts = tuple(f"{checkout}{os.sep}" for checkout in checkouts)
    return frozenset(tool for tool in tools if tool.kind != "mcp" and tool.source.startswith(starts))


def most_often_missed(
    tools: Sequence[Tool], index: Index, own: Collection[Tool], used_here: Collection[str]
) -> list[Tool]:
    """The user's general tools for review, commit and planning, and then the project's own skills and agents."""
    found = []
    rows = index.routines.fits
    for_any_job = {index.tools[row].id for routine in MOST_MISSED_ROUTINES for row in rows[routine]}
    general = [tool for tool in tools if tool.id in for_any_job]
    for routine in MOST_MISSED_ROUTINES:
        for_job = {index.tools[row] for row in rows[routine]}
        rivals = [tool for tool in general if tool in for_job]
        rivals.sort(key=lambda tool: (tool.id not in used_here, tool not in own))
        found += rivals[:RIVALS]
    found += [tool for tool in tools if tool in own]
    return list(dict.fromkeys(found))
