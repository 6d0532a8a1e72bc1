"""`spotter mute`, `unmute`, `pause`, `resume` and `forget`."""

from pathlib import Path
from typing import Annotated

import typer

from spotter.cli.options import HostAgent, ProjectFolder
from spotter.support.text import one_line

Pattern = Annotated[str, typer.Argument(help="A tool, a server, or a pattern such as 'mcp__github__*'.")]
Everywhere = Annotated[bool, typer.Option("--everywhere", help="In every project, not just this one.")]


def mute(
    pattern: Pattern, everywhere: Everywhere = False, folder: ProjectFolder = Path(), host_agent: HostAgent = "claude"
) -> None:
    """Never suggest these tools."""
    from spotter.cli import projects
    from spotter.features.controls import actions as controls

    project = projects.open_project(folder, host_agent)
    print(one_line(controls.mute(project.db, project.root, pattern, project.catalog.snapshot().tools, everywhere)))


def unmute(pattern: Pattern, everywhere: Everywhere = False, folder: ProjectFolder = Path()) -> None:
    """Take back a mute."""
    from spotter.cli import projects
    from spotter.features.controls import actions as controls

    project = projects.open_project(folder)
    print(one_line(controls.unmute(project.db, project.root, pattern, everywhere)))


def pause(
    duration: Annotated[str | None, typer.Argument(help="Such as 30m, 2h or 1d. Default: until resumed.")] = None,
    everywhere: Everywhere = False,
    folder: ProjectFolder = Path(),
) -> None:
    """Stop auditing for a while."""
    from spotter.cli import projects
    from spotter.features.controls import actions as controls

    project = projects.open_project(folder)
    print(controls.pause(project.db, project.root, duration, everywhere))


def resume(everywhere: Everywhere = False, folder: ProjectFolder = Path()) -> None:
    """End a pause."""
    from spotter.cli import projects
    from spotter.features.controls import actions as controls

    project = projects.open_project(folder)
    print(controls.resume(project.db, project.root, everywhere))


def forget(everywhere: Everywhere = False, folder: ProjectFolder = Path()) -> None:
    """Forget what was learned from earlier prompts."""
    from spotter.cli import projects
    from spotter.features.controls import actions as controls

    project = projects.open_project(folder)
    print(controls.forget(project.db, project.root, everywhere))
