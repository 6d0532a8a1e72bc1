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


def remove(db: Database, rule: Rule, checkouts: Sequence[str]) -> bool:
    sql = "DELETE FROM rules WHERE project IN (SELECT value FROM json_each(?)) AND action = ? AND pattern = ?"
    return bool(db.change(sql, json.dumps(_places(rule, checkouts)), rule.action, rule.pattern))


def begin_pause(db: Database, rule: Rule, checkouts: Sequence[str], at: float) -> None:
    """In place of any that is in force there."""
    with db.transaction():
        end_pause(db, rule, checkouts, at)
        add(db, rule)
        pauses.begin(db, rule.project, at, rule.until)


def end_pause(db: Database, rule: Rule, checkouts: Sequence[str], at: float) -> bool:
    with db.transaction():
        pauses.end(db, _places(rule, checkouts), at)
        return remove(db, rule, checkouts)


def _places(rule: Rule, checkouts: Sequence[str]) -> Sequence[str]:
    return [EVERYWHERE] if rule.project == EVERYWHERE else checkouts


def in_force(db: Database, checkouts: Sequence[str]) -> list[Rule]:
    """A rule is stored under the first of a repository's checkouts, but an older one may be under any."""
    sql = "SELECT * FROM rules WHERE project IN (SELECT value FROM json_each(?)) AND (until IS NULL OR until > ?)"
    return [Rule(**dict(row)) for row in db.query(sql, json.dumps([*checkouts, EVERYWHERE]), time.time())]
