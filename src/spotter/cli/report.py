"""`spotter report`."""

from pathlib import Path
from typing import Annotated

import typer

from spotter.cli.options import AsJson, Days, HostAgent, ProjectFolder, on_event_loop
from spotter.cli.output import print_fields, print_json, print_table, write_file
from spotter.support.text import count


@on_event_loop
async def report(
    file: Annotated[Path | None, typer.Argument(help="Where --html writes. Default: in Spotter's home.")] = None,
    html: Annotated[bool, typer.Option("--html", help="Write one self-contained page with charts.")] = False,
    days: Days = 30,
    everywhere: Annotated[bool, typer.Option("--everywhere", help="Count every project.")] = False,
    folder: ProjectFolder = Path(),
    host_agent: HostAgent = None,
    as_json: AsJson = False,
) -> None:
    """Summarise hints, adoption, latency and the judge's cost."""
    if file and not html:
        raise typer.BadParameter("a FILE goes with --html")

    from spotter.admin.history import summary as history
    from spotter.admin.report import page
    from spotter.admin.report.summary import hold_out_verdict, summarise
    from spotter.cli import history_runs, projects

    async with projects.open_project(folder, host_agent) as project:
        past = history.summarise([await history_runs.scan(project, days, everywhere)], days, everywhere)
        s = summarise(project, days, everywhere, past)
        if html:
            write_file(file or project.home / "report.html", page.render(s))
        if as_json:
            print_json(s)
        if html or as_json:
            return
        cost = "" if s.judge_cost_usd is None else f", ${s.judge_cost_usd:.2f} at list price"
        print_fields(
            {
                "Period": f"last {days} days, {s.project or 'all projects'}",
                "Audits": ", ".join(f"{times} {outcome}" for outcome, times in s.audits.items()) or "none",
                "Hints": f"{s.shown} shown, {s.adopted} followed by a call",
                "Judge": f"{s.judge_calls} calls, {s.judge_tokens:,} tokens{cost}",
                "Latency": ", ".join(f"{name} {t.median:g} ms (95th: {t.p95:g})" for name, t in s.latency_ms.items()),
                "Not used": _unused(s.never_used),
                "Effect": hold_out_verdict(s.holdout),
            }
        )
        if s.by_tool:
            print()
            print_table(
                ("Tool", "Shown", "Adopted"), ((tool.name, tool.shown, tool.adopted) for tool in s.by_tool[:10])
            )


def _unused(ids: list[str]) -> str:
    from spotter.command_line import command

    if not ids:
        return ""
    return f"{count(len(ids), 'tool')}. {command('history')} says which, and what they cost."
