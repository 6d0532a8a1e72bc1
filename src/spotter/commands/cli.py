"""The `spotter` command."""

import io
import logging
import sqlite3
import sys
from typing import Annotated

import typer

from spotter.commands import (
    audit,
    catalog,
    codex,
    controls,
    diagnostics,
    doctor,
    eval,
    findings,
    history,
    install,
    lint,
    notes,
    report,
    status,
)
from spotter.commands.output import warn
from spotter.support.errors import SpotterError
from spotter.support.plugin_files import version

app = typer.Typer(
    name="spotter",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("install")(install.install)
app.command("uninstall")(install.uninstall)
app.command("status")(status.run)
app.command("doctor")(doctor.run)
app.command("lint")(lint.run)
app.command("history")(history.run)
app.command("report")(report.run)
app.command("mute")(controls.mute)
app.command("unmute")(controls.unmute)
app.command("pause")(controls.pause)
app.command("resume")(controls.resume)
app.command("forget")(controls.forget)
app.command("audit")(audit.run)
app.command("eval")(eval.run)
app.add_typer(catalog.app, name="db")
app.add_typer(findings.app, name="findings")
app.add_typer(notes.app, name="notes")
app.add_typer(diagnostics.app, name="diagnostics")
app.add_typer(install.codex_app, name="codex-hook")
app.add_typer(codex.app, name="codex")

daemon = typer.Typer(no_args_is_help=True)
app.add_typer(daemon, name="daemon", hidden=True)


@daemon.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def start() -> None:
    """Tell a user of the Node Spotter that no daemon is needed."""
    print("Spotter needs no daemon: the host starts it with each conversation. `spotter status` lists those.")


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
