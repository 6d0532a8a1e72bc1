"""The `spotter` command."""

import io
import logging
import pkgutil
import sqlite3
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from spotter.cli.output import warn
from spotter.support.errors import SpotterError
from spotter.support.files import version

# Under each heading of the help, each command's name, its `module:function` in this package, and its summary.
COMMANDS = {
    "Every day": {
        "status": ("status:status", "Show whether Spotter works, and what it has cost today."),
        "history": ("history:history", "Show which tools you used and missed, and what they cost."),
        "report": ("history:report", "Summarise hints, adoption, latency and the judge's cost."),
        "mute": ("controls:mute", "Never suggest these tools. `mute list` lists, and `mute off` undoes the last."),
        "unmute": ("controls:unmute", "Take back a mute."),
        "pause": ("controls:pause", "Stop auditing for a while."),
        "resume": ("controls:resume", "End a pause."),
        "notes": ("notes:app", "Notes about traps, which surface when their symptom recurs."),
    },
    "Look closer": {
        "audit": ("audit:audit", "Say which installed tool a prompt calls for, if any."),
        "findings": ("findings:app", "What Spotter has suggested, and what came of it."),
        "db": ("catalog:app", "The catalog of installed tools."),
        "forget": ("controls:forget", "Forget what was learned from earlier prompts."),
    },
    "For authors of tools": {
        "lint": ("authoring:lint", "Say why a tool may go unused, with its file and a remedy."),
        "eval": (
            "authoring:evaluate",
            "Measure Spotter's audit, not the host's own triggering, on your labelled prompts.",
        ),
    },
    "Set up and repair": {
        "install": ("install:install", "Register the plugin with each host that is present, and fill the catalog."),
        "uninstall": ("install:uninstall", "Remove the plugin. Findings, notes and settings are kept."),
        "doctor": ("status:doctor", "Check the whole set-up, and give a remedy for each fault."),
        "diagnostics": ("status:diagnostics_app", "Look into failures and delays."),
    },
    "Codex": {
        "codex-hook": ("install:codex_app", "Spotter's plugin in Codex."),
        "codex": ("second_pass:app", "Have Codex take a second look at findings."),
    },
}


class _HelpByHeading(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for heading, commands in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name, summary) for name, (_, summary) in commands.items()])


def build_app(is_loaded: Callable[[str], bool] = lambda name: True) -> typer.Typer:
    """Build the command line. Importing every command takes most of a second, so `is_loaded` chooses which to."""
    app = typer.Typer(
        name="spotter",
        cls=_HelpByHeading,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )
    app.callback()(_root)
    for commands in COMMANDS.values():
        for name, (path, summary) in commands.items():
            command = pkgutil.resolve_name(f"spotter.cli.{path}") if is_loaded(name) else _only_listed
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
            # On Windows a pipe would get the system's code page, which lacks most scripts.
            stream.reconfigure(encoding="utf-8" if sys.platform == "win32" else None, errors="replace")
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
