"""Reads a command's words by `programs.toml`: its subcommand, its operands, and the command that it runs in turn."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from itertools import islice, pairwise
from typing import Any, Literal

Role = Literal["wrappers", "runners", "shells", "readers", "searchers", "writers", "finders", "task_runners"]

_WINDOWS_SUFFIX = re.compile(r"\.(?:exe|cmd|bat|ps1)$", re.IGNORECASE)
_WINDOWS_OPTION = re.compile(r"/[A-Za-z]")
_VERSION_OR_SUFFIX = re.compile(r"(?<=.)@.*|(?:(?<=^python)|(?<=^pip))[\d.]+$|\.[cm]?js$")
_GIVES_THE_PATTERN = frozenset({"-e", "-f", "--regexp", "--file", "--expression", "-pattern"})
_GIVES_A_FILE = frozenset({"-path", "-literalpath", "-filepath"})


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(files("spotter.support").joinpath("programs.toml").read_text("utf-8"))


@cache
def _entries(role: Role) -> dict[str, list[list[str]]]:
    """The words of each entry in a list of the table, by the entry's program."""
    entries: dict[str, list[list[str]]] = {}
    for words in map(str.split, _table()[role]):
        entries.setdefault(words[0], []).append(words)
    return entries


def file_name(program: str) -> str:
    """A program without its folder, and without a suffix such as `.exe`."""
    return _WINDOWS_SUFFIX.sub("", program.replace("\\", "/").rpartition("/")[2])


@lru_cache(maxsize=2048)
def usual_name(program: str) -> str:
    """The one name for all spellings of a program, such as `python` for `/usr/bin/Python3.12`."""
    name = _VERSION_OR_SUFFIX.sub("", file_name(program).lower())
    return str(_table()["aliases"].get(name, name))


def has_role(program: str, role: Role) -> bool:
    return usual_name(program) in _entries(role)


def is_one_of(words: Sequence[str], role: Role) -> bool:
    return any(starts_with(words, start) for start in _entries(role).get(usual_name(words[0]), ()))


def starts_with(words: Sequence[str], start: Sequence[str]) -> bool:
    """Whether a command starts with these words, apart from options: `git -C app commit` starts with `git commit`."""
    return _end_of_start(words, start) is not None


def commands_run(words: Sequence[str], role: Role) -> Iterator[list[str]]:
    """The command that a wrapper or a runner is given. There may be several readings, as with `yarn run test`."""
    program = usual_name(words[0])
    for start in _entries(role).get(program, ()):
        position = _end_of_start(words, start)
        if position is None:
            continue
        while position < len(words) and _is_option(words[position]):
            position += 2 if _valued_option(program, words[position]) else 1
        yield list(words[position:])


def leading_options(words: Sequence[str]) -> Iterator[int]:
    """The positions of a command's options, up to its first operand."""
    program = usual_name(words[0])
    position = 1
    while position < len(words) and (_is_option(words[position]) or _WINDOWS_OPTION.fullmatch(words[position])):
        yield position
        position += 2 if _valued_option(program, words[position]) else 1


def files_opened(words: Sequence[str], role: Role) -> list[str]:
    """The words that a command opens as files, if it is one of the readers, searchers or writers."""
    program = usual_name(words[0])
    starts = [start for start in _entries(role).get(program, ()) if starts_with(words, start)]
    if not starts:
        return []
    named: list[str] = []
    operands = []
    needs_pattern = role == "searchers"
    rest = iter(filter(None, words[_end_of_start(words, starts[0]) :]))
    for word in rest:
        if not word.startswith("-"):
            operands.append(word)
        elif word.lower() in _GIVES_A_FILE:
            named += islice(rest, 1)
        elif option := _valued_option(program, word):
            next(rest, None)
            needs_pattern &= option not in _GIVES_THE_PATTERN
        elif word.partition("=")[0] in _GIVES_THE_PATTERN and "=" in word:
            needs_pattern = False
    return named + (operands[1:] if needs_pattern else operands)


def _end_of_start(words: Sequence[str], start: Sequence[str]) -> int | None:
    """The position in `words` that follows the words of `start`, or None if the command starts otherwise."""
    program = usual_name(words[0])
    if program != usual_name(start[0]):
        return None
    if has_role(program, "task_runners") and start[1:]:
        return _end_of_tasks(program, words, start[1:])
    is_known = program in _table()["valued_options"]
    position = 1
    for wanted in start[1:]:
        may_be_a_value = False
        while position < len(words) and words[position] != wanted:
            word = words[position]
            if _is_option(word):
                position += 2 if _valued_option(program, word) else 1
                may_be_a_value = not is_known and "=" not in word
            elif wanted == "*":
                break
            elif may_be_a_value or word[:1].isdecimal() or f"{program} {word}" in _table()["optional_words"]:
                position += 1
                may_be_a_value = False
            else:
                return None
        if position >= len(words):
            return None
        position += 1
    return position


def _end_of_tasks(program: str, words: Sequence[str], wanted: Sequence[str]) -> int | None:
    """A task may follow others, as in `mvn clean test`, or be a subproject's, as in `gradle :app:test`."""
    given = [word for before, word in pairwise(words) if not _valued_option(program, before)]
    tasks = {*given, *(word.rpartition(":")[2] for word in given if word.startswith(":"))}
    return len(words) if tasks.issuperset(wanted) else None


def _is_option(word: str) -> bool:
    return word.startswith(("-", "+"))  # As in `cargo +nightly test`.


def _valued_option(program: str, word: str) -> str:
    """The option in `word` whose value is the next word, or "". Of several letters, as in `-rnA`, it is the last."""
    valued = _table()["valued_options"].get(program, "").split()
    if word in valued:
        return word
    if len(word) > 2 and word.lower() in valued:  # PowerShell ignores case.
        return word.lower()
    last = f"-{word[-1:]}"
    is_several_letters = word.startswith("-") and word[1:].isalpha() and word[:2] not in valued
    return last if is_several_letters and last in valued else ""
