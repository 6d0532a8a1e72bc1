"""Options that several commands share."""

from collections.abc import Awaitable, Callable
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Literal, ParamSpec

import anyio
import typer

from spotter import judges

Parameters = ParamSpec("Parameters")

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
HostAgent = Annotated[
    Literal["claude", "codex"] | None,
    typer.Option("--host-agent", help="Whose catalog. Default: claude, unless only Codex has run Spotter."),
]
ProjectFolder = Annotated[
    Path,
    typer.Option("--project", exists=True, file_okay=False, help="The project's folder.", show_default=False),
]
CatalogFile = Annotated[
    Path | None,
    typer.Option("--catalog", metavar="FILE", help="Use these tools, as `db list --json` prints them."),
]
JudgeChoice = Annotated[judges.JudgeChoice | None, typer.Option("--judge", help="Override the judge setting.")]
OnlyProject = Annotated[Path | None, typer.Option("--project", help="Only this project. Default: all.")]
Days = Annotated[int, typer.Option("--days", min=1, max=90, help="How far to look back.")]


def on_event_loop(command: Callable[Parameters, Awaitable[None]]) -> Callable[Parameters, None]:
    """Typer can only call a plain function."""

    @wraps(command)
    def run(*arguments: Parameters.args, **options: Parameters.kwargs) -> None:
        anyio.run(partial(command, *arguments, **options))

    return run
