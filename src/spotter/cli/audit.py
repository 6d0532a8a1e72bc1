"""`spotter audit`."""

from pathlib import Path
from typing import Annotated

import typer

from spotter.cli.options import AsJson, CatalogFile, HostAgent, JudgeChoice, ProjectFolder, on_event_loop


@on_event_loop
async def audit(
    prompt: Annotated[str | None, typer.Argument(help="The prompt to audit.", show_default=False)] = None,
    reply: Annotated[str | None, typer.Option(help="Audit this reply to the prompt instead.")] = None,
    batch: Annotated[bool, typer.Option("--batch", help="Read JSON lines and write one for each.")] = False,
    learn: Annotated[bool, typer.Option("--learn", help="With --batch, learn from each line's `called`.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Show scores, matched words, needs and route.")] = False,
    catalog: CatalogFile = None,
    judge: JudgeChoice = None,
    folder: ProjectFolder = Path(),
    host_agent: HostAgent = None,
    as_json: AsJson = False,
) -> None:
    """Say which installed tool a prompt calls for, if any."""
    if batch == (prompt is not None):
        raise typer.BadParameter("give either a PROMPT or --batch")
    if learn and not batch:
        raise typer.BadParameter("--learn goes with --batch")

    from spotter.audit.pipeline import request_from_text
    from spotter.cli import projects
    from spotter.cli.audit_session import AuditSession

    async with projects.open_project(folder, host_agent) as project:
        session = AuditSession(project, await projects.build_index(project, catalog), catalog, judge, explain)
        if prompt is None:
            await session.run_batch(learn)
        else:
            await session.run_one(request_from_text(prompt, reply), as_json)
        raise typer.Exit(1 if session.has_failed else 0)
