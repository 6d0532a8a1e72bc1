"""`spotter history` and `spotter report`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from spotter.audit.learning import backfill
from spotter.cli.common import AsJson, Days, HostAgent, ProjectFolder, current_tools, on_event_loop, open_project
from spotter.cli.output import inform, print_json, progress_line, warn, write_file
from spotter.command_line import program
from spotter.history.export import export_of, export_text
from spotter.history.report import report_of, report_page, report_text
from spotter.history.scan import Scan, Scanner, confirm, required_judge, unjudged, was_used_here
from spotter.history.summary import history_of
from spotter.history.team import merge, team_page, team_text
from spotter.history.text import Options, history_text
from spotter.hosts import HOSTS, load_host
from spotter.model import ProjectRule, project_root
from spotter.project import Project
from spotter.rules import shared_file
from spotter.settings import spotter_home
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
        scans = []
        on_hosts = _on_each_host(project, host_agent, days, everywhere)
        with_history = [one for one in on_hosts if one.host.has("history")]
        if not with_history:
            raise SpotterError(f"{on_hosts[0].host.why_missing('history')} {program()} report shows how hints fared.")
        for on_host in with_history:
            await current_tools(on_host)  # Only this project's servers are started, even with --everywhere.
            scans.append(await _scan_with_progress(on_host, days, everywhere))
        is_complete = not judge or await _confirm_with_progress(scans)
        found = history_of(scans, days, everywhere)
        if as_json:
            print_json(found)
        else:
            print(history_text(found, Options(f"{program()} history --judge", "--everywhere", "--json")))
        for scan in scans:
            await backfill(scan.project)
        raise typer.Exit(0 if is_complete else 1)


def _on_each_host(usual: Project, host: str | None, days: int, everywhere: bool) -> list[Project]:
    """The project on the named host, or else on every host that has had a conversation here."""
    names = [host] if host else [name for name in HOSTS if was_used_here(load_host(name), usual, days, everywhere)]
    return [Project(usual.folder, load_host(name), usual.resources) for name in names] or [usual]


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
    context: typer.Context,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[FILE]...", help="The page for --html, and the exports for --merge.", readable=False),
    ] = None,
    html: Annotated[bool, typer.Option("--html", help="Write one page, by default in Spotter's home.")] = False,
    export: Annotated[Path | None, typer.Option(metavar="FILE", help="Write counts to share with your team.")] = None,
    is_merge: Annotated[bool, typer.Option("--merge", help="Report on the team's exports.")] = False,
    days: Days = 30,
    everywhere: Annotated[bool, typer.Option("--everywhere", help="Count every project.")] = False,
    folder: ProjectFolder = Path(),
    host_agent: HostAgent = None,
    as_json: AsJson = False,
) -> None:
    files = files or []
    pages = [file for file in files if not is_merge or (html and file.suffix.lower() in (".html", ".htm"))]
    if len(pages) > (1 if html else 0):
        raise typer.BadParameter("one FILE goes with --html, and several with --merge")
    if is_merge:
        exports = [file for file in files if file not in pages]
        if export or not exports:
            raise typer.BadParameter("--merge takes the FILEs that --export wrote, and writes no export itself")
        source_of_days = context.get_parameter_source("days")
        if everywhere or (source_of_days and source_of_days.name == "COMMANDLINE"):
            raise typer.BadParameter("--merge counts whole exports, so give --days and --everywhere with --export")
        _report_on_team(exports, folder, next(iter(pages), spotter_home() / "team.html") if html else None, as_json)
    async with open_project(folder, host_agent) as project:
        on_hosts = _on_each_host(project, host_agent, days, everywhere)
        summary = report_of([await _scan_with_progress(one, days, everywhere) for one in on_hosts], days, everywhere)
        if html:
            write_file(next(iter(pages), project.home / "report.html"), report_page(summary))
        if export:
            write_file(export, export_text(export_of(project, summary)))
            inform("It names your servers and plugins, and each tool that you used. Read it before you send it.")
        if as_json:
            print_json(summary)
        elif not html and not export:
            print(report_text(summary))


def _report_on_team(exports: list[Path], folder: Path, page: Path | None, as_json: bool) -> NoReturn:
    written = shared_file.load(project_root(folder.resolve()) / shared_file.NAME).rules
    team = merge(
        exports, {rule.key: ProjectRule(rule.when, (), rule.paths, rule.commands).occasion for rule in written}
    )
    for file in team.unreadable + team.repeated:
        warn(file.why)
    if page:
        spotter_home().mkdir(mode=0o700, parents=True, exist_ok=True)
        write_file(page, team_page(team))
    if as_json:
        print_json(team)
    elif not page:
        print(team_text(team))
    raise typer.Exit(bool(team.unreadable))
