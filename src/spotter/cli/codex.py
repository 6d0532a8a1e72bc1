"""`spotter codex-hook` and `spotter codex`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from spotter.cli import install as installing
from spotter.cli.install import User
from spotter.cli.options import AsJson, ProjectFolder, on_event_loop
from spotter.cli.output import print_json, print_table, warn, write_file
from spotter.support.errors import SpotterError

if TYPE_CHECKING:
    from spotter.admin.second_pass.findings_file import Item
    from spotter.admin.second_pass.workflows import Pass
    from spotter.hosts.installing import Installer

hook = typer.Typer(help="Spotter's plugin in Codex.", no_args_is_help=True)
passes = typer.Typer(help="Have Codex take a second look at findings.", no_args_is_help=True)

CodexHome = Annotated[Path | None, typer.Option("--codex-home", exists=True, file_okay=False, help="Sets CODEX_HOME.")]
Findings = Annotated[Path, typer.Option("--findings", help="A file from `findings export`.")]
Origin = Annotated[
    Literal["claude", "codex", "automation", "unknown"], typer.Option("--host-agent", help="Where they came from.")
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Check everything and show the prompt, but call no model.")]
Out = Annotated[Path | None, typer.Option("--out", help="Also write the result to this file.")]
Timeout = Annotated[int, typer.Option("--turn-timeout-ms", min=1, max=86_400_000)]
NoSave = Annotated[bool, typer.Option("--no-save", help="Do not store the result.")]


@hook.command()
@on_event_loop
async def install(user: User = False, folder: ProjectFolder = Path(), codex_home: CodexHome = None) -> None:
    """Register the plugin with Codex."""
    await installing.install_into({"codex": _installer(codex_home)}, True, user, folder.resolve())


@hook.command()
@on_event_loop
async def uninstall(user: User = False, folder: ProjectFolder = Path(), codex_home: CodexHome = None) -> None:
    """Remove the plugin from Codex."""
    await installing.uninstall_from({"codex": _installer(codex_home)}, True, user, folder.resolve())


@hook.command()
@on_event_loop
async def diagnostics(folder: ProjectFolder = Path(), codex_home: CodexHome = None, as_json: AsJson = False) -> None:
    """Report whether Codex trusts each hook. Exits with 1 if not."""
    from spotter.settings import spotter_home

    installer, folder = _installer(codex_home), folder.resolve()
    if not installer.is_enabled(spotter_home(), folder):
        raise SpotterError(f"Spotter is not enabled in Codex for {folder}. Run `spotter codex-hook install`.")
    checks = [check async for check in installer.checks(spotter_home(), folder)]
    if as_json:
        print_json(checks)
    else:
        print_table(("State", "Check", "Detail"), ((check.state, check.name, check.detail) for check in checks))
    raise typer.Exit(any(check.state == "fault" for check in checks))


def _installer(codex_home: Path | None) -> "Installer":
    from spotter.hosts.installers import INSTALLERS

    if codex_home:
        os.environ["CODEX_HOME"] = str(codex_home.resolve())
    return INSTALLERS["codex"]


def _read_only(workflow: str) -> Callable[..., None]:
    @on_event_loop
    async def command(
        findings: Findings,
        host_agent: Origin = "unknown",
        dry_run: DryRun = False,
        out: Out = None,
        folder: ProjectFolder = Path(),
        timeout: Timeout = 600_000,
        no_save: NoSave = False,
    ) -> None:
        from spotter.admin.second_pass.workflows import run_read_only

        record, items = _begin(workflow, findings, host_agent, dry_run)
        await run_read_only(record, items, folder.resolve(), timeout / 1000)
        await _finish(record, items, out, no_save)

    return command


for _name, _help in {
    "risk-check": "Ask what could have gone wrong.",
    "review": "Ask for a review of the current changes.",
    "explore": "Ask which files and facts bear on the findings.",
    "opinion": "Ask whether the findings are right.",
}.items():
    passes.command(_name, help=f"{_help} Read-only.")(_read_only(_name))


@passes.command()
@on_event_loop
async def work(
    findings: Findings,
    instruction: Annotated[str, typer.Option(help="What to do.")],
    allowed_path: Annotated[list[str], typer.Option(help="A file or folder that may change. Repeatable.")],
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

    from spotter.admin.second_pass.work import run_work
    from spotter.cli import projects

    record, items = _begin("work", findings, host_agent, dry_run)
    async with projects.open_project() as project:
        home, folder = project.home, folder.resolve()
        await run_work(
            record,
            items,
            instruction,
            allowed_path,
            folder=folder,
            home=home,
            seconds=timeout / 1000,
            remove=not preserve,
        )
        await _finish(record, items, out, no_save)


def _begin(workflow: str, findings: Path, host_agent: str, dry_run: bool) -> "tuple[Pass, list[Item]]":
    from spotter.admin.second_pass.findings_file import read_findings
    from spotter.admin.second_pass.workflows import Pass

    items = read_findings(findings)
    status: Literal["dry-run", "success"] = "dry-run" if dry_run else "success"
    return Pass(workflow=workflow, status=status, findings=[item.id for item in items], host_agent=host_agent), items


async def _finish(record: "Pass", items: "list[Item]", out: Path | None, no_save: bool) -> None:
    from spotter.admin.second_pass.workflows import save
    from spotter.cli import projects

    print_json(record.model_dump(exclude_none=True))
    if not no_save:
        async with projects.open_project() as project:
            save(project.db, record, items)
    if out:
        write_file(out, record.model_dump_json(indent=2, exclude_none=True) + "\n")
    if record.error:
        warn(record.error)
        raise typer.Exit(1)
