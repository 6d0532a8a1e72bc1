"""The catalog: `spotter db`, and pages of it that are small enough for a context window."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from pydantic import BaseModel

from spotter.catalog import health
from spotter.catalog.exchange import Entry
from spotter.catalog.health import SourceHealth
from spotter.catalog.sources import Flaw
from spotter.commands.common import AsJson, HostAgent, ProjectFolder, on_event_loop, open_project, probe
from spotter.commands.lint import lint_project
from spotter.commands.output import print_json, print_table, warn
from spotter.model import Kind, Tool
from spotter.project import Project
from spotter.rank.index import Index
from spotter.support.errors import SpotterError
from spotter.support.files import short_path
from spotter.support.text import clip, one_line

DESCRIPTION_CHARS = 300
MAX_ROWS = 40

app = typer.Typer(no_args_is_help=True)


class CatalogEntry(BaseModel):
    id: str
    kind: Kind
    description: str
    path: str
    flaws: list[str] = []


class Sources(BaseModel):
    tools: int
    sources: list[SourceHealth]
    sources_left_out: int


class CatalogPage(BaseModel):
    total: int
    next_offset: int | None
    tools: list[CatalogEntry]
    other_flaws: list[Flaw]
    health: Sources | None


def sources_of(project: Project) -> Sources:
    snapshot = project.catalog.snapshot
    rows = sorted(health.sources(snapshot, project.settings.no_probe), key=lambda row: not row.has_problem)
    shown = [replace(row, name=clip(row.name, 200), detail=clip(row.detail, 300)) for row in rows[:MAX_ROWS]]
    return Sources(tools=len(snapshot.tools), sources=shown, sources_left_out=len(rows) - len(shown))


async def catalog_page(
    project: Project, index: Index, query: str, kind: Kind | None, flawed_only: bool, limit: int, offset: int
) -> CatalogPage:
    flaws: dict[str | None, list[Flaw]] = defaultdict(list)
    for flaw in await lint_project(project, index, is_for_agent=True) if flawed_only else ():
        flaws[flaw.tool].append(flaw)
    ordered: Sequence[Tool] = index.search(query) if query.strip() else index.tools
    tools = [tool for tool in ordered if kind in (None, tool.kind) and (not flawed_only or tool.id in flaws)]
    entries = [
        CatalogEntry(
            id=clip(tool.id, 200),
            kind=tool.kind,
            description=clip(one_line(tool.description), DESCRIPTION_CHARS),
            path=tool.source,
            flaws=[flaw.message for flaw in flaws.get(tool.id, [])[:3]],
        )
        for tool in tools[offset : offset + limit]
    ]
    return CatalogPage(
        total=len(tools),
        next_offset=offset + limit if offset + limit < len(tools) else None,
        tools=entries,
        other_flaws=[] if offset else flaws[None][:MAX_ROWS],
        health=None if offset or query or flawed_only else sources_of(project),
    )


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
        list[str] | None, typer.Argument(help="Probe just these, even if Spotter would leave them alone.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Also probe servers whose list is current.")] = False,
    folder: ProjectFolder = Path(),
    host_agent: HostAgent = None,
    as_json: AsJson = False,
) -> None:
    """Ask new, changed and failed MCP servers for their tools."""

    async with open_project(folder, host_agent) as project:
        snapshot = await project.catalog.update()
        probeable = [server.name for server in snapshot.discovery.servers if not server.hold]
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
