"""Which of a project's rules a tool call falls under, by its paths and its commands."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from spotter.events import Action
from spotter.model import ProjectRule
from spotter.rules.shared_file import path_patterns
from spotter.support.shell import Command, commands_in

PATH_CHARS = 500
_OPEN_THEIR_FILES = frozenset("cat nl head tail less bat sed awk grep rg tee touch cp mv rm".split())  # noqa: SIM905
_GIT_OPTIONS_WITH_A_VALUE = ("-C", "-c")


def triggered(
    rules: Sequence[ProjectRule], actions: Sequence[Action], folder: Path, checkouts: Sequence[str]
) -> list[ProjectRule]:
    """Return the rules that cover a path or a command of these actions. `folder` is the shell's working directory."""
    commands = [command for action in actions if action.command for command in commands_in(action.command)]
    files = [os.path.normpath(folder / path) for action in actions for path in action.paths]
    files += _files_opened(commands, folder)
    paths = [path for file in files if (path := _in_repository(file, checkouts))]
    lines = [_without_git_options(command.words) for command in commands]
    return [rule for rule in rules if _covers_a_path(rule, paths) or _covers_a_command(rule, lines)]


def _covers_a_path(rule: ProjectRule, paths: list[str]) -> bool:
    return bool(rule.paths) and any(map(path_patterns(rule.paths).match_file, paths))


def _covers_a_command(rule: ProjectRule, lines: list[list[str]]) -> bool:
    starts = [_words_of(wanted) for wanted in rule.commands]
    return any(words[: len(start)] == start for start in starts for words in lines)


@lru_cache(maxsize=1024)
def _words_of(wanted: str) -> list[str]:
    """Split a rule's command into words in the same way as a call's, so that both lose a leading `sudo`."""
    commands = commands_in(wanted)
    return _without_git_options(commands[0].words) if commands and commands[0].words else wanted.split()


def _without_git_options(words: list[str]) -> list[str]:
    """Drop git's global options, so that `git -C app commit` matches `git commit`."""
    while len(words) > 2 and words[0] == "git" and words[1].startswith("-"):
        rest = words[3:] if words[1] in _GIT_OPTIONS_WITH_A_VALUE else words[2:]
        words = ["git", *rest]
    return words


def _files_opened(commands: list[Command], folder: Path) -> Iterator[str]:
    """Yield the files that commands open. `folder` may be from before or after a `cd`, so both are tried."""
    folders = [folder]
    for command in commands:
        program, *arguments = command.words or [""]
        if program == "cd" and arguments:
            folders = [folders[0] / arguments[0], folder]
        names = command.redirected + (arguments if program in _OPEN_THEIR_FILES else [])
        for name in names:
            files = (_as_file(start, name) for start in folders)
            if file := next(filter(None, files), None):
                yield file


def _as_file(folder: Path, argument: str) -> str:
    """Return the path that an argument names, or "". A glob or a deleted file counts, and a folder gives `folder/*`."""
    path = Path(os.path.normpath(folder / argument))
    with suppress(OSError):  # An argument can be too long for a path.
        if path.is_dir():
            return str(path / "*")
        if path.is_file() or ("/" in argument and path.parent.is_dir()):
            return str(path)
    return ""


def _in_repository(file: str, checkouts: Sequence[str]) -> str:
    """Return the file's path relative to the innermost checkout that holds it, or "" if none does."""
    for checkout in sorted(checkouts, key=len, reverse=True):
        if file.startswith(checkout + os.sep) and len(file) <= len(checkout) + PATH_CHARS:
            return file[len(checkout) + 1 :]
    return ""
