"""`spotter history` and `spotter report`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from spotter.audit.learning import backfill
from spotter.cli.common import AsJson, Days, HostAgent, ProjectFolder, current_tools, on_event_loop, open_project
from spotter.cli.output import inform, print_json, progress_line, warn, write_file
from spotter.command_line import command
from spotter.history.report import render_page, report_of, report_text
from spotter.history.scan import Scan, Scanner, confirm, has_conversations, required_judge, unjudged
from spotter.history.summary import history_of
from spotter.history.text import Options, history_text
from spotter.hosts import HOSTS
from spotter.project import Project
from spotter.support.errors import SpotterError
from spotter.support.text import count


@on_event_loop
async def history(
    days: Days = 30,
    everywhere: Annotated[bool, typer.Option("--everywhere", help="Read every project's transcripts.")] = False,
    judge: Annotated[bool, typer.Option("--judge", help="Check likely misses, with one model call each.")] = False,
    folder: ProjectFolder = Path(),
    host_agent: HostAgent = None,
    as_json: AsJson = False,
) -> None:
    async with open_project(folder, host_agent) as project:
        scans = await _scan_hosts(project, host_agent, days, everywhere)
        is_complete = not judge or await _confirm_with_progress(scans)
        found = history_of(scans, days, everywhere)
        if as_json:
            print_json(found)
        else:
            print(history_text(found, Options(command("history --judge"), "--everywhere", "--json")))
        for scan in scans:
            await backfill(scan.project)
        raise typer.Exit(0 if is_complete else 1)


async def _scan_hosts(usual: Project, host: str | None, days: int, everywhere: bool) -> list[Scan]:
    """Scan the named host's transcripts, or else those of every host that has had a conversation here."""
    names = [host] if host else [name for name in HOSTS if has_conversations(HOSTS[name], usual, days, everywhere)]
    scans = []
    for name in names or [usual.host.name]:
        project = usual if name == usual.host.name else Project(usual.folder, HOSTS[name], usual.resources)
        await current_tools(project)  # Only this project's servers are started, even with --everywhere.
        scans.append(await _scan_with_progress(project, days, everywhere))
    return scans


async def _scan_with_progress(project: Project, days: int, everywhere: bool) -> Scan:
    with progress_line("Reading conversations") as progress:
        scanner = await Scanner.open(project, days, everywhere)
        await scanner.read(progress)
    for path, why in scanner.scan.damage.items():
        warn(f"{path}: {why}.")
    return scanner.scan


async def _confirm_with_progress(scans: Sequence[Scan]) -> bool:
    """Put the candidates to the judge. Return whether it answered every call."""
    for found in scans:
        judge = required_judge(found.project)
        calls = len(unjudged(found))
        if not calls:
            inform("No candidate is left for the judge.")
            continue
        inform(f"Making {count(calls, 'call')} to the {judge.name} judge. Ctrl-C stops, and keeps its verdicts.")
        try:
            with progress_line("Asking the judge") as progress:
                await confirm(found, progress)
        except SpotterError as error:
            warn(str(error))
            return False
    return True


@on_event_loop
async def report(
    file: Annotated[Path | None, typer.Argument(help="The file for --html. Default: in Spotter's home.")] = None,
    html: Annotated[bool, typer.Option("--html", help="Write one self-contained page.")] = False,
    days: Days = 30,
    everywhere: Annotated[bool, typer.Option("--everywhere", help="Count every project.")] = False,
    folder: ProjectFolder = Path(),
    host_agent: HostAgent = None,
    as_json: AsJson = False,
) -> None:
    if file and not html:
        raise typer.BadParameter("a FILE goes with --html")
    async with open_project(folder, host_agent) as project:
        past = history_of([await _scan_with_progress(project, days, everywhere)], days, everywhere)
        summary = report_of(project, past)
        if html:
            write_file(file or project.home / "report.html", render_page(summary))
        if as_json:
            print_json(summary)
        elif not html:
            print(report_text(summary))
