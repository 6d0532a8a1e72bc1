"""Finds the commands that a shell line runs. The parsing is good enough for hints, but is not a security check."""

import importlib.util
import itertools
import re
import time
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from spotter.support import programs

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

LINE_BYTES = 100_000
MAX_COMMANDS = 200
MAX_WORDS = 200
MAX_NESTING = 6
# Some broken lines take the parser minutes and gigabytes. It reports its progress after every hundred steps.
MAX_PROGRESS_REPORTS = 150
PARSE_SECONDS = 0.1

NO_PARSER = "The shell parser, tree-sitter, has no build for musl on Arm. Use a system with glibc."

_ASSIGNMENT = re.compile(r"\w+=")
_HIDES_STATUS = re.compile(r"[|;\n]")
_LINE_FOLLOWS = re.compile(r"-[a-z]{0,5}c|-command|/c", re.IGNORECASE)
# Any other backslash is kept, since it may be part of a Windows path.
_ESCAPED = re.compile(r"""\\([\s"'`$\\;&|<>(){}#!])""")
_BUILT_INS = frozenset({"cd", "pushd", "pwd", "ls", "echo", "printf", "set", "test"})

_PROGRAM = re.compile(r"[\w.+-]{1,40}")
_SUBCOMMAND = re.compile(r"[a-z][a-z:-]{0,23}")
# The first argument of any other program, such as `echo`, may be a secret.
_PROGRAMS_WITH_SUBCOMMANDS = frozenset(
    """apt aws az brew bun bundle cargo composer deno docker dotnet flutter gcloud gh git glab go gradle gradlew helm
    just kubectl make mix mvn npm npx pip pnpm podman poetry rails swift systemctl terraform uv uvx yarn""".split()  # noqa: SIM905
)


class Command(NamedTuple):
    words: tuple[str, ...] = ()
    """The program, without its folder, and its arguments. A redirection has none."""
    redirected: tuple[str, ...] = ()
    """The files that a redirection reads or writes."""


@cache
def has_parser() -> bool:
    return importlib.util.find_spec("tree_sitter") is not None


@lru_cache(maxsize=4)  # Several features read each call's line.
def commands_in(line: str) -> tuple[Command, ...]:
    """List a line's commands in order, without wrappers such as `sudo`. A line that cannot be parsed has none."""
    return tuple(itertools.islice(_commands_of_line(line, 0), MAX_COMMANDS))


def with_commands_run(commands: Sequence[Command]) -> list[Command]:
    """Add the commands that runners are given, such as `pytest` after `uv run pytest`."""
    return list(itertools.islice(_with_commands_run(commands, 0), 2 * MAX_COMMANDS))


def may_hide_a_failure(line: str) -> bool:
    """Whether a line can succeed although one of its commands failed, as after a pipe, a `;` or `|| true`."""
    return sum(bool(command.words) for command in commands_in(line)) > 1 and bool(_HIDES_STATUS.search(line.strip()))


def is_search(line: str) -> bool:
    """Whether a line's exit status of 1 can only be that of a search at its end, which found nothing."""
    run = _programs_run(line)
    if not run or not programs.is_one_of(run[-1], "finders"):
        return False
    if all(map(_only_looks, run)):
        return True
    if any(words[0] == "set" for words in run):  # After `set -e` or `set -o pipefail`, any status may be the line's.
        return False
    # A command that fails before `&&` gives the line its status, and the search never runs.
    before_and = line.split("&&", MAX_COMMANDS)[:-1]
    return all(_only_looks(words) for part in before_and for words in _programs_run(part)[-1:])


def _programs_run(line: str) -> list[tuple[str, ...]]:
    return [command.words for command in commands_in(line) if command.words]


def _only_looks(words: Sequence[str]) -> bool:
    """Whether a command only looks around or prepares the shell. If such a command fails, it prints an error."""
    return words[0] in _BUILT_INS or programs.is_one_of(words, "finders") or programs.is_one_of(words, "readers")


def outline(line: str) -> str:
    """A line's programs and their subcommands, such as `git commit; pytest`. Other arguments may be passwords."""
    names = []
    for command in commands_in(line):
        if not command.words or not _PROGRAM.fullmatch(command.words[0]):
            continue
        program, *arguments = command.words
        if program in _PROGRAMS_WITH_SUBCOMMANDS and arguments and _SUBCOMMAND.fullmatch(arguments[0]):
            names.append(f"{program} {arguments[0]}")
        else:
            names.append(program)
    return "; ".join(dict.fromkeys(names))


