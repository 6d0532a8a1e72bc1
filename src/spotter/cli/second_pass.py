"""`spotter codex`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from spotter.cli.common import ProjectFolder, on_event_loop, open_project
from spotter.cli.output import print_json, warn, write_file
from spotter.second_pass import passes
from spotter.second_pass.passes import READ_ONLY_SECONDS, GivenFinding, Pass
from spotter.second_pass.work import run_work
from spotter.support.errors import SpotterError

app = typer.Typer(no_args_is_help=True)

Findings = Annotated[Path, typer.Option("--findings", metavar="FILE", help="A file from `findings export`.")]
Origin = Annotated[
    Literal["claude", "codex", "copilot", "automation", "unknown"],
    typer.Option("--host-agent", help="The host the findings came from."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check everything and show the prompt, but call no model.")]
Out = Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Also write the result to this file.")]
Timeout = Annotated[
    int, typer.Option("--turn-timeout-ms", metavar="MS", min=1, max=86_400_000, help="How long Codex may take.")
]
PreserveWorktree = Annotated[
    bool, typer.Option("--preserve-worktree/--remove-worktree", help="Keep the worktree or not. The patch is kept.")
]
NoSave = Annotated[bool, typer.Option("--no-save", help="Do not store the result.")]


@app.command("opinion", help="Ask whether the findings are right. Read-only.")
@app.command("explore", help="Ask which files and facts bear on the findings. Read-only.")
@app.command("review", help="Ask for a review of the current changes. Read-only.")
@app.command("risk-check", help="Ask what could have gone wrong. Read-only.")
@on_event_loop
async def read_only(
    context: typer.Context,
    findings: Findings,
    host_agent: Origin = "unknown",
    dry_run: DryRun = False,
    out: Out = None,
    folder: ProjectFolder = Path(),
    timeout: Timeout = 1000 * READ_ONLY_SECONDS,
    no_save: NoSave = False,
) -> None:
    items = passes.read_findings(findings)
    record = passes.new_pass(str(context.command.name), items, host_agent, dry_run)
    await passes.run_read_only(record, items, folder.resolve(), timeout / 1000)
    await _finish(record, items, out, no_save)


@app.command()
@on_event_loop
async def work(
    findings: Findings,
    instruction: Annotated[str, typer.Option(metavar="TEXT", help="What to do.")],
    allowed_path: Annotated[list[str], typer.Option(metavar="PATH", help="A path that may change. Repeatable.")],
    approve_work: Annotated[bool, typer.Option("--approve-work", help="Let Codex edit a worktree.")] = False,
    preserve: PreserveWorktree = True,
    host_agent: Origin = "unknown",
    dry_run: DryRun = False,
    out: Out = None,
    folder: ProjectFolder = Path(),
    timeout: Timeout = 1_800_000,
    no_save: NoSave = False,
) -> None:
    """Have Codex make a change in a separate worktree of HEAD. Your checkout is not touched."""
    if not approve_work:
        raise SpotterError("`work` lets Codex edit files in a new worktree. Pass --approve-work to allow that.")
    items = passes.read_findings(findings)
    record = passes.new_pass("work", items, host_agent, dry_run)
    await run_work(record, items, instruction, allowed_path, folder.resolve(), timeout / 1000, keeps_worktree=preserve)
    await _finish(record, items, out, no_save)


async def _finish(record: Pass, items: list[GivenFinding], out: Path | None, no_save: bool) -> None:
    print_json(record.model_dump(exclude_none=True))
    if not no_save:
        async with open_project() as project:
            passes.save(project.db, record, items)
    if out:
        write_file(out, record.model_dump_json(indent=2, exclude_none=True) + "\n")
    if record.error:
        warn(record.error)
        raise typer.Exit(1)
