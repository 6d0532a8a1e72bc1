"""Each time a project's rule fired, and whether its tool was used. A rule fires at most once in a turn."""

import time
from collections.abc import Iterable
from typing import Literal

from spotter.model import ProjectRule
from spotter.store.database import Database
from spotter.store.turns import TurnRow

CallState = Literal["none", "turned_back", "ran"]
"""What became of the turn's calls that the rule covers. A rule that fired for a prompt starts with `none`."""


def add(
    db: Database, turn: TurnRow, rule: ProjectRule, repository: str, is_tool_in_use: bool, is_withheld: bool
) -> None:
    """Record that the rule fired, unless it already has in this turn. It counts even once its worktree is gone."""
    columns = "turn, rule, use, project, created_at, used, was_withheld"
    values = turn.id, rule.key, rule.use, repository, time.time(), "before" if is_tool_in_use else None, is_withheld
    db.query(f"INSERT OR IGNORE INTO firings ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?)", *values)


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
