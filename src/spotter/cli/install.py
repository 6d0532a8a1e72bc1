"""`spotter install`, `uninstall` and `codex-hook`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from spotter.cli.common import AsJson, ProjectFolder, current_tools, exit_with_checks, on_event_loop, open_project
from spotter.cli.output import warn
from spotter.command_line import command
from spotter.hosts import installers, load_host
from spotter.hosts.installing import Installer, node_spotter_checks
from spotter.settings import spotter_home
from spotter.store.environments import remove_environments
from spotter.support.errors import SpotterError
from spotter.support.files import size_of
from spotter.support.text import count

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
User = Annotated[bool, typer.Option("--user", help="For all your projects, not just this one.")]

codex_app = typer.Typer(no_args_is_help=True)
CodexHome = Annotated[
    Path | None, typer.Option(exists=True, file_okay=False, metavar="DIR", help="Codex's home folder.")
]


@on_event_loop
async def install(yes: Yes = False, user: User = False, folder: ProjectFolder = Path()) -> None:
    hosts = _present_hosts()
    if not yes:
        _confirm("Install Spotter in", hosts, user, folder.resolve())
    await _install_into(hosts, user, folder.resolve())


@on_event_loop
async def uninstall(yes: Yes = False, user: User = False, folder: ProjectFolder = Path()) -> None:
    hosts = _present_hosts()
    if not yes:
        _confirm("Remove Spotter from", hosts, user, folder.resolve())
    await _uninstall_from(hosts, user, folder.resolve())
    if not user:
        return
    home = spotter_home()
    for in_use in remove_environments(home):
        warn(f"{in_use} is in use. Delete it when this command and Spotter's windows have ended.")
    left = sorted(path.name for path in home.glob("*") if path.suffix != ".lock")
    megabytes = sum(size_of(path) for path in home.rglob("*")) / 1e6
    print(f"Left there without the Python environments, in {megabytes:.1f} MB: {', '.join(left) or 'nothing'}.")


async def _install_into(hosts: dict[str, Installer], user: bool, folder: Path) -> None:
    for name, installer in hosts.items():
        print(f"{installer.title}: {await installer.install(spotter_home(), folder, user)}.", flush=True)
        async with open_project(folder, name) as project:
            tools = await current_tools(project)
        print(f"{installer.title}: {count(len(tools), 'tool')} in the catalog.", flush=True)
        for check in node_spotter_checks(installer.node_hook_files(folder)):
            warn(check.detail)
    if any(load_host(name).has("history") for name in hosts):
        print(f"{command('history')} shows which of them you use, what they cost and what you missed.")


async def _uninstall_from(hosts: dict[str, Installer], user: bool, folder: Path) -> None:
    for installer in hosts.values():
        print(f"{installer.title}: {await installer.uninstall(spotter_home(), folder, user)}.", flush=True)
    print(f"Your findings, notes and settings stay in {spotter_home()}. Delete that folder to remove them too.")


def _present_hosts() -> dict[str, Installer]:
    hosts = {name: installer for name, installer in installers().items() if installer.find_binary()}
    if hosts:
        return hosts
    raise SpotterError(f"No host was found. Put {' or '.join(f'`{name}`' for name in installers())} on PATH.")


def _confirm(action: str, hosts: dict[str, Installer], user: bool, folder: Path) -> None:
    titles = " and ".join(installer.title for installer in hosts.values())
    try:
        if typer.confirm(f"{action} {titles} for {'all your projects' if user else folder}?"):
            return
    except typer.Abort:
        print()
    raise SpotterError("Nothing was changed. Answer y, or pass --yes.")


@codex_app.command("install")
@on_event_loop
async def install_in_codex(user: User = False, folder: ProjectFolder = Path(), codex_home: CodexHome = None) -> None:
    """Register the plugin with Codex."""
    await _install_into({"codex": _installer(codex_home)}, user, folder.resolve())


@codex_app.command("uninstall")
@on_event_loop
async def remove_from_codex(user: User = False, folder: ProjectFolder = Path(), codex_home: CodexHome = None) -> None:
    """Remove the plugin from Codex."""
    await _uninstall_from({"codex": _installer(codex_home)}, user, folder.resolve())


@codex_app.command()
@on_event_loop
async def diagnostics(folder: ProjectFolder = Path(), codex_home: CodexHome = None, as_json: AsJson = False) -> None:
    """Report whether Codex trusts each hook. Exits with 1 if not."""
    installer = _installer(codex_home)
    folder = folder.resolve()
    if not installer.is_enabled(spotter_home(), folder):
        raise SpotterError(f"Spotter is not enabled in Codex for {folder}. Run `spotter codex-hook install`.")
    exit_with_checks([check async for check in installer.checks(spotter_home(), folder)], as_json)


def _installer(codex_home: Path | None) -> Installer:
    if codex_home:
        os.environ["CODEX_HOME"] = str(codex_home.resolve())
    return installers()["codex"]
