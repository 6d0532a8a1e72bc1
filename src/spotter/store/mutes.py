"""Mutes and pauses, for one project or for all. Transcripts hold what was typed in a pause, so its times are kept."""

import json
import math
import sqlite3
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from spotter.model import Exchange, Tool
from spotter.store.database import Database

EVERYWHERE = ""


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
        end_pause(db, control, checkouts, at)
        add(db, control)
        _log_start(db, control.project, at, control.until)


def end_pause(db: Database, control: Control, checkouts: Sequence[str], at: float) -> bool:
    with db.transaction():
        _log_end(db, _projects(control, checkouts), at)
        return remove(db, control, checkouts)


def _projects(control: Control, checkouts: Sequence[str]) -> Sequence[str]:
    return [EVERYWHERE] if control.project == EVERYWHERE else checkouts


def in_force(db: Database, checkouts: Sequence[str]) -> list[Control]:
    """The controls in force, oldest first. An old one may be stored under any of a repository's checkouts."""
    sql = """SELECT * FROM rules WHERE project IN (SELECT value FROM json_each(?)) AND (until IS NULL OR until > ?)
             ORDER BY rowid"""
    return [Control(**dict(row)) for row in db.query(sql, json.dumps([*checkouts, EVERYWHERE]), time.time())]


@dataclass(frozen=True)
class Pauses:
    periods: tuple[tuple[float, float], ...] = ()
    """Each one's start and end."""

    def overlap(self, start: float, end: float) -> bool:
        return any(since <= end and start < until for since, until in self.periods)

    def exclude_from(self, exchanges: Iterable[Exchange]) -> tuple[Exchange, ...]:
        return tuple(exchange for exchange in exchanges if not self.overlap(exchange.started_at, exchange.ended_at))


def _log_start(db: Database, project: str, since: float, until: float | None) -> None:
    db.insert("pauses", project=project, since=since, until=until)


def _log_end(db: Database, projects: Sequence[str], at: float) -> None:
    sql = """UPDATE pauses SET until = ?1
             WHERE project IN (SELECT value FROM json_each(?2)) AND (until IS NULL OR until > ?1)"""
    db.change(sql, at, json.dumps(projects))


def pauses_of(db: Database, projects: Sequence[str], conversation: str) -> Pauses:
    """The pauses of these projects, and of any other that the conversation has been in."""
    sql = """SELECT since, until FROM pauses WHERE project IN (SELECT value FROM json_each(?))
             OR project IN (SELECT project FROM turns WHERE conversation = ?)"""
    return _pauses(db.query(sql, json.dumps([*projects, EVERYWHERE]), conversation))


def all_pauses(db: Database) -> Pauses:
    return _pauses(db.query("SELECT since, until FROM pauses"))


def _pauses(rows: Iterable[sqlite3.Row]) -> Pauses:
    return Pauses(tuple((since, until or math.inf) for since, until in rows))
