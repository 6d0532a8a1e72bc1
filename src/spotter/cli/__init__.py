"""The `spotter` command. Commands import the core inside their bodies, so that `--help` stays quick."""

import io
import logging
import sqlite3
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from spotter.cli import (
    audit,
    authors,
    codex,
    db,
    findings,
    health,
    history,
    install,
    notes,
    quiet,
    report,
)
from spotter.cli.output import warn
from spotter.support.errors import SpotterError
from spotter.support.plugin_files import version

app = typer.Typer(
    name="spotter",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS: tuple[Callable[..., None], ...] = (
    *(install.install, install.uninstall, health.status, health.doctor, authors.lint, history.history, report.report),
    *(quiet.mute, quiet.unmute, quiet.pause, quiet.resume, quiet.forget, audit.audit),
)
for command in _COMMANDS:
    app.command()(command)
app.command("eval")(authors.evaluate)
app.add_typer(db.app, name="db")
app.add_typer(findings.app, name="findings")
app.add_typer(notes.app, name="notes")
app.add_typer(health.diagnostics, name="diagnostics")
app.add_typer(codex.hook, name="codex-hook")
app.add_typer(codex.passes, name="codex")
app.add_typer(health.daemon, name="daemon", hidden=True)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"spotter {version()}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[bool, typer.Option("--version", "-v", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Names the installed skill, sub-agent or MCP tool that a coding agent is about to miss."""


def main() -> None:
    logging.basicConfig(level=logging.CRITICAL)  # A command says what failed in its own words.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
            if sys.platform == "win32":  # A pipe would get the system's code page, which lacks most scripts.
                stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(prog_name="spotter")
    except SpotterError as error:
        warn(str(error))
        sys.exit(1)
    except OSError as error:
        warn(f"{error}. Check the path, its permissions and the disk.")
        sys.exit(1)
    except sqlite3.Error as error:
        warn(f"The database cannot be used: {error}. Check the disk and Spotter's home, then try again.")
        sys.exit(1)
