"""`spotter db`."""

from pathlib import Path
from typing import Annotated

import typer

from spotter.catalog import health
from spotter.catalog.exchange import Entry
from spotter.cli.common import AsJson, HostAgent, ProjectFolder, on_event_loop, open_project, probe
from spotter.cli.output import print_json, print_table, warn
from spotter.project import Project
from spotter.support.errors import SpotterError
from spotter.support.files import short_path
from spotter.support.text import clip, one_line

app = typer.Typer(no_args_is_help=True)


@app.command("list")
@on_event_loop
async def list_tools(folder: ProjectFolder = Path(), host_agent: HostAgent = None, as_json: AsJson = False) -> None:
    """List the tools and the health of each source. Starts no server."""
    async with open_project(folder, host_agent) as project:
        snapshot = await project.catalog.update()
        if as_json:
            print_json([Entry.of(tool).model_dump() for tool in snapshot.tools])
            for source in health.sources(snapshot, project.settings.no_probe):
                if source.has_problem:
                    warn(f"{source.name}: {source.detail}")
            return
        if snapshot.tools:
            rows = ((tool.id, tool.kind, clip(one_line(tool.description), 70)) for tool in snapshot.tools)
            print_table(("Tool", "Kind", "Description"), rows)
            print()
        _print_sources(project, as_json=False)


@app.command("refresh")
@on_event_loop
async def refresh_tools(
    servers: Annotated[
        list[str] | None, typer.Argument(help="Ask only these servers, even ones that Spotter would skip.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Also ask servers whose tool list is current.")] = False,
    folder: ProjectFolder = Path(),
    host_agent: HostAgent = None,
    as_json: AsJson = False,
) -> None:
    """Ask new, changed and failed MCP servers for their tools."""
    async with open_project(folder, host_agent) as project:
        snapshot = await project.catalog.update()
        probeable = [server.name for server in snapshot.discovery.servers if not server.why_never_probed]
        for name in set(servers or ()).difference(probeable):
            raise SpotterError(f"{name!r} cannot be probed here. These can: {', '.join(probeable) or 'none'}.")
        jobs = project.catalog.jobs(project.settings.no_probe, servers or ())
        await probe(project, [job for job in jobs if force or servers or job.is_worth_asking_for])
        _print_sources(project, as_json)


@app.command()
@on_event_loop
async def rebuild(folder: ProjectFolder = Path(), host_agent: HostAgent = None, as_json: AsJson = False) -> None:
    """Forget this project's catalog and discover it afresh. Findings are kept."""
    async with open_project(folder, host_agent) as project:
        await project.catalog.update()
        project.catalog.forget()
        await project.catalog.scan()
        await probe(project, project.catalog.due(project.settings.no_probe))
        _print_sources(project, as_json)


def _print_sources(project: Project, as_json: bool) -> None:
    sources = health.sources(project.catalog.snapshot, project.settings.no_probe)
    if as_json:
        print_json(sources)
    elif sources:
        rows = ((short_path(s.name), s.kind, s.state, s.tools, s.detail) for s in sources)
        print_table(("Source", "Kind", "State", "Tools", "Detail"), rows)
    else:
        print(f"No skills, agents or MCP servers are installed for {project.catalog.folder}.")
