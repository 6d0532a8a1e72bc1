"""Mutes and pauses, for one project or for all."""

import time
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from spotter.model import Tool
from spotter.store.database import Database

EVERYWHERE = ""


@dataclass(frozen=True)
class Rule:
    project: str
    action: Literal["mute", "pause"]
    pattern: str = ""
    until: float | None = None

    def mutes(self, tool: Tool) -> bool:
        names = filter(None, (tool.id, tool.server, tool.name))
        return self.action == "mute" and any(n == self.pattern or fnmatchcase(n, self.pattern) for n in names)


def add(db: Database, rule: Rule) -> None:
    db.replace("rules", project=rule.project, action=rule.action, pattern=rule.pattern, until=rule.until)


def remove(db: Database, rule: Rule) -> bool:
    sql = "DELETE FROM rules WHERE project = ? AND action = ? AND pattern = ?"
    return bool(db.change(sql, rule.project, rule.action, rule.pattern))


def in_force(db: Database, project: str) -> list[Rule]:
    sql = "SELECT * FROM rules WHERE project IN (?, ?) AND (until IS NULL OR until > ?)"
    return [Rule(**dict(row)) for row in db.query(sql, project, EVERYWHERE, time.time())]
