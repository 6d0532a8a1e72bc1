"""The record of each turn, from which a new worker carries on where the last one stopped."""

import json
import sqlite3
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from spotter.model import Period
from spotter.store.database import Database


@dataclass(frozen=True)
class TurnRow:
    id: int
    host: str
    project: str
    conversation: str
    agent: str
    key: str
    started_at: float
    ended_at: float | None
    used: frozenset[str]
    """The labels of the catalog's tools, and of the host's own skills and agents, that were called."""
    loaded: frozenset[str]
    """The labels of the used skills whose text is still in this agent's context."""
    remembered: frozenset[str]
    """The labels in `used` that were called since this agent's context was last reset."""
    chosen: tuple[str, ...]
    """The labels of the tools that the judge chose for the turn's prompts."""
    acted: bool
    """True if the agent called any tool, even a built-in one."""
    left_open: bool
    """True if a bare "go on" after this turn could set work in motion."""


def start(db: Database, host: str, project: str, conversation: str, agent: str, key: str) -> TurnRow:
    row_id = db.insert(
        "turns", host=host, project=project, conversation=conversation, agent=agent, key=key, started_at=time.time()
    )
    return get(db, row_id)


def get(db: Database, turn_id: int) -> TurnRow:
    return _turn(db.query("SELECT * FROM turns WHERE id = ?", turn_id)[0])


def latest(db: Database, conversation: str, agent: str = "") -> TurnRow | None:
    sql = "SELECT * FROM turns WHERE conversation = ? AND agent = ? ORDER BY id DESC LIMIT 1"
    return next(map(_turn, db.query(sql, conversation, agent)), None)


def add_used(db: Database, turn: TurnRow, used: Iterable[str]) -> None:
    remembered = turn.remembered.union(used)
    if not turn.acted or remembered != turn.remembered:
        everything = json.dumps(sorted(turn.used | remembered))
        db.update("turns", turn.id, used=everything, remembered=json.dumps(sorted(remembered)), acted=True)


def add_loaded(db: Database, turn: TurnRow, skills: set[str]) -> None:
    if not skills <= turn.loaded:
        db.update("turns", turn.id, loaded=json.dumps(sorted(turn.loaded | skills)))


def loaded_skills(db: Database, conversation: str, agent: str) -> set[str]:
    """The labels of the skills that this agent has loaded since its context was last reset."""
    sql = "SELECT loaded FROM turns WHERE conversation = ? AND agent = ? AND loaded != '[]'"
    return _labels_in(db.query(sql, conversation, agent))


def forget_loaded(db: Database, conversation: str, agent: str) -> None:
    sql = "UPDATE turns SET loaded = '[]', remembered = '[]' WHERE conversation = ? AND agent = ?"
    db.query(sql, conversation, agent)


def forget_context(db: Database, turn_id: int) -> None:
    """Forget what a withdrawn turn used and loaded."""
    db.update("turns", turn_id, used="[]", loaded="[]", remembered="[]")


def started_in(db: Database, conversation: str, period: Period) -> list[int]:
    sql = "SELECT id FROM turns WHERE conversation = ? AND started_at BETWEEN ? AND ?"
    return [row[0] for row in db.query(sql, conversation, *period)]


def add_chosen(db: Database, turn_id: int, chosen: list[str]) -> None:
    if chosen:
        db.update("turns", turn_id, chosen=json.dumps(list(dict.fromkeys([*get(db, turn_id).chosen, *chosen]))))


def resume(db: Database, turn: TurnRow, key: str) -> None:
    db.update("turns", turn.id, ended_at=None, key=key)


def end(db: Database, turn: TurnRow, left_open: bool) -> None:
    db.update("turns", turn.id, ended_at=time.time(), left_open=left_open)


def used_lately(db: Database, turn: TurnRow, turns_back: int) -> set[str]:
    sql = "SELECT used FROM turns WHERE conversation = ? AND agent = ? AND id < ? ORDER BY id DESC LIMIT ?"
    return _labels_in(db.query(sql, turn.conversation, turn.agent, turn.id, turns_back))


def remembered_uses(db: Database, turn: TurnRow, turns_back: int) -> set[str]:
    """The labels of the tools called in this turn and a few before it, since the agent's context was last reset."""
    sql = "SELECT remembered FROM turns WHERE conversation = ? AND agent = ? AND id <= ? ORDER BY id DESC LIMIT ?"
    return _labels_in(db.query(sql, turn.conversation, turn.agent, turn.id, turns_back + 1))


def used_since(db: Database, start: float, checkouts: Sequence[str] | None, host: str | None = None) -> set[str]:
    """The labels of the tools used in those checkouts and on that host. None stands for any.

    Followed hints count too, since findings are kept for longer than turns.
    """
    within = "(?2 IS NULL OR project IN (SELECT value FROM json_each(?2))) AND host = coalesce(?3, host)"
    sql = f"""SELECT used FROM turns WHERE started_at >= ?1 AND {within}
              UNION SELECT json_array(kind || ':' || tool) FROM findings
              WHERE outcome = 'adopted' AND created_at >= ?1 AND {within}"""
    rows = db.query(sql, start, None if checkouts is None else json.dumps(checkouts), host)
    return _labels_in(rows)


def _labels_in(rows: list[sqlite3.Row]) -> set[str]:
    return {label for row in rows for label in json.loads(row[0])}


def _turn(row: sqlite3.Row) -> TurnRow:
    fields: dict[str, Any] = dict(row)
    for name in ("used", "loaded", "remembered"):
        fields[name] = frozenset(json.loads(row[name]))
    fields["chosen"] = tuple(json.loads(row["chosen"]))
    return TurnRow(**fields)
