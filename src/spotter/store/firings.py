"""Each time a project's rule fired, and whether its tool was used. A rule fires at most once in a turn."""

import json
import time
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from spotter.model import ProjectRule
from spotter.store.database import Database
from spotter.store.turns import TurnRow

CallState = Literal["none", "turned_back", "ran"]
"""What became of the turn's calls that the rule covers. A rule that fired for a prompt starts with `none`."""


class RuleCounts(NamedTuple):
    key: str
    use: str
    fired: int
    turned_back: int
    used_before: int
    used_after: int


def add(db: Database, turn: TurnRow, rule: ProjectRule, is_tool_in_use: bool) -> None:
    """Record that the rule fired, unless it already has in this turn."""
    sql = "INSERT OR IGNORE INTO firings (turn, rule, use, project, created_at, used) VALUES (?, ?, ?, ?, ?, ?)"
    db.query(sql, turn.id, rule.key, rule.use, turn.project, time.time(), "before" if is_tool_in_use else None)


def call_state(db: Database, turn: TurnRow, rule: ProjectRule) -> CallState:
    rows = db.query("SELECT call FROM firings WHERE turn = ? AND rule = ?", turn.id, rule.key)
    state: CallState = rows[0][0] if rows else "none"
    return state


def set_call_state(db: Database, turn: TurnRow, rule: ProjectRule, state: CallState) -> None:
    sql = """UPDATE firings SET call = ?1, was_turned_back = was_turned_back OR ?1 = 'turned_back'
             WHERE turn = ?2 AND rule = ?3"""
    db.query(sql, state, turn.id, rule.key)


def note_use(db: Database, turn: TurnRow, rules: Iterable[ProjectRule]) -> None:
    """Record that these rules' tools were used. That is "before" as long as no call that the rule covers has run."""
    sql = """UPDATE firings SET used = CASE call WHEN 'ran' THEN 'after' ELSE 'before' END
             WHERE turn = ? AND rule = ? AND used IS NULL"""
    for rule in rules:
        db.query(sql, turn.id, rule.key)


def counts(db: Database, start: float, checkouts: Sequence[str] | None) -> list[RuleCounts]:
    """Count each rule's firings in those checkouts, or with None, anywhere."""
    sql = """SELECT rule, use, count(*), sum(was_turned_back), sum(used IS 'before'), sum(used IS 'after') FROM firings
             WHERE created_at >= ?1 AND (?2 IS NULL OR project IN (SELECT value FROM json_each(?2)))
             GROUP BY rule, use"""
    return [RuleCounts(*row) for row in db.query(sql, start, None if checkouts is None else json.dumps(checkouts))]
