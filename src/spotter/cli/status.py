"""`spotter status`, `doctor` and `diagnostics`."""

from pathlib import Path

import typer

from spotter.cli.common import (
    AsJson,
    Days,
    HostAgent,
    OnlyProject,
    ProjectFolder,
    exit_with_checks,
    on_event_loop,
    open_project,
)
from spotter.cli.output import print_json, print_table, warn
from spotter.model import project_root
from spotter.project import open_resources
from spotter.settings import spotter_home
from spotter.status.diagnostics import audits_in_words, diagnose
from spotter.status.doctor import examine
from spotter.status.summary import status_of, status_text
from spotter.support.text import one_line

diagnostics_app = typer.Typer(no_args_is_help=True)


@on_event_loop
async def status(folder: ProjectFolder = Path(), host_agent: HostAgent = None, as_json: AsJson = False) -> None:
    async with open_project(folder, host_agent, quiet=True) as project:
        now = await status_of(project)
    if as_json:
        print_json(now)
    else:
        print(status_text(now))


@on_event_loop
async def doctor(folder: ProjectFolder = Path(), as_json: AsJson = False) -> None:
    async with open_resources(spotter_home(), lambda error: warn(str(error)), warn) as resources:
        checks = await examine(resources, folder.resolve())
    exit_with_checks(checks, as_json)


@diagnostics_app.command()
@on_event_loop
async def logs(folder: OnlyProject = None, days: Days = 7, as_json: AsJson = False) -> None:
    """Show failures, latency percentiles and anomalies."""
    async with open_project() as project:
        found = diagnose(project.db, str(project_root(folder.resolve())) if folder else None, days)
        if as_json:
            print_json(found)
            return
        print(f"Audits in the last {days} days: {audits_in_words(found.audits)}")
        for reason, times in found.skipped.items():
            print(f"  {times} skipped: {reason}")
        if found.latency_ms:
            rows = ((name, t.count, t.median, t.p95, t.p99) for name, t in found.latency_ms.items())
            print_table(("Milliseconds", "Count", "Median", "95th", "99th"), rows)
        if found.failures:
            failures = ((f.cause, f.count, f"{f.last_at:%Y-%m-%d %H:%M}", f.remedy) for f in found.failures)
            print_table(("Failure", "Count", "Last", "Remedy"), failures)
        print("\n".join(f"Anomaly: {one_line(anomaly)}" for anomaly in found.anomalies) or "No anomalies.")
        if found.log_tail:
            print(f"The end of {found.log}:", *(f"  {one_line(line)}" for line in found.log_tail), sep="\n")
