"""`spotter status`, `doctor` and `diagnostics logs`."""

from pathlib import Path

import typer

from spotter.cli.options import AsJson, Days, HostAgent, OnlyProject, ProjectFolder, on_event_loop
from spotter.cli.output import print_fields, print_json, print_table
from spotter.model import project_root
from spotter.support.files import short_path
from spotter.support.text import count, one_line

diagnostics = typer.Typer(help="Look into failures and delays.", no_args_is_help=True)


@on_event_loop
async def status(folder: ProjectFolder = Path(), host_agent: HostAgent = None, as_json: AsJson = False) -> None:
    """Show live conversations, the judge, its budget and the catalog's age."""
    from spotter.admin.status import WAYS
    from spotter.admin.status import status as find_status
    from spotter.cli import projects

    async with projects.open_project(folder, host_agent, quiet=True) as project:
        now = await find_status(project)
        if as_json:
            print_json(now)
            return
        age = f", oldest server list from {now.oldest_server_list:%Y-%m-%d %H:%M}" if now.oldest_server_list else ""
        live = [f"{c.host} in {short_path(c.project)}" for c in now.live_conversations]
        judge = [now.judge]
        if now.judge_way:
            judge.append(WAYS[now.judge_way])
        if now.credential:
            judge.append(f"with {now.credential}")
        times = {"ranking": now.ranking_ms, "judge": now.judge_ms}
        print_fields(
            {
                "Spotter": f"{now.version}, in {now.mode} mode",
                "Project": now.project,
                "Catalog": f"{count(now.tools, 'tool')}{age}",
                "Judge": ", ".join(judge),
                "Budget": f"{now.judge_calls_today} of {now.judge_budget} calls used today",
                "Latency": ", ".join(f"{name} {t.median:g} ms (95th: {t.p95:g})" for name, t in times.items() if t),
                "Live": "; ".join(live) or "no conversations",
                "Notes": "on" if now.notes else "off",
                "Handoff": "on" if now.handoff else "off",
                "Standing instructions": "captured from prompts" if now.standing else "only those that you keep",
                "Paused": "; ".join(now.paused),
                "Muted": "; ".join(now.muted),
            }
        )
        for problem in now.problems:
            print(f"Problem  {one_line(problem)}")


@on_event_loop
async def doctor(folder: ProjectFolder = Path(), as_json: AsJson = False) -> None:
    """Check the whole set-up, with a remedy for each fault. Exits with 1 if there is one."""
    from spotter.admin.doctor import examine
    from spotter.cli import projects
    from spotter.settings import spotter_home

    async with projects.open_own_services() as services:
        found = examine(
            spotter_home(), folder.resolve(), lambda host: projects.project_in(services, folder, host, True)
        )
        checks = [check async for check in found]
    if as_json:
        print_json(checks)
    else:
        print_table(("State", "Check", "Detail"), ((check.state, check.name, check.detail) for check in checks))
    raise typer.Exit(any(check.state == "fault" for check in checks))


@diagnostics.command()
@on_event_loop
async def logs(folder: OnlyProject = None, days: Days = 7, as_json: AsJson = False) -> None:
    """Show failures, latency percentiles and anomalies."""
    from spotter.admin.diagnostics import diagnose
    from spotter.cli import projects

    async with projects.open_project() as project:
        found = diagnose(project.db, str(project_root(folder.resolve())) if folder else None, days)
        if as_json:
            print_json(found)
            return
        print(
            f"Audits in the last {days} days:", ", ".join(f"{n} {name}" for name, n in found.audits.items()) or "none"
        )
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


daemon = typer.Typer(no_args_is_help=True)


@daemon.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def start() -> None:
    """Tell a user of the Node Spotter that no daemon is needed."""
    print("Spotter needs no daemon: the host starts it with each conversation. `spotter status` lists those.")
