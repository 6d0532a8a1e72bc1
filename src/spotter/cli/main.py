"""The `spotter` command."""

import atexit
import gc
import io
import logging
import pkgutil
import re
import sqlite3
import sys
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from spotter.cli.output import warn
from spotter.support.errors import SpotterError
from spotter.support.files import version

# The commands under each heading of the help. Each has its `module:function` in this package, and a summary.
COMMANDS = {
    "Every day": {
        "status": ("status:status", "Show whether Spotter works, and what it has cost today."),
        "history": ("history:history", "Show which tools you used and missed, and what they cost."),
        "report": ("history:report", "Summarise hints, rules and the judge's cost, for you or your team."),
        "mute": ("controls:mute", "Never suggest these tools. `mute list` shows mutes; `mute off` undoes the last."),
        "unmute": ("controls:unmute", "Let muted tools be suggested again."),
        "pause": ("controls:pause", "Stop auditing for a while."),
        "resume": ("controls:resume", "End a pause."),
        "notes": ("notes:app", "Keep notes on solved problems, which are shown when the symptom recurs."),
    },
    "Look closer": {
        "audit": ("audit:audit", "Say which installed tool a prompt calls for, if any."),
        "findings": ("findings:app", "See what Spotter has suggested, and what came of it."),
        "db": ("catalog:app", "List or refresh the catalog of installed tools."),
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
        "config": ("config:app", "List or change the settings."),
        "doctor": ("status:doctor", "Check the whole set-up, and give a remedy for each fault."),
        "diagnostics": ("status:diagnostics_app", "Look into failures and delays."),
    },
    "Codex": {
        "codex-hook": ("install:codex_app", "Install, remove or check Spotter's plugin in Codex."),
        "codex": ("second_pass:app", "Have Codex take a second look at findings."),
    },
}


class _HelpByHeading(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for heading, commands in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name, summary) for name, (_, summary) in commands.items()])


class _PlainHelpCommand(TyperCommand):
    """Writes an argument as `CASES` in the help, where Typer would write `{cases}` and `cases <path>`."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [re.sub("[{}]", "", piece).upper() for piece in super().collect_usage_pieces(ctx)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for term, meaning in filter(None, (parameter.get_help_record(ctx) for parameter in self.get_params(ctx))):
            if term.startswith("-"):
                sections["Options"].append((term, meaning))
            else:
                sections["Arguments"].append((term.split()[0].upper(), meaning))
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)


def build_app(is_loaded: Callable[[str], bool] = lambda name: True) -> typer.Typer:
    """Build the command line. It imports only the commands that `is_loaded` accepts, as all take most of a second."""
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
            command = pkgutil.resolve_name(f"spotter.cli.{path}") if is_loaded(name) else _not_loaded
            if isinstance(command, typer.Typer):
                for subcommand in command.registered_commands:
                    subcommand.cls = _PlainHelpCommand
                app.add_typer(command, name=name, help=summary)
            else:
                app.command(name, cls=_PlainHelpCommand, help=summary)(command)
    app.add_typer(daemon, name="daemon", hidden=True)
    return app


def _not_loaded() -> None:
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
    atexit.register(gc.freeze)  # Python's last collection would take a tenth of a short command's time.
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
