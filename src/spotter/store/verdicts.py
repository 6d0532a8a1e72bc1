"""Looks up what the hooks' audits decided about past prompts, for the `history` command."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from spotter.store.database import Database


@dataclass
class LiveAudit:
    """The result of the hooks' audits of one prompt and its reply."""

    at: float
    was_judged: bool
    """Whether the prompt had a verdict."""
    picks: list[str]
    """The labels of the tools that the judge chose."""
    settled: set[str] = field(default_factory=set)
    """The labels of the tools whose hint was followed or marked wrong."""


def by_conversation(db: Database, host: str, since: float, conversations: Sequence[str]) -> dict[str, list[LiveAudit]]:
    """Each conversation's audits, oldest first. A turn expires sooner than its audit, and a finding never does."""
    keys = json.dumps(conversations)
    of_prompts = """SELECT a.turn, a.conversation, a.created_at, a.judge_way IS NOT NULL, t.chosen
                    FROM audits a LEFT JOIN turns t ON t.id = a.turn
                    WHERE a.host = ? AND a.created_at >= ? AND a.stage = 'user_input' AND coalesce(t.agent, '') = ''
                    AND a.conversation IN (SELECT value FROM json_each(?))
                    ORDER BY a.id"""
    by_turn: dict[int, LiveAudit] = {}
    found = defaultdict(list)
    for turn, conversation, at, was_judged, chosen in db.query(of_prompts, host, since, keys):
        if turn not in by_turn:
            by_turn[turn] = LiveAudit(at, bool(was_judged), json.loads(chosen or "[]"))
            found[conversation].append(by_turn[turn])
    of_findings = """SELECT a.turn, f.kind || ':' || f.tool, f.source, f.outcome, f.feedback, f.later_steps
                     FROM findings f JOIN audits a ON a.id = f.audit
                     WHERE f.host = ? AND f.created_at >= ? AND a.conversation IN (SELECT value FROM json_each(?))"""
    for turn, label, source, outcome, feedback, later_steps in db.query(of_findings, host, since, keys):
        if audit := by_turn.get(turn):
            audit.settled.update(json.loads(later_steps))
            if outcome in ("adopted", "substituted") or feedback == "wrong":
                audit.settled.add(label)
            elif source == "judge" and label not in audit.picks:
                audit.picks.append(label)
    return found


def suggested(db: Database, since: float, checkouts: Sequence[str] | None) -> set[str]:
    """The labels of the tools that an audit found a use for, and neither the judge nor the user refused.

    If `checkouts` is None, all projects count.
    """
    sql = """SELECT DISTINCT f.kind || ':' || f.tool AS label, f.later_steps
             FROM findings f JOIN audits a ON a.id = f.audit LEFT JOIN turns t ON t.id = a.turn
             WHERE f.created_at >= ?1 AND (?2 IS NULL OR f.project IN (SELECT value FROM json_each(?2)))
             AND f.feedback IS NOT 'wrong'
             AND (f.source = 'judge' OR f.delivery != 'dropped' AND (
                 a.judge_way IS NULL OR t.id IS NULL OR label IN (SELECT value FROM json_each(t.chosen))))"""
    rows = db.query(sql, since, None if checkouts is None else json.dumps(checkouts))
    return {label for first, later_steps in rows for label in (first, *json.loads(later_steps))}
