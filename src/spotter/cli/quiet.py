"""`spotter mute`, `unmute`, `pause` and `resume`."""

from pathlib import Path
from typing import Annotated

import typer

from spotter.cli.options import HostAgent, Project
from spotter.text import one_line

Pattern = Annotated[str, typer.Argument(help="A tool, a server, or a pattern such as 'mcp__github__*'.")]
Everywhere = Annotated[bool, typer.Option("--everywhere", help="In every project, not just this one.")]


def mute(
    pattern: Pattern, everywhere: Everywhere = False, project: Project = Path(), host_agent: HostAgent = "claude"
) -> None:
    """Never suggest these tools."""
    from spotter import controls
    from spotter.cli.context import Context

    context = Context.open(project, host_agent)
    print(one_line(controls.mute(context.db, context.root, pattern, context.catalog.snapshot().tools, everywhere)))


def unmute(pattern: Pattern, everywhere: Everywhere = False, project: Project = Path()) -> None:
    """Take back a mute."""
    from spotter import controls
    from spotter.cli.context import Context

    context = Context.open(project)
    print(one_line(controls.unmute(context.db, context.root, pattern, everywhere)))


def pause(
    duration: Annotated[str | None, typer.Argument(help="Such as 30m, 2h or 1d. Default: until resumed.")] = None,
    everywhere: Everywhere = False,
    project: Project = Path(),
) -> None:
    """Stop auditing for a while."""
    from spotter import controls
    from spotter.cli.context import Context

    context = Context.open(project)
    print(controls.pause(context.db, context.root, duration, everywhere))


def resume(everywhere: Everywhere = False, project: Project = Path()) -> None:
    """End a pause."""
    from spotter import controls
    from spotter.cli.context import Context

    context = Context.open(project)
    print(controls.resume(context.db, context.root, everywhere))
