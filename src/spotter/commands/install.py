"""`spotter install`, `uninstall` and `codex-hook`."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from spotter.command_line import command
from spotter.commands.common import AsJson, ProjectFolder, current_tools, on_event_loop, open_project
from spotter.commands.output import print_json, print_table, warn
from spotter.hosts import HOSTS
from spotter.hosts.claude.install import ClaudeInstaller
from spotter.hosts.codex.install import CodexInstaller
from spotter.hosts.installing import Installer, node_spotter_checks
from spotter.settings import spotter_home
from spotter.support.errors import SpotterError
from spotter.support.files import size_of
from spotter.support.text import count

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
User = Annotated[bool, typer.Option("--user", help="For all your projects, not just this one.")]

codex_app = typer.Typer(no_args_is_help=True)
CodexHome = Annotated[Path | None, typer.Option("--codex-home", exists=True, file_okay=False, help="Sets CODEX_HOME.")]

INSTALLERS: dict[str, Installer] = {"claude": ClaudeInstaller(), "codex": CodexInstaller()}


@on_event_loop
async def install(yes: Yes = False, user: User = False, folder: ProjectFolder = Path()) -> None:
    await install_into(_present_hosts(), yes, user, folder.resolve())


@on_event_loop
async def uninstall(yes: Yes = False, user: User = False, folder: ProjectFolder = Path()) -> None:
    await uninstall_from(_present_hosts(), yes, user, folder.resolve())
    if user:
        _remove_environments(spotter_home())


async def install_into(hosts: dict[str, Installer], yes: bool, user: bool, folder: Path) -> None:
    _confirm("Install Spotter in", hosts, yes, user, folder)
    for name, installer in hosts.items():
        print(f"{installer.title}: {await installer.install(spotter_home(), folder, user)}.", flush=True)
        async with open_project(folder, name) as project:
            tools = await current_tools(project)
        print(f"{installer.title}: {count(len(tools), 'tool')} in the catalog.", flush=True)
        for check in node_spotter_checks(installer.node_hook_files(folder)):
            warn(check.detail)
    print(f"{command('history')} shows which of them you use, what they cost and what you missed.")


async def uninstall_from(hosts: dict[str, Installer], yes: bool, user: bool, folder: Path) -> None:
    _confirm("Remove Spotter from", hosts, yes, user, folder)
    for installer in hosts.values():
        print(f"{installer.title}: {await installer.uninstall(spotter_home(), folder, user)}.", flush=True)
    print(f"Your findings, notes and settings stay in {spotter_home()}. Delete that folder to remove them too.")


def _remove_environments(home: Path) -> None:
    for name in ("spotter", "spotter.cmd", "start.py"):
        (home / "bin" / name).unlink(missing_ok=True)
    for log in list(home.glob("envs/*.log")):  # By name, since the home may be a folder that others use too.
        (log.with_suffix("") / "ready").unlink(missing_ok=True)  # So that what is left of it is never used.
        shutil.rmtree(log.with_suffix(""), ignore_errors=True)
        if log.with_suffix("").exists():  # Windows cannot delete a running program, such as this one.
            warn(f"{log.with_suffix('')} is in use. Delete it when this command and Spotter's windows have ended.")
        else:
            log.unlink()
            log.with_suffix(".lock").unlink(missing_ok=True)
    shutil.rmtree(home / "envs" / "pythons", ignore_errors=True)
    for folder in (home / "envs", home / "bin"):
        with suppress(OSError):
            folder.rmdir()
    left = sorted(path.name for path in home.glob("*") if path.suffix != ".lock")
    megabytes = sum(size_of(path) for path in home.rglob("*")) / 1e6
    print(f"Left there without the Python environments, in {megabytes:.1f} MB: {', '.join(left) or 'nothing'}.")


def _present_hosts() -> dict[str, Installer]:
    hosts = {name: installer for name, installer in INSTALLERS.items() if HOSTS[name].find_binary()}
    if hosts:
        return hosts
    raise SpotterError(f"No host was found. Put {' or '.join(f'`{name}`' for name in INSTALLERS)} on PATH.")


def _confirm(action: str, hosts: dict[str, Installer], yes: bool, user: bool, folder: Path) -> None:
    titles = " and ".join(installer.title for installer in hosts.values())
    try:
        if yes or typer.confirm(f"{action} {titles} for {'all your projects' if user else folder}?"):
            return
    except typer.Abort:
        print()
    raise SpotterError("Nothing was changed. Answer y, or pass --yes.")


@codex_app.command("install")
@on_event_loop
async def install_in_codex(user: User = False, folder: ProjectFolder = Path(), codex_home: CodexHome = None) -> None:
    """Register the plugin with Codex."""
    await install_into({"codex": _installer(codex_home)}, True, user, folder.resolve())


@codex_app.command("uninstall")
@on_event_loop
async def uninstall_from_codex(
    user: User = False, folder: ProjectFolder = Path(), codex_home: CodexHome = None
) -> None:
    """Remove the plugin from Codex."""
    await uninstall_from({"codex": _installer(codex_home)}, True, user, folder.resolve())


@codex_app.command()
@on_event_loop
async def diagnostics(folder: ProjectFolder = Path(), codex_home: CodexHome = None, as_json: AsJson = False) -> None:
    """Report whether Codex trusts each hook. Exits with 1 if not."""

    installer = _installer(codex_home)
    folder = folder.resolve()
    if not installer.is_enabled(spotter_home(), folder):
        raise SpotterError(f"Spotter is not enabled in Codex for {folder}. Run `spotter codex-hook install`.")
    checks = [check async for check in installer.checks(spotter_home(), folder)]
    if as_json:
        print_json(checks)
    else:
        print_table(("State", "Check", "Detail"), ((check.state, check.name, check.detail) for check in checks))
    raise typer.Exit(any(check.state == "fault" for check in checks))


def _installer(codex_home: Path | None) -> Installer:

    if codex_home:
        os.environ["CODEX_HOME"] = str(codex_home.resolve())
    return INSTALLERS["codex"]
