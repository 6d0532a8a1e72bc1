"""The options and steps that commands share. Unlike a hook, a command waits for slow work."""

import itertools
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn, ParamSpec

import anyio
import typer

from spotter import judges
from spotter.catalog.probes import ProbeJob, run_probes
from spotter.catalog.sources import Server
from spotter.cli.output import inform, print_json, print_table, warn
from spotter.hosts import HOSTS, load_host
from spotter.hosts.installing import Check
from spotter.model import Tool
from spotter.project import Project, open_resources
from spotter.settings import load_settings, spotter_home
from spotter.store import presence, retention
from spotter.store.caches import Probe
from spotter.store.retention import MOST_DAYS
from spotter.support.processes import find_program
from spotter.support.text import count

Parameters = ParamSpec("Parameters")


if TYPE_CHECKING:
    HostName = str
else:
    HostName = Literal[tuple(HOSTS)]

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
HostAgent = Annotated[
    HostName | None,
    typer.Option("--host-agent", help="Use this host's tools. Default: claude, unless you use only another."),
]
ProjectFolder = Annotated[
    Path, typer.Option("--project", exists=True, file_okay=False, metavar="DIR", help="The project's folder.")
]
CatalogFile = Annotated[
    Path | None, typer.Option("--catalog", metavar="FILE", help="Use the tools in this file from `db list --json`.")
]
JudgeChoice = Annotated[judges.JudgeChoice | None, typer.Option("--judge", help="Override the judge setting.")]
OnlyProject = Annotated[Path | None, typer.Option("--project", metavar="DIR", help="Only this project. Default: all.")]
Days = Annotated[int, typer.Option("--days", metavar="N", min=1, max=MOST_DAYS, help="How many days to look back.")]

DEFAULT_HOST = "claude"


def on_event_loop(command: Callable[Parameters, Awaitable[None]]) -> Callable[Parameters, None]:
    """Wrap an async command for Typer, which can call only a plain function."""

    @wraps(command)
    def run(*arguments: Parameters.args, **options: Parameters.kwargs) -> None:
        anyio.run(partial(command, *arguments, **options))

    return run


@asynccontextmanager
async def open_project(folder: Path = Path(), host: str | None = None, quiet: bool = False) -> AsyncIterator[Project]:
    """Open the project for a command. `quiet` is for a command that reports faulty settings itself."""
    async with open_resources(spotter_home(), lambda error: warn(str(error)), warn) as resources:
        seen = presence.hosts_seen(resources.db) or [name for name in HOSTS if find_program(name)]
        usual_host = seen[0] if seen and DEFAULT_HOST not in seen else DEFAULT_HOST
        project = Project(folder.resolve(), load_host(host or usual_host), resources)
        if not quiet:
            for problem in load_settings(project.home).problems:
                warn(problem)
        retention.tidy_if_writable(project.db)
        yield project


async def probe(project: Project, jobs: Sequence[ProbeJob]) -> None:
    numbers = itertools.count(1)

    def show(server: Server, result: Probe) -> None:
        news = result.failure or count(len(result.tools), "tool")
        inform(f"[{next(numbers)}/{len(jobs)}] {server.name}: {news}")

    if jobs:
        inform(f"Asking {count(len(jobs), 'MCP server')} for tools...")
        await run_probes(project.db, jobs, show)
    await project.catalog.scan()


async def current_tools(project: Project, catalog_file: Path | None = None) -> tuple[Tool, ...]:
    if catalog_file:
        from spotter.catalog.exchange import read_catalog

        await project.catalog.scan()  # The audit still has to recognise the commands that the user can type.
        return read_catalog(catalog_file)
    await project.catalog.update()
    await probe(project, project.catalog.due(project.settings.no_probe))
    return project.catalog.snapshot.tools


def exit_with_checks(checks: Sequence[Check], as_json: bool) -> NoReturn:
    if as_json:
        print_json(checks)
    else:
        print_table(("State", "Check", "Detail"), ((check.state, check.name, check.detail) for check in checks))
    raise typer.Exit(any(check.state == "fault" for check in checks))
