"""Mutes and pauses, for one project or for all."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from spotter.model import Tool
from spotter.store import pauses
from spotter.store.database import Database

EVERYWHERE = pauses.EVERYWHERE


@dataclass(frozen=True)
class Rule:
    project: str
    action: Literal["mute", "pause"]
    pattern: str = ""
    until: float | None = None

    def mutes(self, tool: Tool) -> bool:
        return self.action == "mute" and tool.matches(self.pattern)


def add(db: Database, rule: Rule) -> None:
    db.replace("rules", project=rule.project, action=rule.action, pattern=rule.pattern, until=rule.until)


def pause(db: Database, rule: Rule, checkouts: Sequence[str], since: float) -> None:
    """In place of any pause that is in force there."""
    with db.transaction():
        remove(db, rule, checkouts)
        add(db, rule)
        pauses.begin(db, rule.project, since, rule.until)


def remove(db: Database, rule: Rule, checkouts: Sequence[str]) -> bool:
    places = [EVERYWHERE] if rule.project == EVERYWHERE else checkouts
    sql = "DELETE FROM rules WHERE project IN (SELECT value FROM json_each(?)) AND action = ? AND pattern = ?"
    with db.transaction():
        if rule.action == "pause":
            pauses.end(db, places)
        return bool(db.change(sql, json.dumps(places), rule.action, rule.pattern))


def in_force(db: Database, checkouts: Sequence[str]) -> list[Rule]:
    """A rule is stored under the first of a repository's checkouts, but an older one may be under any."""
    sql = "SELECT * FROM rules WHERE project IN (SELECT value FROM json_each(?)) AND (until IS NULL OR until > ?)"
    return [Rule(**dict(row)) for row in db.query(sql, json.dumps([*checkouts, EVERYWHERE]), time.time())]
