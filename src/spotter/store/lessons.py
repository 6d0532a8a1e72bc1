"""What is kept of each prompt in order to learn from it. What came of it is in its turn, audit and findings."""

import json
from dataclasses import dataclass

from spotter.store import seeds
from spotter.store.database import Database
from spotter.store.turns import Turn


@dataclass(frozen=True)
class StoredLesson:
    """Tools are given by id."""

    turn: int
    terms: str
    used: set[str]
    chosen: set[str]
    """By the judge."""
    suppressed: dict[str, str]
    fates: list[tuple[str, str]]
    """For each finding on the prompt, its tool and the user's mark, or else the outcome of a hint that was shown."""
    audit_outcome: str
    audit_detail: str | None


def add(db: Database, project: str, turn: Turn, terms: str, keep: int) -> None:
    with db.transaction():
        db.replace("lessons", turn=turn.id, project=project, terms=terms)
        oldest_kept = "SELECT turn FROM lessons WHERE project = ?1 ORDER BY turn DESC LIMIT 1 OFFSET ?2"
        db.change(f"DELETE FROM lessons WHERE project = ?1 AND turn < ({oldest_kept})", project, keep - 1)


def turns_of(db: Database, project: str) -> list[int]:
    """Oldest first."""
    return [row[0] for row in db.query("SELECT turn FROM lessons WHERE project = ? ORDER BY turn", project)]


def changed_since(db: Database, project: str, start: float) -> list[StoredLesson]:
    """A turn that is under way, or was cut off before any call, teaches nothing."""
    sql = """SELECT l.turn, l.terms, t.used, t.chosen, a.unsaid, a.outcome, a.detail,
                 (SELECT json_group_array(json_array(tool, coalesce(feedback, outcome))) FROM findings
                  WHERE audit = a.id AND (feedback IS NOT NULL OR delivery = 'shown')) AS fates
             FROM lessons l JOIN turns t ON t.id = l.turn
             JOIN audits a ON a.id = (SELECT min(id) FROM audits WHERE turn = l.turn)
             WHERE l.project = ?1 AND (t.ended_at > ?2 OR (t.ended_at IS NULL AND t.used != '[]')
                 OR (t.ended_at IS NOT NULL AND t.id IN
                     (SELECT (SELECT turn FROM audits WHERE id = audit) FROM findings WHERE feedback_at > ?2)))"""
    found = []
    for turn, terms, used, chosen, unsaid, outcome, detail, fates in db.query(sql, project, start):
        reasons = json.loads(unsaid or "{}")
        lesson = StoredLesson(turn, terms, _ids(used), _ids(chosen), reasons, json.loads(fates), outcome, detail)
        found.append(lesson)
    return found


def _ids(labels: str) -> set[str]:
    return {label.partition(":")[2] for label in json.loads(labels)}


def exists(db: Database, turn: int) -> bool:
    return bool(db.query("SELECT 1 FROM lessons WHERE turn = ?", turn))


def forget(db: Database, project: str | None) -> int:
    """With no project, in all of them. Returns how many prompts that was."""
    forgotten = db.change("DELETE FROM lessons WHERE ?1 IS NULL OR project = ?1", project)
    return forgotten + seeds.forget(db, project)
