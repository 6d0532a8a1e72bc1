"""When Spotter was paused. Transcripts hold what was typed then, so this log never expires."""

import json
import math
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from spotter.model import Exchange
from spotter.store.database import Database

EVERYWHERE = ""


@dataclass(frozen=True)
class Pauses:
    periods: tuple[tuple[float, float], ...] = ()
    """Each one's start and end."""

    def overlap(self, start: float, end: float) -> bool:
        return any(since <= end and start < until for since, until in self.periods)

    def cover(self, moment: float) -> bool:
        return self.overlap(moment, moment)

    def exclude_from(self, exchanges: Iterable[Exchange]) -> tuple[Exchange, ...]:
        return tuple(exchange for exchange in exchanges if not self.overlap(exchange.started_at, exchange.ended_at))


def begin(db: Database, project: str, since: float, until: float | None) -> None:
    db.insert("pauses", project=project, since=since, until=until)


def end(db: Database, projects: Sequence[str], at: float) -> None:
    sql = """UPDATE pauses SET until = ?1
             WHERE project IN (SELECT value FROM json_each(?2)) AND (until IS NULL OR until > ?1)"""
    db.change(sql, at, json.dumps(projects))


def of_projects(db: Database, projects: Sequence[str], conversation: str) -> Pauses:
    """With those of the other projects that the conversation has been in."""
    sql = """SELECT since, until FROM pauses WHERE project IN (SELECT value FROM json_each(?))
             OR project IN (SELECT project FROM turns WHERE conversation = ?)"""
    return _pauses(db.query(sql, json.dumps([*projects, EVERYWHERE]), conversation))


def of_every_project(db: Database) -> Pauses:
    return _pauses(db.query("SELECT since, until FROM pauses"))


def _pauses(rows: Iterable[sqlite3.Row]) -> Pauses:
    return Pauses(tuple((since, until or math.inf) for since, until in rows))
