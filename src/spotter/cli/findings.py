"""`spotter findings`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from spotter.audit import controls
from spotter.audit.browse import STAGES, FindingView, finding_detail
from spotter.cli.common import AsJson, OnlyProject, on_event_loop, open_project
from spotter.cli.output import print_json, print_table, write_file
from spotter.model import project_root
from spotter.store import findings
from spotter.support.layout import as_fields
from spotter.support.text import clip, one_line

app = typer.Typer(no_args_is_help=True)

FindingId = Annotated[int, typer.Argument(help="An id from `findings list`.")]
Verdict = Annotated[findings.Feedback, typer.Argument(help="Either `useful` or `wrong`.")]
OnlyTool = Annotated[str | None, typer.Option("--tool", "--tool-id", metavar="ID", help="Only this tool's findings.")]
OnlyOutcome = Annotated[findings.Outcome | None, typer.Option("--outcome", help="Only findings with this outcome.")]


@app.command("list")
@on_event_loop
async def list_findings(
    folder: OnlyProject = None,
    tool: OnlyTool = None,
    outcome: OnlyOutcome = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, max=10**6, metavar="N", help="Show at most this many. Default: 20, or all as JSON."),
    ] = None,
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
        timings = f"ranked in {audit.local_ms:.0f} ms{judged}"
        fields = {name.replace("_", " "): value for name, value in detail}
        print(as_fields(fields | {"stage": STAGES[detail.stage], "audit": timings, "second passes": None}))
        for done in detail.second_passes:
            news = done.get("error") or done.get("result", {}).get("summary") or done["status"]
            print(one_line(f"Codex {done['workflow']}: {news}"))


@app.command()
@on_event_loop
async def export(
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write to this file.")] = None,
    folder: OnlyProject = None,
    tool: OnlyTool = None,
    outcome: OnlyOutcome = None,
) -> None:
    """Write findings as JSON. The format is that of the Node Spotter's findings.json."""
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
async def mark(finding: FindingId, verdict: Verdict) -> None:
    """Say whether a finding was right. `wrong` raises the score that its tool needs; `useful` lowers it again."""
    async with open_project() as project:
        print(one_line(controls.mark(project.db, finding, verdict)))
