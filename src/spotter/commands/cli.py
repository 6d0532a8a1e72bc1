"""The `spotter` command."""

import io
import logging
import pkgutil
import sqlite3
import sys
from collections.abc import Collection
from typing import Annotated

import typer

from spotter.commands.output import warn
from spotter.support.errors import SpotterError
from spotter.support.files import version

# Each command's function, or group of commands, and its summary.
COMMANDS = {
    "install": ("install:install", "Register the plugin with each host that is present, and fill the catalog."),
    "uninstall": ("install:uninstall", "Remove the plugin. Findings, notes and settings are kept."),
    "status": ("status:run", "Show live conversations, the judge, its budget and the catalog's age."),
    "doctor": ("doctor:run", "Check the whole set-up, with a remedy for each fault. Exits with 1 if there is one."),
    "lint": ("lint:run", "Say why a tool may go unused, with its file and a remedy."),
    "history": ("history:run", "Show which tools your past conversations used, what they cost, and which they missed."),
    "report": ("report:run", "Summarise hints, adoption, latency and the judge's cost."),
    "mute": ("controls:mute", "Never suggest these tools."),
    "unmute": ("controls:unmute", "Take back a mute."),
    "pause": ("controls:pause", "Stop auditing for a while."),
    "resume": ("controls:resume", "End a pause."),
    "forget": ("controls:forget", "Forget what was learned from earlier prompts."),
    "audit": ("audit:run", "Say which installed tool a prompt calls for, if any."),
    "eval": ("eval:run", "Measure Spotter's audit, not the host's own triggering, on your labelled prompts."),
    "db": ("catalog:app", "The catalog of installed tools."),
    "findings": ("findings:app", "What Spotter has suggested, and what came of it."),
    "notes": ("notes:app", "Notes about traps, which surface when their symptom recurs."),
    "diagnostics": ("diagnostics:app", "Look into failures and delays."),
    "codex-hook": ("install:codex_app", "Spotter's plugin in Codex."),
    "codex": ("codex:app", "Have Codex take a second look at findings."),
}


def build_app(loaded: Collection[str]) -> typer.Typer:
    """The commands in `loaded` work. The others are only listed, since importing them takes most of a second."""
    app = typer.Typer(
        name="spotter",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name, (path, summary) in COMMANDS.items():
        command = pkgutil.resolve_name(f"spotter.commands.{path}") if name in loaded else _only_listed
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, help=summary)
        else:
            app.command(name, help=summary)(command)
    app.add_typer(daemon, name="daemon", hidden=True)
    return app


def _only_listed() -> None:
    raise SpotterError("Give the command first, and its options after it.")


daemon = typer.Typer(no_args_is_help=True)


@daemon.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def start() -> None:
    """Tell a user of the Node Spotter that no daemon is needed."""
    print("Spotter needs no daemon: the host starts it with each conversation. `spotter status` lists those.")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"spotter {version()}")
        raise typer.Exit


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
        build_app(loaded=sys.argv[1:2])(prog_name="spotter")
    except SpotterError as error:
        warn(str(error))
        sys.exit(1)
    except OSError as error:
        warn(f"{error}. Check the path, its permissions and the disk.")
        sys.exit(1)
    except sqlite3.Error as error:
        warn(f"The database cannot be used: {error}. Check the disk and Spotter's home, then try again.")
        sys.exit(1)
