"""Mutes and pauses, for one project or for all. Their table is named `rules`, but holds no project rules.

Past pauses are kept too, so that what was typed during one can be left out when a transcript is read.
"""

import json
import math
import sqlite3
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from spotter.model import Exchange, Period, Tool
from spotter.store.database import Database
from spotter.support.errors import SpotterError
from spotter.support.files import replace_file

EVERYWHERE = ""
PAUSES_COPY = "pauses.json"


@dataclass(frozen=True)
class Control:
    project: str
    action: Literal["mute", "pause"]
    pattern: str = ""
    until: float | None = None

    def mutes(self, tool: Tool) -> bool:
        return self.action == "mute" and tool.matches(self.pattern)


def add(db: Database, control: Control) -> None:
    db.replace("rules", project=control.project, action=control.action, pattern=control.pattern, until=control.until)


def remove(db: Database, control: Control, checkouts: Sequence[str]) -> bool:
    sql = "DELETE FROM rules WHERE project IN (SELECT value FROM json_each(?)) AND action = ? AND pattern = ?"
    return bool(db.change(sql, json.dumps(_projects(control, checkouts)), control.action, control.pattern))


def begin_pause(db: Database, control: Control, checkouts: Sequence[str], at: float) -> None:
    """Start a pause, in place of any that is in force there."""
    with db.transaction():
        _end_pause(db, control, checkouts, at)
        add(db, control)
        db.insert("pauses", project=control.project, since=at, until=control.until)
    _save_copy(db)


def end_pause(db: Database, control: Control, checkouts: Sequence[str], at: float) -> bool:
    with db.transaction():
        was_paused = _end_pause(db, control, checkouts, at)
    _save_copy(db)
    return was_paused


def _end_pause(db: Database, control: Control, checkouts: Sequence[str], at: float) -> bool:
    sql = """UPDATE pauses SET until = ?1
             WHERE project IN (SELECT value FROM json_each(?2)) AND (until IS NULL OR until > ?1)"""
    db.change(sql, at, json.dumps(_projects(control, checkouts)))
    return remove(db, control, checkouts)


def _save_copy(db: Database) -> None:
    pauses = [dict(row) for row in db.query("SELECT project, since, until FROM pauses ORDER BY rowid")]
    replace_file(db.home / PAUSES_COPY, json.dumps(pauses))


def restore_pauses(db: Database) -> None:
    """Give a new database the pauses of the damaged or deleted one, from their copy. Call it on each opening."""
    copy = db.home / PAUSES_COPY
    has_pauses = bool(db.query("SELECT 1 FROM pauses LIMIT 1"))
    if has_pauses and not copy.exists():
        _save_copy(db)
    if has_pauses or not copy.exists():
        return
    try:
        pauses = json.loads(copy.read_bytes())
    except ValueError as error:
        raise SpotterError(f"{copy} is damaged. Delete it, and pause again if you had paused.") from error
    with db.transaction():
        for pause in pauses:
            db.insert("pauses", **pause)
            if pause["until"] is None or pause["until"] > time.time():
                add(db, Control(pause["project"], "pause", until=pause["until"]))


def _projects(control: Control, checkouts: Sequence[str]) -> Sequence[str]:
    return [EVERYWHERE] if control.project == EVERYWHERE else checkouts


def in_force(db: Database, checkouts: Sequence[str]) -> list[Control]:
    """The mutes and pauses in force, oldest first. Old ones may be stored under any of a repository's checkouts."""
    sql = """SELECT * FROM rules WHERE project IN (SELECT value FROM json_each(?)) AND (until IS NULL OR until > ?)
             ORDER BY rowid"""
    return [Control(**dict(row)) for row in db.query(sql, json.dumps([*checkouts, EVERYWHERE]), time.time())]


@dataclass(frozen=True)
class Pauses:
    periods: tuple[tuple[float, float], ...] = ()
    """The start and end of each pause."""

    def overlap(self, start: float, end: float) -> bool:
        return any(since <= end and start < until for since, until in self.periods)

    def exclude_from(self, exchanges: Iterable[Exchange]) -> tuple[Exchange, ...]:
        return tuple(exchange for exchange in exchanges if not self.overlap(exchange.started_at, exchange.ended_at))


def add_withdrawal(db: Database, conversation: str, period: Period) -> None:
    """Record that the user took back this part of a conversation. From now on it is left out, like a pause."""
    db.insert("withdrawals", conversation=conversation, **period._asdict())


_WITHDRAWN = "UNION ALL SELECT since, until FROM withdrawals WHERE conversation = ?1"


def pauses_of(db: Database, projects: Sequence[str], conversation: str) -> Pauses:
    """The pauses of these projects and of any other that the conversation was in, and its withdrawn parts."""
    sql = f"""SELECT since, until FROM pauses WHERE project IN (SELECT value FROM json_each(?2))
              OR project IN (SELECT project FROM turns WHERE conversation = ?1) {_WITHDRAWN}"""
    return _pauses(db.query(sql, conversation, json.dumps([*projects, EVERYWHERE])))


def all_pauses(db: Database, conversation: str) -> Pauses:
    """The pauses of every project, and the conversation's withdrawn parts."""
    return _pauses(db.query(f"SELECT since, until FROM pauses {_WITHDRAWN}", conversation))


def _pauses(rows: Iterable[sqlite3.Row]) -> Pauses:
    return Pauses(tuple((since, until or math.inf) for since, until in rows))
