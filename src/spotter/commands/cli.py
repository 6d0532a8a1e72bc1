"""The `spotter` command."""

import io
import logging
import pkgutil
import sqlite3
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from spotter.commands.output import warn
from spotter.support.errors import SpotterError
from spotter.support.files import version

# By task and name, each command's function or group of commands, and its summary.
COMMANDS = {
    "Every day": {
        "status": ("status:run", "Show whether Spotter works, and what it has cost today."),
        "history": (
            "history:run",
            "Show which tools your past conversations used, what they cost, and which they missed.",
        ),
        "report": ("report:run", "Summarise hints, adoption, latency and the judge's cost."),
        "mute": ("controls:mute", "Never suggest these tools. `mute list` lists, and `mute off` undoes the last."),
        "unmute": ("controls:unmute", "Take back a mute."),
        "pause": ("controls:pause", "Stop auditing for a while."),
        "resume": ("controls:resume", "End a pause."),
        "notes": ("notes:app", "Notes about traps, which surface when their symptom recurs."),
    },
    "Look closer": {
        "audit": ("audit:run", "Say which installed tool a prompt calls for, if any."),
        "findings": ("findings:app", "What Spotter has suggested, and what came of it."),
        "db": ("catalog:app", "The catalog of installed tools."),
        "forget": ("controls:forget", "Forget what was learned from earlier prompts."),
    },
    "For authors of tools": {
        "lint": ("lint:run", "Say why a tool may go unused, with its file and a remedy."),
        "eval": ("eval:run", "Measure Spotter's audit, not the host's own triggering, on your labelled prompts."),
    },
    "Set up and repair": {
        "install": ("install:install", "Register the plugin with each host that is present, and fill the catalog."),
        "uninstall": ("install:uninstall", "Remove the plugin. Findings, notes and settings are kept."),
        "doctor": ("doctor:run", "Check the whole set-up, with a remedy for each fault. Exits with 1 if there is one."),
        "diagnostics": ("diagnostics:app", "Look into failures and delays."),
    },
    "Codex": {
        "codex-hook": ("install:codex_app", "Spotter's plugin in Codex."),
        "codex": ("codex:app", "Have Codex take a second look at findings."),
    },
}


def build_app(is_loaded: Callable[[str], bool] = lambda name: True) -> typer.Typer:
    """A command that is not loaded is only listed, since importing them all takes most of a second."""
    app = typer.Typer(
        name="spotter",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for task, commands in COMMANDS.items():
        for name, (path, summary) in commands.items():
            command = pkgutil.resolve_name(f"spotter.commands.{path}") if is_loaded(name) else _only_listed
            if isinstance(command, typer.Typer):
                app.add_typer(command, name=name, help=summary, rich_help_panel=task)
            else:
                app.command(name, help=summary, rich_help_panel=task)(command)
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
        build_app(lambda name: name in sys.argv[1:2])(prog_name="spotter")
    except SpotterError as error:
        warn(str(error))
        sys.exit(1)
    except OSError as error:
        warn(f"{error}. Check the path, its permissions and the disk.")
        sys.exit(1)
    except sqlite3.Error as error:
        warn(f"The database cannot be used: {error}. Check the disk and Spotter's home, then try again.")
        sys.exit(1)
