"""Why good-looking advice may still go unsaid."""

import time
from collections.abc import Sequence

from spotter.model import Advice
from spotter.rank.gate import ACT
from spotter.store import findings
from spotter.store.database import Database
from spotter.store.retention import DAY
from spotter.store.turns import Turn

RECENT_TURNS = 6
"""The turn of a hint and the five after it."""
FREE_IGNORES = 2
WRONG_COUNTS_AS = 3
MEMORY_SECONDS = 30 * DAY
HEADROOM_KEPT = 0.6


def is_a_repeat(db: Database, turn: Turn, advice: Advice, this_turn_too: bool = True) -> bool:
    """The judge has read the earlier turns, so it may name once more a tool that went unused."""
    recent = findings.in_context(db, turn, RECENT_TURNS)
    named = [finding for finding in recent if finding.label == advice.tool.label]
    if this_turn_too and any(finding.turn == turn.id for finding in named):
        return True
    earlier = [finding for finding in named if finding.turn != turn.id]
    if advice.is_asked_for:
        return False
    if advice.source == "judge" and len({finding.turn for finding in earlier}) == 1:
        return any(finding.outcome == "adopted" or finding.feedback == "wrong" for finding in earlier)
    return bool(earlier)


def is_damped(db: Database, checkouts: Sequence[str], advice: Advice) -> bool:
    """Each ignored hint past the free ones moves the tool's bar part of the way to certainty."""
    if advice.is_asked_for:
        return False
    strikes = _strikes(db, checkouts, advice) - FREE_IGNORES
    usual_bar = ACT if advice.source == "local" else 0.0
    return strikes > 0 and advice.score < 1 - (1 - usual_bar) * HEADROOM_KEPT**strikes


def _strikes(db: Database, checkouts: Sequence[str], advice: Advice) -> int:
    """Counted back to the last time that the tool was adopted or marked useful."""
    by_turn: dict[int, int] = {}
    # That an agent ignored a tool last week says little against a judge who has read today's request.
    ignores_since = time.time() - (DAY if advice.source == "judge" else MEMORY_SECONDS)
    for finding in findings.history(db, checkouts, advice, time.time() - MEMORY_SECONDS):
        if finding.feedback == "wrong":
            by_turn[finding.turn] = WRONG_COUNTS_AS
        elif finding.feedback == "useful" or finding.outcome == "adopted":
            break
        elif finding.outcome == "ignored" and finding.delivery == "shown" and not finding.agent:
            by_turn.setdefault(finding.turn, int(finding.created_at > ignores_since))
    return sum(by_turn.values())
