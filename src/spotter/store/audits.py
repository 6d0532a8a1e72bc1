"""One row for each audit, whatever its outcome, and the back-off after a judge's failures."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Literal

from spotter.model import Route, Stage, Usage, Way
from spotter.store.database import Database
from spotter.store.turns import TurnRow
from spotter.support.text import start_of_days

Status = Literal["pending", "advised", "clear", "skipped", "failed"]


@dataclass(frozen=True, slots=True)
class AuditRow:
    created_at: float
    stage: Stage
    route: str
    outcome: Status
    detail: str | None
    """The code for why the audit was skipped, had no verdict, or failed."""
    local_ms: float
    judge: str | None
    judge_ms: float | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    judge_way: Way | None
    waited_ms: float | None
    """How long the prompt waited for the judge."""


_COLUMNS = ", ".join(field.name for field in fields(AuditRow))


def add(
    db: Database,
    turn: TurnRow,
    *,
    stage: Stage,
    route: Route | Literal["local"],
    outcome: Status,
    detail: str | None = None,
    local_ms: float = 0,
    judge: str | None = None,
) -> int:
    return db.insert(
        "audits",
        created_at=time.time(),
        host=turn.host,
        project=turn.project,
        conversation=turn.conversation,
        turn=turn.id,
        stage=stage,
        route=route,
        outcome=outcome,
        detail=detail,
        local_ms=local_ms,
        judge=judge,
    )


def finish(db: Database, audit: int, outcome: Status, detail: str | None = None, judge_ms: float | None = None) -> None:
    db.update("audits", audit, outcome=outcome, detail=detail, judge_ms=judge_ms)


def set_usage(db: Database, audit: int, usage: Usage | None, way: Way | None) -> None:
    db.update("audits", audit, judge_way=way, **asdict(usage or Usage()))


def add_other_judge_call(db: Database, project: str, usage: Usage | None) -> None:
    """Record a call that no hook made, so that it counts towards the judge's cost."""
    db.insert("other_judge_calls", created_at=time.time(), project=project, **asdict(usage or Usage()))


def cancel(db: Database, audit: int, why: str) -> None:
    """Record that the judge was not called after all."""
    db.update("audits", audit, outcome="skipped", detail=why, judge=None)


def set_waited(db: Database, audit: int, milliseconds: float) -> None:
    db.update("audits", audit, waited_ms=milliseconds)


def add_suppressed(db: Database, audit: int, tool: str, reason: str) -> None:
    db.update("audits", audit, unsaid=json.dumps(suppressed(db, audit) | {tool: reason}))


def suppressed(db: Database, audit: int) -> dict[str, str]:
    """Map the id of each tool that was considered but not suggested to the code for the reason."""
    return dict(json.loads(db.query("SELECT unsaid FROM audits WHERE id = ?", audit)[0][0] or "{}"))


def latest_of_prompt(db: Database, conversation: str, other_than: Sequence[str]) -> int | None:
    """Return the id of the main agent's latest prompt audit, ignoring those skipped for the reasons in `other_than`."""
    sql = """SELECT a.id FROM turns t JOIN audits a ON a.turn = t.id
             WHERE t.conversation = ? AND t.agent = '' AND a.stage = 'user_input' AND coalesce(a.detail, '') NOT IN"""
    rows = db.query(f"{sql} ({', '.join('?' * len(other_than))}) ORDER BY a.id DESC LIMIT 1", conversation, *other_than)
    return int(rows[0][0]) if rows else None


def latest_of_reply(db: Database, turn: int) -> int | None:
    sql = "SELECT id FROM audits WHERE turn = ? AND stage = 'turn_end' ORDER BY id DESC LIMIT 1"
    return next((row[0] for row in db.query(sql, turn)), None)


def latest_way(db: Database, project: str, judge: str) -> Way | None:
    sql = """SELECT judge_way FROM audits WHERE judge IS NOT NULL AND judge = ? AND project = ?
             AND judge_way IS NOT NULL ORDER BY created_at DESC LIMIT 1"""
    return next((row[0] for row in db.query(sql, judge, project)), None)


def get(db: Database, audit: int) -> AuditRow:
    return AuditRow(**dict(db.query(f"SELECT {_COLUMNS} FROM audits WHERE id = ?", audit)[0]))


def since(db: Database, start: float, project: str | None) -> list[AuditRow]:
    sql = f"SELECT {_COLUMNS} FROM audits WHERE created_at >= ?1 AND (?2 IS NULL OR project = ?2) ORDER BY id"
    return [AuditRow(**dict(row)) for row in db.query(sql, start, project)]


def turn_of(db: Database, audit: int) -> int:
    return int(db.query("SELECT turn FROM audits WHERE id = ?", audit)[0][0])


def set_excerpt(db: Database, audit: int, excerpt: str) -> None:
    db.update("audits", audit, excerpt=excerpt)


def judge_calls_today(db: Database) -> int:
    sql = "SELECT count(*) FROM audits WHERE judge IS NOT NULL AND created_at >= ?"
    return int(db.query(sql, start_of_days(1))[0][0])


def has_just_failed(db: Database, judge: str) -> bool:
    sql = """SELECT outcome FROM audits WHERE judge IS NOT NULL AND judge = ?
             AND (outcome = 'failed' OR judge_way IS NOT NULL) ORDER BY id DESC LIMIT 1"""
    return any(row[0] == "failed" for row in db.query(sql, judge))


def recent_judge_ms(db: Database, judge: str, count: int) -> list[float]:
    """Return how long recent answers and timeouts took, latest first. Other failures say nothing about speed."""
    sql = """SELECT judge_ms FROM audits WHERE judge IS NOT NULL AND judge = ? AND judge_ms IS NOT NULL
             AND (outcome != 'failed' OR detail = 'timed_out') ORDER BY id DESC LIMIT ?"""
    return [row[0] for row in db.query(sql, judge, count)]


def latest_answer_ms(db: Database, judge: str) -> float:
    """How long the judge's latest verdict took, or 0 if it has given none."""
    sql = """SELECT judge_ms FROM audits WHERE judge IS NOT NULL AND judge = ? AND judge_ms IS NOT NULL
             AND judge_way IS NOT NULL ORDER BY id DESC LIMIT 1"""
    return next((float(row[0]) for row in db.query(sql, judge)), 0)


@dataclass(frozen=True)
class BackOff:
    """The judge's failed and cut-off calls since its last answer."""

    failures: int = 0
    called_off: int = 0
    unanswered_seconds: float = 0
    """The total time that the cut-off calls had been open."""
    retry_at: float = 0


def load_back_off(db: Database, key: str) -> BackOff:
    rows = db.query("SELECT failures, called_off, unanswered_seconds, retry_at FROM back_offs WHERE key = ?", key)
    return BackOff(*rows[0]) if rows else BackOff()


def save_back_off(db: Database, key: str, back_off: BackOff) -> None:
    db.replace("back_offs", key=key, changed_at=time.time(), **asdict(back_off))


def clear_back_off(db: Database, key: str) -> None:
    db.change("DELETE FROM back_offs WHERE key = ?", key)
