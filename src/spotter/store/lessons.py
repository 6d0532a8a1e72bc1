"""Lessons: what is kept of each prompt in order to learn from it, including prompts from before Spotter's install."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from spotter.model import ids_of
from spotter.store import notices
from spotter.store.database import Database
from spotter.store.mutes import EVERYWHERE
from spotter.store.turns import TurnRow

_BACKFILL_SCOPE = "seeds"
"""In this scope, a "sown" claim marks a finished backfill, and a "forgotten" claim forbids one."""


@dataclass(frozen=True)
class StoredLesson:
    """One prompt's terms, and what became of it. Tools are given by id."""

    turn: int
    terms: str
    used: frozenset[str]
    chosen_by_judge: frozenset[str]
    suppressed: dict[str, str]
    hint_results: list[tuple[str, str]]
    """Pairs each finding's tool with the user's feedback, or else with the outcome of the hint that was shown."""
    audit_outcome: str
    audit_detail: str | None


def add(db: Database, project: str, turn: TurnRow, terms: str, keep: int) -> None:
    with db.transaction():
        db.replace("lessons", turn=turn.id, project=project, terms=terms)
        oldest_kept = "SELECT turn FROM lessons WHERE project = ?1 ORDER BY turn DESC LIMIT 1 OFFSET ?2"
        db.change(f"DELETE FROM lessons WHERE project = ?1 AND turn < ({oldest_kept})", project, keep - 1)


def remove(db: Database, turn_id: int) -> None:
    db.erase("DELETE FROM lessons WHERE turn = ?", turn_id)


def turns_of(db: Database, project: str) -> list[int]:
    """The turns that have lessons, oldest first."""
    return [row[0] for row in db.query("SELECT turn FROM lessons WHERE project = ? ORDER BY turn", project)]


def changed_since(db: Database, project: str, start: float) -> list[StoredLesson]:
    """The lessons that changed since then. A turn under way, or cut off before any call, teaches nothing."""
    sql = """SELECT l.turn, l.terms, t.used, t.chosen, a.unsaid, a.outcome, a.detail,
                 (SELECT json_group_array(json_array(tool, coalesce(feedback, outcome))) FROM findings
                  WHERE audit = a.id AND (feedback IS NOT NULL OR delivery = 'shown')) AS results
             FROM lessons l JOIN turns t ON t.id = l.turn
             JOIN audits a ON a.id = (SELECT min(id) FROM audits WHERE turn = l.turn)
             WHERE l.project = ?1 AND (t.ended_at > ?2 OR (t.ended_at IS NULL AND t.used != '[]')
                 OR (t.ended_at IS NOT NULL AND t.id IN
                     (SELECT (SELECT turn FROM audits WHERE id = audit) FROM findings WHERE feedback_at > ?2)))"""
    found = []
    for turn, terms, used, chosen, unsaid, outcome, detail, results in db.query(sql, project, start):
        used_ids = ids_of(json.loads(used))
        chosen_ids = ids_of(json.loads(chosen))
        reasons = json.loads(unsaid or "{}")
        found.append(StoredLesson(turn, terms, used_ids, chosen_ids, reasons, json.loads(results), outcome, detail))
    return found


def exists(db: Database, turn: int) -> bool:
    return bool(db.query("SELECT 1 FROM lessons WHERE turn = ?", turn))


def forget(db: Database, project: str | None) -> int:
    """Delete the lessons of one project, or of all if it is None, and forbid a new backfill. Return their number."""
    forgotten = db.erase("DELETE FROM lessons WHERE ?1 IS NULL OR project = ?1", project)
    notices.renew_claim(db, _BACKFILL_SCOPE, f"forgotten {project or EVERYWHERE}")
    return forgotten + db.erase("DELETE FROM past_lessons WHERE ?1 IS NULL OR project = ?1", project)


class PastLesson(NamedTuple):
    asked_at: float
    terms: str
    used: list[str]
    """The ids of the tools that its turn called."""


def needs_backfill(db: Database, host: str, project: str) -> bool:
    keys = (f"sown {host} {project}", f"forgotten {project}", f"forgotten {EVERYWHERE}")
    return not any(notices.is_claimed(db, _BACKFILL_SCOPE, key) for key in keys)


def first_turn_at(db: Database, host: str, checkouts: Sequence[str]) -> float:
    """When the hooks first saw a turn in these checkouts. Later turns need no backfill."""
    sql = "SELECT min(started_at) FROM turns WHERE host = ? AND project IN (SELECT value FROM json_each(?))"
    return db.query(sql, host, json.dumps(checkouts))[0][0] or time.time()


def backfill(db: Database, host: str, project: str, past: Iterable[PastLesson]) -> None:
    with db.transaction():
        if not needs_backfill(db, host, project):  # Another window was quicker, or the user has just run `forget`.
            return
        notices.claim_once(db, _BACKFILL_SCOPE, f"sown {host} {project}")
        for lesson in past:
            db.insert("past_lessons", project=project, **lesson._asdict() | {"used": json.dumps(lesson.used)})


def past_of_project(db: Database, project: str, limit: int) -> list[PastLesson]:
    """The latest lessons from past transcripts, oldest first."""
    sql = "SELECT asked_at, terms, used FROM past_lessons WHERE project = ? ORDER BY asked_at DESC LIMIT ?"
    rows = db.query(sql, project, limit)
    return [PastLesson(asked_at, terms, json.loads(used)) for asked_at, terms, used in reversed(rows)]


def count_past(db: Database, project: str) -> int:
    return int(db.query("SELECT count(*) FROM past_lessons WHERE project = ?", project)[0][0])
