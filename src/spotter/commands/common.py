"""What commands share: their options, and opening a project. A command waits for slow work, where a hook would not."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Literal, ParamSpec

import anyio
import typer
from pydantic import ValidationError

from spotter import judges
from spotter.catalog.exchange import read_catalog
from spotter.catalog.probes import ProbeJob, run_probes
from spotter.catalog.sources import Server
from spotter.commands.output import warn
from spotter.hosts import HOSTS
from spotter.model import Tool
from spotter.project import Project, Resources, open_resources
from spotter.rank.index import Index
from spotter.settings import load_settings, spotter_home
from spotter.store import presence, retention
from spotter.store.caches import Probe
from spotter.support.errors import SpotterError
from spotter.support.text import count, one_line

Parameters = ParamSpec("Parameters")

MOST_DAYS = 90

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
HostAgent = Annotated[
    Literal["claude", "codex"] | None,
    typer.Option("--host-agent", help="Whose catalog. Default: claude, unless only Codex has run Spotter."),
]
ProjectFolder = Annotated[
    Path,
    typer.Option("--project", exists=True, file_okay=False, help="The project's folder.", show_default=False),
]
CatalogFile = Annotated[
    Path | None,
    typer.Option("--catalog", metavar="FILE", help="Use these tools, as `db list --json` prints them."),
]
JudgeChoice = Annotated[judges.JudgeChoice | None, typer.Option("--judge", help="Override the judge setting.")]
OnlyProject = Annotated[Path | None, typer.Option("--project", help="Only this project. Default: all.")]
Days = Annotated[int, typer.Option("--days", min=1, max=MOST_DAYS, help="How far to look back.")]

DEFAULT_HOST = "claude"


def on_event_loop(command: Callable[Parameters, Awaitable[None]]) -> Callable[Parameters, None]:
    """Wrap an async command for Typer, which can call only a plain function."""

    @wraps(command)
    def run(*arguments: Parameters.args, **options: Parameters.kwargs) -> None:
        anyio.run(partial(command, *arguments, **options))

    return run


@asynccontextmanager
async def open_project(folder: Path = Path(), host: str | None = None, quiet: bool = False) -> AsyncIterator[Project]:
    """Open the project for a command. `quiet` is for commands that report faulty settings themselves."""
    async with open_own_resources() as resources:
        yield project_in(resources, folder, host, quiet)


def open_own_resources() -> AbstractAsyncContextManager[Resources]:
    return open_resources(spotter_home(), lambda error: warn(str(error)), warn)


def project_in(resources: Resources, folder: Path, host: str | None, quiet: bool) -> Project:
    seen = presence.hosts_seen(resources.db)
    if not host:
        host = seen[0] if seen and DEFAULT_HOST not in seen else DEFAULT_HOST
    project = Project(folder.resolve(), HOSTS[host], resources)
    if not quiet:
        for problem in load_settings(project.home).problems:
            warn(problem)
    retention.tidy_if_writable(project.db)
    return project


async def probe(project: Project, jobs: Sequence[ProbeJob]) -> None:
    finished: list[Server] = []

    def show(server: Server, result: Probe) -> None:
        finished.append(server)
        news = result.failure or count(len(result.tools), "tool")
        print(one_line(f"[{len(finished)}/{len(jobs)}] {server.name}: {news}"), file=sys.stderr)

    if jobs:
        print(f"Asking {count(len(jobs), 'MCP server')} for tools...", file=sys.stderr)
        await run_probes(project.db, jobs, show)
    await project.catalog.scan()


async def current_tools(project: Project, catalog_file: Path | None = None) -> tuple[Tool, ...]:
    if catalog_file:
        await project.catalog.scan()  # For the commands that the user can type.
        return read_catalog(catalog_file)
    await project.catalog.update()
    await probe(project, project.catalog.due(project.settings.no_probe))
    return project.catalog.snapshot.tools


async def build_index(project: Project, catalog_file: Path | None = None) -> Index:
    return Index(await current_tools(project, catalog_file))


def bad_input(place: str, error: Exception, remedy: str) -> SpotterError:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"]), first["msg"]])
    else:
        cause = f"not JSON ({getattr(error, 'msg', 'nested too deeply')})"
    return SpotterError(f"{place}: {cause}. {remedy}")
