"""`spotter codex`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import typer

from spotter.cli.common import ProjectFolder, on_event_loop, open_project
from spotter.cli.output import print_json, warn, write_file
from spotter.second_pass.passes import READ_ONLY_SECONDS, GivenFinding, Pass, begin, read_findings, run_read_only, save
from spotter.second_pass.work import run_work
from spotter.support.errors import SpotterError

app = typer.Typer(no_args_is_help=True)

Findings = Annotated[Path, typer.Option("--findings", metavar="FILE", help="A file from `findings export`.")]
Origin = Annotated[
    Literal["claude", "codex", "automation", "unknown"], typer.Option("--host-agent", help="The findings' host.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check everything and show the prompt, but call no model.")]
Out = Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Also write the result to this file.")]
Timeout = Annotated[
    int, typer.Option("--turn-timeout-ms", metavar="MS", min=1, max=86_400_000, help="How long Codex may take.")
]
NoSave = Annotated[bool, typer.Option("--no-save", help="Do not store the result.")]


def _read_only(workflow: str) -> Callable[..., None]:
    @on_event_loop
    async def command(
        findings: Findings,
        host_agent: Origin = "unknown",
        dry_run: DryRun = False,
        out: Out = None,
        folder: ProjectFolder = Path(),
        timeout: Timeout = 1000 * READ_ONLY_SECONDS,
        no_save: NoSave = False,
    ) -> None:
        items = read_findings(findings)
        record = begin(workflow, items, host_agent, dry_run)
        await run_read_only(record, items, folder.resolve(), timeout / 1000)
        await _finish(record, items, out, no_save)

    return command


for _name, _help in {
    "risk-check": "Ask what could have gone wrong.",
    "review": "Ask for a review of the current changes.",
    "explore": "Ask which files and facts bear on the findings.",
    "opinion": "Ask whether the findings are right.",
}.items():
    app.command(_name, help=f"{_help} Read-only.")(_read_only(_name))


@app.command()
@on_event_loop
async def work(
    findings: Findings,
    instruction: Annotated[str, typer.Option(metavar="TEXT", help="What to do.")],
    allowed_path: Annotated[list[str], typer.Option(metavar="PATH", help="What may change. Repeatable.")],
    approve_work: Annotated[bool, typer.Option("--approve-work", help="Let Codex edit a worktree.")] = False,
    preserve: Annotated[bool, typer.Option("--preserve-worktree/--remove-worktree", help="A patch is kept.")] = True,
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
    items = read_findings(findings)
    record = begin("work", items, host_agent, dry_run)
    await run_work(record, items, instruction, allowed_path, folder.resolve(), timeout / 1000, keeps_worktree=preserve)
    await _finish(record, items, out, no_save)


async def _finish(record: Pass, items: list[GivenFinding], out: Path | None, no_save: bool) -> None:
    print_json(record.model_dump(exclude_none=True))
    if not no_save:
        async with open_project() as project:
            save(project.db, record, items)
    if out:
        write_file(out, record.model_dump_json(indent=2, exclude_none=True) + "\n")
    if record.error:
        warn(record.error)
        raise typer.Exit(1)
