"""`spotter findings`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from spotter.cli.options import AsJson
from spotter.cli.output import print_json, print_table
from spotter.model import project_root
from spotter.text import clip

app = typer.Typer(help="What Spotter has suggested, and what came of it.", no_args_is_help=True)

FindingId = Annotated[int, typer.Argument(help="An id from `findings list`.")]
OnlyProject = Annotated[Path | None, typer.Option("--project", help="Only this project's findings.")]


@app.command("list")
def list_findings(
    project: OnlyProject = None,
    limit: Annotated[int | None, typer.Option(min=1, help="At most this many (default: 20, or all as JSON).")] = None,
    as_json: AsJson = False,
) -> None:
    """List findings, newest first."""
    from spotter.cli.context import Context
    from spotter.store import findings
    from spotter.views import FindingView

    only = str(project_root(project.resolve())) if project else None
    views = [FindingView.of(f) for f in findings.newest(Context().db, only, limit or (-1 if as_json else 20))]
    if as_json:
        print_json([view.model_dump(mode="json") for view in views])
    elif views:
        rows = (
            (v.id, f"{v.created_at:%m-%d %H:%M}", v.tool, v.stage, v.outcome, clip(v.excerpt or "", 50)) for v in views
        )
        print_table(("Id", "When", "Tool", "Stage", "Outcome", "Excerpt"), rows)
    else:
        print("No findings yet.")


@app.command()
def mark(finding: FindingId, verdict: Annotated[Literal["useful", "wrong"], typer.Argument()]) -> None:
    """Say whether a finding was right. A wrong tool needs a higher score from then on; a useful one recovers."""
    from spotter.cli.context import Context
    from spotter.store import findings

    db = Context().db
    findings.give_feedback(db, findings.get(db, finding), verdict)
    print(f"Marked finding {finding} as {verdict}.")
