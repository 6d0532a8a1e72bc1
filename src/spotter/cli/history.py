"""`spotter history`."""

from pathlib import Path
from typing import Annotated

import typer

from spotter.cli.options import AsJson, Days, HostAgent, ProjectFolder, on_event_loop
from spotter.cli.output import print_json


@on_event_loop
async def history(
    days: Days = 30,
    everywhere: Annotated[bool, typer.Option("--everywhere", help="Read every project's transcripts.")] = False,
    judge: Annotated[bool, typer.Option("--judge", help="Confirm the candidates, with one model call each.")] = False,
    folder: ProjectFolder = Path(),
    host_agent: HostAgent = None,
    as_json: AsJson = False,
) -> None:
    """Show which tools your past conversations used, what they cost, and which they missed."""
    from spotter.admin.history.summary import summarise
    from spotter.cli import history_runs, history_text, projects

    async with projects.open_project(folder, host_agent) as project:
        scans = await history_runs.scan_hosts(project, host_agent, days, everywhere)
        is_complete = not judge or await history_runs.confirm(scans)
        found = summarise(scans, days, everywhere)
        if as_json:
            print_json(found)
        else:
            history_text.print_history(found)
        await history_runs.seed_learning(scans)
        raise typer.Exit(0 if is_complete else 1)
