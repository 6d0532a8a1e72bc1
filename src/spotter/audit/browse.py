"""Findings as the CLI and the MCP tools show them. Programs rely on these fields, so they may only be added to."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from spotter.audit.reasons import worded
from spotter.model import Kind, Stage
from spotter.project import Project
from spotter.store import audits, findings
from spotter.store.audits import AuditRow
from spotter.store.database import Database
from spotter.store.findings import DeliveryState, Feedback, Finding, Outcome
from spotter.support.text import local_time

STAGES: dict[Stage, str] = {
    "user_input": "before the reply",
    "tool_choice": "at a tool call",
    "turn_end": "after the reply",
}


class FindingView(BaseModel):
    id: int
    created_at: datetime
    tool: str
    kind: Kind
    stage: Stage
    outcome: Outcome
    delivery: DeliveryState
    source: str
    score: float
    reason: str | None
    excerpt: str | None
    feedback: Feedback | None
    host: str
    project: str
    conversation: str
    agent: str | None

    @classmethod
    def of(cls, finding: Finding) -> "FindingView":
        tidied = {"created_at": local_time(finding.created_at), "score": round(finding.score, 3)}
        return cls.model_validate(vars(finding) | tidied | {"agent": finding.agent or None})


class FindingsPage(BaseModel):
    next_offset: int | None
    findings: list[FindingView]


class FindingDetail(FindingView):
    audit: AuditRow
    second_passes: list[dict[str, Any]]


def findings_page(
    project: Project, conversation: str | None, tool: str | None, limit: int, offset: int
) -> FindingsPage:
    rows = findings.newest(
        project.db, project=project.root, conversation=conversation, tool=tool, limit=limit + 1, offset=offset
    )
    return FindingsPage(
        next_offset=offset + limit if rows[limit:] else None, findings=[*map(FindingView.of, rows[:limit])]
    )


def finding_detail(db: Database, finding_id: int) -> FindingDetail:
    finding = findings.get(db, finding_id)
    audit = audits.get(db, finding.audit)
    return FindingDetail(
        **FindingView.of(finding).model_dump(),
        audit=replace(audit, detail=audit.detail and worded(audit.detail)),
        second_passes=findings.second_passes_of(db, finding_id, 5),
    )
