"""`spotter mute`, `unmute`, `pause`, `resume` and `forget`."""

from pathlib import Path
from typing import Annotated

import typer

from spotter.audit import controls
from spotter.cli.common import HostAgent, ProjectFolder, on_event_loop, open_project
from spotter.support.text import one_line

Pattern = Annotated[str, typer.Argument(help="A tool, a server, a plugin, or a pattern such as 'mcp__github__*'.")]
Everywhere = Annotated[bool, typer.Option("--everywhere", help="In every project, not just this one.")]
Shared = Annotated[bool, typer.Option("--shared", help="For the team, in the repository's .spotter.toml.")]


@on_event_loop
async def mute(
    pattern: Pattern,
    everywhere: Everywhere = False,
    shared: Shared = False,
    folder: ProjectFolder = Path(),
    host_agent: HostAgent = None,
) -> None:
    _refuse_both(everywhere, shared)
    async with open_project(folder, host_agent) as project:
        if pattern == "list":
            print(one_line(controls.list_mutes(project)))
            return
        snapshot = await project.catalog.update()
        if pattern == "off" and not shared:
            print(one_line(controls.undo_last_mute(project, everywhere)))
        elif shared:
            print(one_line(controls.mute_for_team(project, pattern, snapshot.tools)))
        else:
            print(one_line(controls.mute(project, pattern, snapshot.tools, everywhere)))


@on_event_loop
async def unmute(
    pattern: Pattern, everywhere: Everywhere = False, shared: Shared = False, folder: ProjectFolder = Path()
) -> None:
    _refuse_both(everywhere, shared)
    async with open_project(folder) as project:
        if shared:
            print(one_line(controls.unmute_for_team(project, pattern)))
        else:
            print(one_line(controls.unmute(project, pattern, everywhere)))


def _refuse_both(everywhere: bool, shared: bool) -> None:
    if everywhere and shared:
        raise typer.BadParameter("--shared is for this repository, so it cannot go with --everywhere.")


@on_event_loop
async def pause(
    duration: Annotated[str | None, typer.Argument(help="Such as 30m, 2h or 1d. Default: until resumed.")] = None,
    everywhere: Everywhere = False,
    folder: ProjectFolder = Path(),
) -> None:
    async with open_project(folder) as project:
        print(controls.pause(project, duration, everywhere))


@on_event_loop
async def resume(everywhere: Everywhere = False, folder: ProjectFolder = Path()) -> None:
    async with open_project(folder) as project:
        print(controls.resume(project, everywhere))


@on_event_loop
async def forget(everywhere: Everywhere = False, folder: ProjectFolder = Path()) -> None:
    async with open_project(folder) as project:
        print(controls.forget(project, everywhere))
