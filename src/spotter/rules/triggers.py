"""Which of a project's rules a tool call falls under, by its paths and its commands."""

# Unlike `Path`'s methods, `os.path` never raises for a name that is too long, or for an unknown user's home.
# ruff: noqa: PTH110, PTH111, PTH112

import itertools
import os
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from spotter.catalog.checkouts import repository_of
from spotter.events import Action
from spotter.model import ProjectRule, is_checkout
from spotter.rules.paths import covers
from spotter.support import programs
from spotter.support.shell import Command, commands_in, with_commands_run

PATH_CHARS = 1000
MAX_FILES = 500


def triggered(
    rules: Sequence[ProjectRule], actions: Sequence[Action], folder: Path, shell_folder: Path, root: Path
) -> list[ProjectRule]:
    """Return the rules that cover a path or a command of these actions.

    The host was started in `folder`, which lies in the checkout `root`. The agent's shell is in `shell_folder`.
    """
    commands = with_commands_run([command for action in actions for command in commands_in(action.command)])
    lines = [command.words for command in commands if command.words and "--help" not in command.words]
    paths: set[str] = set()
    if any(rule.paths for rule in rules):
        files = itertools.chain(_files_named(actions, folder, shell_folder), _files_opened(commands, shell_folder))
        paths = _in_repository(set(itertools.islice(files, MAX_FILES)), root)
    return [rule for rule in rules if _covers_a_command(rule, lines) or any(covers(rule.paths, path) for path in paths)]


def _covers_a_command(rule: ProjectRule, lines: list[tuple[str, ...]]) -> bool:
    return any(programs.starts_with(words, _words_of(wanted)) for wanted in rule.commands for words in lines)


@lru_cache(maxsize=1024)
def _words_of(wanted: str) -> Sequence[str]:
    """Split a rule's command into words in the same way as a call's, so that both lose a leading `sudo`."""
    commands = commands_in(wanted)
    return commands[0].words if commands and commands[0].words else wanted.split()


def _files_named(actions: Sequence[Action], folder: Path, shell_folder: Path) -> Iterator[Path]:
    for action in actions:
        yield from (shell_folder / path for path in filter(_is_path, action.paths))
        # A server does not follow the shell's `cd`.
        yield from (_file_or_content(folder / path) for path in filter(_is_path, action.path_arguments))


def _files_opened(commands: list[Command], folder: Path) -> Iterator[Path]:
    """Yield the files that commands open. `folder` may be from before or after a `cd`, so both are tried."""
    folders = [folder]
    for command in commands:
        program, *arguments = command.words or [""]
        if program.lower() in ("cd", "pushd", "set-location") and arguments and _is_path(arguments[-1]):
            entered = folders[0] / _spelled_out(arguments[-1])
            folders = [entered, folder] if os.path.isdir(entered) else [folder]
        written = [*command.redirected]
        read = []
        if program:
            written += programs.files_opened(command.words, "writers")
            read = programs.files_opened(command.words, "readers") + programs.files_opened(command.words, "searchers")
        for name in map(_spelled_out, filter(_is_path, written)):  # It may be about to be made.
            yield _file_or_content(_find_file(folders, name) or folders[0] / name)
        for name in map(_spelled_out, filter(_is_path, read)):
            if file := _find_file(folders, name):
                yield _file_or_content(file)


def _is_path(text: str) -> bool:
    return 0 < len(text) <= PATH_CHARS and text.isprintable() and not text.startswith("$")


def _spelled_out(name: str) -> str:
    return os.path.expanduser(name.replace("\\", "/"))


def _find_file(folders: list[Path], name: str) -> Path | None:
    """The file that a word names, in the first folder that fits. A glob counts, and so does a new or deleted file."""
    first_part, slash, _ = name.partition("/")
    for folder in folders:
        is_in_a_folder = slash and os.path.isdir(folder / first_part)
        if is_in_a_folder or "*" in first_part or os.path.exists(folder / name):
            return folder / name
    return None


def _file_or_content(path: Path) -> Path:
    return path / "*" if os.path.isdir(path) else path


def _in_repository(files: set[Path], root: Path) -> set[str]:
    """The files' paths from the root of their worktree, both as they are written and with their links followed."""
    root = Path(os.path.realpath(root))
    repository = repository_of(root)
    paths = set()
    for file in {Path(spell(file)) for file in files for spell in (os.path.normpath, os.path.realpath)}:
        for folder in file.parents:
            if folder == root or (is_checkout(folder) and repository_of(folder) == repository):
                paths.add(file.relative_to(folder).as_posix())
                break
    return paths
