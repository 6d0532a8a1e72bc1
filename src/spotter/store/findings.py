"""A finding is one suggestion of a tool. Those not yet shown are the delivery queue of a conversation's agent."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from spotter.command_line import command
from spotter.model import Advice, Kind, Stage
from spotter.store.database import Database, Value
from spotter.store.retention import QUEUE_SECONDS
from spotter.store.turns import TurnRow
from spotter.support.errors import SpotterError
from spotter.support.masking import mask_secrets

DeliveryState = Literal["queued", "shown", "withheld", "observed", "dropped"]
"""A finding is `queued` while it is held for a later hook."""
Outcome = Literal["pending", "adopted", "ignored", "substituted", "expired", "unknown"]
Feedback = Literal["useful", "wrong"]


@dataclass(frozen=True)
class Finding:
    id: int
    audit: int
    created_at: float
    host: str
    project: str
    conversation: str
    agent: str
    turn: int
    """The turn that it was found in, and once it is shown, the turn that it was shown in."""
    stage: Stage
    tool: str
    kind: Kind
    later_steps: tuple[str, ...]
    """The labels of further tools for the same job. They share its hint and its outcome."""
    source: str
    score: float
    reason: str | None
    private_reason: str | None
    """The judge's reason, if it may quote the project's rules. It is shown only to the user."""
    delivery: DeliveryState
    holdout: float
    """The share of hints that were being withheld when it was delivered."""
    in_context: bool
    outcome: Outcome
    was_sent: bool
    """True once the finding has been sent to the background risk check."""
    feedback: Feedback | None
    feedback_at: float | None
    excerpt: str | None

    @property
    def label(self) -> str:
        return f"{self.kind}:{self.tool}"

    @property
    def labels(self) -> set[str]:
        return {self.label, *self.later_steps}


def add(db: Database, turn: TurnRow, audit: int, stage: Stage, advice: Advice, keeps_reason: bool) -> Finding:
    finding_id = db.insert(
        "findings",
        audit=audit,
        created_at=time.time(),
        host=turn.host,
        project=turn.project,
        conversation=turn.conversation,
        agent=turn.agent,
        turn=turn.id,
        stage=stage,
        tool=advice.tool.id,
        kind=advice.tool.kind,
        later_steps=json.dumps([tool.label for tool in advice.later_steps]),
        source=advice.source,
        score=advice.score,
        reason=mask_secrets(advice.reason) if keeps_reason else None,
        private_reason=mask_secrets(advice.private_reason) if keeps_reason else None,
    )
    return get(db, finding_id)


def queue_again(db: Database, finding: Finding, stage: Stage) -> None:
    kept = "audit, host, project, conversation, agent, turn, tool, kind, later_steps, source, score, reason"
    sql = f"INSERT INTO findings ({kept}, created_at, stage) SELECT {kept}, ?, ? FROM findings WHERE id = ?"
    db.query(sql, time.time(), stage, finding.id)


def get(db: Database, finding_id: int) -> Finding:
    for finding in _select(db, "f.id = ?", finding_id) if abs(finding_id) < 2**63 else ():
        return finding
    raise SpotterError(f"There is no finding {finding_id}. {command('findings list')} shows the ids.")


def newest(
    db: Database,
    *,
    project: str | None = None,
    conversation: str | None = None,
    tool: str | None = None,
    outcome: str | None = None,
    since: float = 0,
    limit: int = -1,
    offset: int = 0,
) -> list[Finding]:
    given = {"project": project, "conversation": conversation, "tool": tool, "outcome": outcome}
    filters = {column: value for column, value in given.items() if value is not None}
    where = "".join(f"f.{column} = ? AND " for column in filters) + "f.created_at >= ?"
    where = where.replace("f.project", "+f.project")  # By its index, SQLite would sort all of a project's findings.
    return _select(db, f"{where} ORDER BY f.id DESC LIMIT ? OFFSET ?", *filters.values(), since, limit, offset)


def of_audit(db: Database, audit: int) -> list[Finding]:
    return _select(db, "f.audit = ? ORDER BY f.id", audit)


def of_stage(db: Database, turn: int, stage: Stage) -> list[Finding]:
    """The findings of the turn's audits at this stage."""
    return _select(db, "a.turn = ? AND a.stage = ? ORDER BY f.id", turn, stage)


def pending(db: Database, turn: TurnRow) -> list[Finding]:
    """This agent's unsettled findings, oldest first, which within one audit is best first."""
    where = "f.conversation = ? AND f.agent = ? AND f.outcome = 'pending' ORDER BY f.id"
    return _select(db, where, turn.conversation, turn.agent)


def in_context(db: Database, turn: TurnRow, turns_back: int) -> list[Finding]:
    where = """f.conversation = ?1 AND f.agent = ?2 AND f.in_context AND f.turn IN
               (SELECT id FROM turns WHERE conversation = ?1 AND agent = ?2 ORDER BY id DESC LIMIT ?3)"""
    return _select(db, where, turn.conversation, turn.agent, turns_back)