def _with_commands_run(commands: Sequence[Command], nesting: int) -> Iterator[Command]:
    for command in commands:
        yield command
        if command.words and nesting < MAX_NESTING:
            for words in programs.commands_run(command.words, "runners"):
                yield from _with_commands_run(list(_commands_of_words(words, nesting)), nesting + 1)


def _commands_of_line(line: str, nesting: int) -> Iterator[Command]:
    source = line.encode("utf-8", "replace")[:LINE_BYTES]
    is_input_a_script = False
    for node in _nodes_of(source):
        if node.type == "command":
            parts = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            words = [_text_of(part, source) for part in parts[:MAX_WORDS]]
            if words[1:2] == ["="] and words[0].startswith("$"):  # PowerShell assigns a value, or a command's output.
                words = words[2:] if words[2:] and parts[2].type == "word" else []
            commands = list(_commands_of_words(words, nesting))
            is_input_a_script = any(map(_is_shell_without_script, commands[-1:]))
            yield from commands
        elif node.type == "file_redirect":
            targets = [part for part in node.children_by_field_name("destination") if part.type != "number"]
            if targets:
                yield Command(redirected=tuple(_text_of(target, source) for target in targets[:MAX_WORDS]))
        elif node.type in ("heredoc_body", "herestring_redirect") and is_input_a_script and nesting < MAX_NESTING:
            script = node if node.type == "heredoc_body" else node.children[-1]
            yield from _commands_of_line(_text_of(script, source), nesting + 1)


def _commands_of_words(words: Sequence[str], nesting: int) -> Iterator[Command]:
    """The command that these words run, or those of the line that they hand to a shell."""
    words = _without_wrappers(list(words))
    if not words:
        return
    if (line := _line_handed_on(words)) and nesting < MAX_NESTING:
        yield from itertools.islice(_commands_of_line(line, nesting + 1), MAX_COMMANDS)
    else:
        yield Command((programs.file_name(words[0]), *words[1:]))


def _without_wrappers(words: list[str]) -> list[str]:
    while words:
        if _ASSIGNMENT.match(words[0]):
            words = words[1:]
        elif (wrapped := next(programs.commands_run(words, "wrappers"), None)) is not None:
            words = wrapped
        else:
            break
    return words


def _line_handed_on(words: Sequence[str]) -> str:
    if words[0] == "eval":
        return " ".join(words[1:])
    if programs.has_role(words[0], "shells"):
        for position in programs.leading_options(words):  # After a script's name, `-c` is the script's own.
            if _LINE_FOLLOWS.fullmatch(words[position]):
                is_one_word = programs.usual_name(words[0]) not in ("powershell", "cmd")
                return " ".join(words[position + 1 : position + 2 if is_one_word else None])
    return ""


def _is_shell_without_script(command: Command) -> bool:
    if not command.words or not programs.has_role(command.words[0], "shells"):
        return False
    return all(word.startswith("-") for word in command.words[1:])


def _text_of(node: "Node", source: bytes) -> str:
    """A word's text without its quotes. Variables and substitutions stay as they are written."""
    if node.type in ("command_name", "concatenation"):
        return "".join(_text_of(part, source) for part in node.children)
    text = source[node.start_byte : node.end_byte].decode("utf-8", "replace")
    if node.type == "raw_string":
        return text[1:-1]
    if node.type == "string":
        text = text[1:-1]
    return text if node.type == "heredoc_body" else _ESCAPED.sub(r"\1", text)


def _nodes_of(source: bytes) -> Iterator["Node"]:
    """Parse a line, and yield its syntax nodes in the order of its text."""
    if not source or not has_parser():
        return
    reports = itertools.count()
    give_up_at = time.thread_time() + PARSE_SECONDS
    try:
        tree = _parser().parse(
            lambda offset, _: source[offset : offset + 4096],
            progress_callback=lambda *_: next(reports) > MAX_PROGRESS_REPORTS or time.thread_time() > give_up_at,
        )
    except ValueError:  # The parser was told to give up.
        return
    waiting = [tree.root_node]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.named_children)


def _parser() -> "Parser":
    """Make a parser. One cannot be shared, since the history parses on another thread."""
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))
