"""Lessons from the transcripts of the time before Spotter. A project gets them once on each host."""

import json
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from spotter.store import once
from spotter.store.database import Database
from spotter.store.rules import EVERYWHERE

_SCOPE = "seeds"


class Seed(NamedTuple):
    asked_at: float
    terms: str
    used: list[str]
    """The ids of the tools that its turn called."""


def are_wanted(db: Database, host: str, project: str) -> bool:
    keys = (f"sown {host} {project}", f"forgotten {project}", f"forgotten {EVERYWHERE}")
    return not any(once.is_claimed(db, _SCOPE, key) for key in keys)


def first_turn_at(db: Database, host: str, checkouts: Sequence[str]) -> float:
    """From then on, the hooks have learned for themselves."""
    sql = "SELECT min(started_at) FROM turns WHERE host = ? AND project IN (SELECT value FROM json_each(?))"
    return db.query(sql, host, json.dumps(checkouts))[0][0] or time.time()


def sow(db: Database, host: str, project: str, seeds: Iterable[Seed]) -> None:
    with db.transaction():
        if not are_wanted(db, host, project):  # Another window was quicker, or the user has just said to forget.
            return
        once.claim(db, _SCOPE, f"sown {host} {project}")
        for seed in seeds:
            db.insert("past_lessons", project=project, **seed._asdict() | {"used": json.dumps(seed.used)})


def of_project(db: Database, project: str, limit: int) -> list[Seed]:
    """The latest ones, oldest first."""
    sql = "SELECT asked_at, terms, used FROM past_lessons WHERE project = ? ORDER BY asked_at DESC LIMIT ?"
    rows = db.query(sql, project, limit)
    return [Seed(asked_at, terms, json.loads(used)) for asked_at, terms, used in reversed(rows)]


def count(db: Database, project: str) -> int:
    return int(db.query("SELECT count(*) FROM past_lessons WHERE project = ?", project)[0][0])


def forget(db: Database, project: str | None) -> int:
    """With no project, in all of them. They are not read again."""
    once.renew(db, _SCOPE, f"forgotten {project or EVERYWHERE}")
    return db.change("DELETE FROM past_lessons WHERE ?1 IS NULL OR project = ?1", project)
