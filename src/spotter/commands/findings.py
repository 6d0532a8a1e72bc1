"""`spotter findings`. Programs rely on these JSON shapes, so fields may be added but never changed."""

import json
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from pydantic import BaseModel

from spotter.audit import controls
from spotter.audit.reasons import worded
from spotter.commands.common import AsJson, OnlyProject, on_event_loop, open_project
from spotter.commands.output import print_fields, print_json, print_table, write_file
from spotter.model import Kind, Stage, project_root
from spotter.project import Project
from spotter.store import audits, findings
from spotter.store.audits import Audit
from spotter.store.database import Database
from spotter.store.findings import DeliveryState, Feedback, Finding, Outcome
from spotter.support.text import clip, local_time, one_line

STAGES: dict[Stage, str] = {
    "user_input": "before the reply",
    "tool_choice": "at a tool call",
    "turn_end": "after the reply",
}

app = typer.Typer(no_args_is_help=True)

FindingId = Annotated[int, typer.Argument(help="An id from `findings list`.")]
OnlyTool = Annotated[str | None, typer.Option("--tool", "--tool-id", help="Only this tool's findings.")]
OnlyOutcome = Annotated[
    Literal["pending", "adopted", "ignored", "substituted", "expired", "unknown"] | None, typer.Option("--outcome")
]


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
    audit: Audit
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


@app.command("list")
@on_event_loop
async def list_findings(
    folder: OnlyProject = None,
    tool: OnlyTool = None,
    outcome: OnlyOutcome = None,
    limit: Annotated[int | None, typer.Option(min=1, max=10**9, help="Default: 20, or all as JSON.")] = None,
    as_json: AsJson = False,
) -> None:
    """List findings, newest first."""
    views = await _select(folder, tool, outcome, limit or (-1 if as_json else 20))
    if as_json:
        print_json(views)
    elif views:
        rows = (
            (v.id, f"{v.created_at:%m-%d %H:%M}", v.tool, STAGES[v.stage], v.outcome, clip(v.excerpt or "", 50))
            for v in views
        )
        print_table(("Id", "When", "Tool", "Found", "Outcome", "Excerpt"), rows)
    else:
        print("No findings.")


@app.command()
@on_event_loop
async def show(finding: FindingId, as_json: AsJson = False) -> None:
    """Show one finding and why it was made."""

    async with open_project() as project:
        detail = finding_detail(project.db, finding)
        if as_json:
            print_json(detail)
            return
        audit = detail.audit
        judged = f", {audit.judge} in {audit.judge_ms:.0f} ms" if audit.judge_ms else ""
        story = f"ranked in {audit.local_ms:.0f} ms{judged}"
        print_fields(
            {name.replace("_", " "): value for name, value in detail}
            | {"stage": STAGES[detail.stage], "audit": story, "second passes": None}
        )
        for done in detail.second_passes:
            news = done.get("error") or done.get("result", {}).get("summary") or done["status"]
            print(one_line(f"Codex {done['workflow']}: {news}"))


@app.command()
@on_event_loop
async def export(
    out: Annotated[Path | None, typer.Option(help="Write to this file, not to standard output.")] = None,
    folder: OnlyProject = None,
    tool: OnlyTool = None,
    outcome: OnlyOutcome = None,
) -> None:
    """Write findings as JSON, in the shape of the Node Spotter's findings.json."""
    rows = [
        view.model_dump(mode="json") | {"id": str(view.id), "toolName": view.tool, "reason": view.reason or "not kept"}
        for view in await _select(folder, tool, outcome, -1)
    ]
    if out:
        write_file(out, json.dumps({"findings": rows}, indent=2) + "\n")
    else:
        print_json({"findings": rows})


async def _select(folder: Path | None, tool: str | None, outcome: str | None, limit: int) -> list[FindingView]:

    only = str(project_root(folder.resolve())) if folder else None
    async with open_project() as project:
        rows = findings.newest(project.db, project=only, tool=tool, outcome=outcome, limit=limit)
        return [FindingView.of(row) for row in rows]


@app.command()
@on_event_loop
async def mark(finding: FindingId, verdict: Annotated[Literal["useful", "wrong"], typer.Argument()]) -> None:
    """Say whether a finding was right. A wrong tool needs a higher score from then on; a useful one recovers."""

    async with open_project() as project:
        print(one_line(controls.mark(project.db, finding, verdict)))