def from_rules_or_turn(db: Database, turn: TurnRow) -> list[Finding]:
    """The hints still in this agent's context that came from a rule at a tool call, or were shown in this turn."""
    where = "f.conversation = ? AND f.agent = ? AND f.in_context AND (a.stage = 'tool_choice' OR f.turn = ?)"
    return _select(db, where, turn.conversation, turn.agent, turn.id)


def history(db: Database, checkouts: Sequence[str], advice: Advice, since: float) -> list[Finding]:
    """One tool's findings in a project, ordered by their latest change, newest first.

    A rule's ignored hints are left out, since they may have come too late to be followed.
    """
    where = """f.project IN (SELECT value FROM json_each(?)) AND f.tool = ? AND f.kind = ?
               AND (a.stage != 'tool_choice' OR f.outcome != 'ignored' OR f.feedback IS NOT NULL)
               AND coalesce(f.feedback_at, f.created_at) > ?
               ORDER BY coalesce(f.feedback_at, f.created_at) DESC LIMIT 50"""
    return _select(db, where, json.dumps(checkouts), advice.tool.id, advice.tool.kind, since)


def times_ignored(db: Database, project: str) -> dict[str, int]:
    """Count, for each tool's label, the turns in which its hint was shown and ignored."""
    sql = """SELECT kind || ':' || tool, count(DISTINCT turn) FROM findings
             WHERE project = ? AND agent = '' AND delivery = 'shown' AND outcome = 'ignored' GROUP BY tool, kind"""
    return {row[0]: row[1] for row in db.query(sql, project)}


def mark_delivered(db: Database, finding: Finding, turn: TurnRow, delivery: DeliveryState, holdout: float) -> None:
    db.update("findings", finding.id, turn=turn.id, delivery=delivery, holdout=holdout, in_context=True)


def set_stage(db: Database, finding: Finding, stage: Stage) -> None:
    db.update("findings", finding.id, stage=stage)


def settle(db: Database, finding: Finding, outcome: Outcome) -> None:
    db.update("findings", finding.id, outcome=outcome)


def adopt_after_all(db: Database, turn: TurnRow, labels: Iterable[str]) -> None:
    """Mark these tools' unused hints as adopted, since a turn can resume after its end when a task reports back."""
    sql = """UPDATE findings SET outcome = 'adopted'
             WHERE conversation = ? AND agent = ? AND turn = ? AND kind || ':' || tool = ?
             AND outcome IN ('ignored', 'substituted')"""
    for label in labels:
        db.query(sql, turn.conversation, turn.agent, turn.id, label)


def settle_sub_agents(db: Database, conversation: str) -> None:
    """Close sub-agents' unused hints once none is running. They are not `ignored`, as the user never saw the tasks."""
    sql = "UPDATE findings SET outcome = 'unknown' WHERE conversation = ? AND agent != '' AND outcome = 'pending'"
    db.query(sql, conversation)


def expire(db: Database, finding: Finding) -> None:
    db.update("findings", finding.id, outcome="expired", delivery="dropped")


def forget_context(db: Database, conversation: str, agent: str) -> None:
    db.query("UPDATE findings SET in_context = 0 WHERE conversation = ? AND agent = ?", conversation, agent)


def forget_turn(db: Database, turn_id: int) -> None:
    """Note that the agent no longer has a withdrawn turn's hints."""
    db.query("UPDATE findings SET in_context = 0 WHERE turn = ?", turn_id)


def give_feedback(db: Database, finding: Finding, feedback: Feedback) -> None:
    db.update("findings", finding.id, feedback=feedback, feedback_at=time.time())


def _select(db: Database, where: str, *values: Value) -> list[Finding]:
    sql = f"SELECT f.*, a.excerpt FROM findings f JOIN audits a ON a.id = f.audit WHERE {where}"
    found = []
    for row in db.query(sql, *values):
        fields: dict[str, Any] = dict(row)
        fields["later_steps"] = tuple(json.loads(row["later_steps"]))
        found.append(Finding(**fields))
    return found


def add_second_pass(db: Database, record: str, findings: Iterable[int]) -> None:
    db.insert("second_passes", created_at=time.time(), findings=json.dumps(list(findings)), record=record)


def second_passes_of(db: Database, finding: int, limit: int) -> list[dict[str, Any]]:
    sql = "SELECT record FROM second_passes p, json_each(p.findings) WHERE value = ? ORDER BY p.id DESC LIMIT ?"
    return [json.loads(row[0]) for row in db.query(sql, finding, limit)]


def claim_unsent(db: Database, conversation: str) -> list[int]:
    where = "WHERE conversation = ? AND NOT was_sent AND created_at > ?"
    since = time.time() - QUEUE_SECONDS
    with db.transaction():
        rows = db.query(f"SELECT id FROM findings {where}", conversation, since)
        db.change(f"UPDATE findings SET was_sent = 1 {where}", conversation, since)
    return [row[0] for row in rows]
