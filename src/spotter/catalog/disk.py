"""Reads configuration for one scan, and remembers what it touched so that a change is cheap to notice."""

import json
import os
import stat
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from anyio import to_thread

from spotter.support.files import size_of

Stamp = tuple[int, ...] | None

DEFINITION_BYTES = 64 * 1024
JSON_BYTES = 64 * 1024 * 1024
FOLDER_DEPTH = 8
DEFINITIONS_PER_LOOK = 300
_DEFINITION_SUFFIXES = (".md", ".yaml")

SMALL_BYTES = 200_000
"""A file of this size takes about a millisecond to parse, which a prompt can spare."""
REREAD_SECONDS = 60

Shape = dict[str, "Shape | None"]
"""The JSON keys to keep, each with the shape of its value, or None for the whole value. `*` matches any key."""


def stamp_of(path: str) -> Stamp:
    try:
        found = os.stat(path)  # noqa: PTH116 - a `Path` would cost more than the call
    except (OSError, ValueError):
        return None
    return found.st_mode, found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino


@dataclass(frozen=True)
class Problem:
    path: str
    message: str


class Disk:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self._stamps: dict[str, Stamp] = {}
        self._listed: set[str] = set()
        self._watched: tuple[list[str], deque[str]] | None = None
        self._other_checks: list[Callable[[], bool]] = []

    def changed(self, is_thorough: bool = True) -> bool:
        """Whether anything that was read has changed. Unless thorough, many definitions are looked at in turns."""
        if self._watched is None:
            self._watched = self._paths_to_watch()
        always, definitions = self._watched
        if not is_thorough and len(definitions) > DEFINITIONS_PER_LOOK:
            definitions.rotate(-DEFINITIONS_PER_LOOK)
        paths = chain(always, islice(definitions, None if is_thorough else DEFINITIONS_PER_LOOK))
        has_new_stamp = any(stamp_of(path) != self._stamps[path] for path in paths)
        return has_new_stamp or any(has_changed() for has_changed in self._other_checks)

    def also_check(self, has_changed: Callable[[], bool]) -> None:
        self._other_checks.append(has_changed)

    def report(self, path: Path | str, message: str) -> None:
        if (problem := Problem(str(path), message)) not in self.problems:
            self.problems.append(problem)

    def is_file(self, path: Path) -> bool:
        return stat.S_ISREG(self._mode(path))

    def is_dir(self, path: Path) -> bool:
        return stat.S_ISDIR(self._mode(path))

    def children(self, folder: Path) -> list[Path]:
        if not self.is_dir(folder):
            return []
        self._listed.add(str(folder))
        try:
            children = sorted(folder.iterdir())
        except OSError as error:
            self.report(folder, f"cannot be listed: {error.strerror}. Check its permissions.")
            return []
        for child in children:
            if not self._mode(child) and child.is_symlink():
                self.report(child, "is a link that leads nowhere. Repair or remove it.")
        return children

    def markdown_files(self, folder: Path, allows: Callable[[Path], bool] = bool) -> list[Path]:
        """The Markdown files under a folder. Links are followed, and each real folder is entered only once."""
        entered: set[str] = set()

        def walk(current: Path, depth: int) -> list[Path]:
            if depth > FOLDER_DEPTH or not self.is_dir(current) or (real := os.path.realpath(current)) in entered:
                return []
            entered.add(real)
            files = []
            for child in filter(allows, self.children(current)):
                if self.is_dir(child):
                    files += walk(child, depth + 1)
                elif child.suffix == ".md" and self.is_file(child):
                    files.append(child)
            return files

        return walk(folder, 0)

    def text(self, path: Path, limit: int = DEFINITION_BYTES, keep_bom: bool = False) -> str | None:
        """The start of a file, decoded as the hosts decode it. None if it is unreadable or not a regular file."""
        if not self.is_file(path):
            return None
        try:
            with path.open("rb") as file:
                return file.read(limit).decode("utf-8" if keep_bom else "utf-8-sig", "replace")
        except OSError as error:
            self.report(path, f"cannot be read: {error.strerror}. Check its permissions.")
            return None

    def json(self, path: Path) -> dict[str, Any]:
        text = self.text(path, JSON_BYTES)
        if not text or text.isspace():
            return {}
        try:
            value = json.loads(text)
        except json.JSONDecodeError as error:
            line, cause = explain_json_error(error)
            self.report(path, f"line {line}: {cause}; until then the whole file is ignored.")
            return {}
        except (RecursionError, ValueError):
            value = None
        if not isinstance(value, dict):
            self.report(path, "is not a JSON object, so it is ignored. Put its settings between { and }.")
            return {}
        return value

    def _mode(self, path: Path) -> int:
        key = str(path)
        if key not in self._stamps:
            self._stamps[key] = stamp_of(key)
            self._watched = None
        return (self._stamps[key] or (0,))[0]

    def _paths_to_watch(self) -> tuple[list[str], deque[str]]:
        """The paths to look at always, and the definitions of skills and agents.

        A folder is watched only if it was listed, or if no watched file in it would reveal its removal.
        """
        parents = {os.path.dirname(path) for path, stamp in self._stamps.items() if stamp}  # noqa: PTH120 - quicker
        passed_through = parents - self._listed
        paths = [path for path in self._stamps if path not in passed_through]
        always = [path for path in paths if not path.endswith(_DEFINITION_SUFFIXES)]
        return always, deque(path for path in paths if path.endswith(_DEFINITION_SUFFIXES))


def explain_json_error(error: json.JSONDecodeError) -> tuple[int, str]:
    """The number of the faulty line, and a message with the cause and its remedy."""
    before = error.doc[: error.pos].rstrip()
    rest = error.doc[error.pos :]
    line = error.lineno
    if "\x00" in error.doc[:8]:
        cause = "the file is UTF-16. Save it as UTF-8"
    elif rest.startswith(("//", "/*", "#")):
        cause = "JSON allows no comments. Remove it"
    elif "trailing comma" in error.msg:  # Python 3.13 and later point at the comma themselves.
        cause = "JSON allows no trailing comma. Remove it"
    elif before.endswith(",") and rest.startswith(("}", "]")):
        cause = "JSON allows no trailing comma. Remove it"
        line = before.count("\n") + 1
    else:
        cause = f"invalid JSON at column {error.colno} ({error.msg}). Correct it"
    return line, cause


class _Parsed(NamedTuple):
    part: dict[str, Any]
    problems: list[Problem]
    stamp: Stamp
    read_at: float


class BusyFile:
    """A file that changes often, mostly in parts that we do not read.

    If the file is large, it is read again only by `catch_up`, which no prompt waits for.
    """

    def __init__(self, path: Path, shape: Shape) -> None:
        self.path = path
        self._shape = shape
        self._latest: _Parsed | None = None
        """The last read. It is always replaced whole, so a scan's thread may safely set it too."""

    def part(self, disk: Disk) -> dict[str, Any]:
        """The part of the file that `shape` selects. `disk` then reports a change only if this part changes."""
        seen = self._current()

        def has_changed() -> bool:
            now = self._current()
            return now.part != seen.part or now.problems != seen.problems

        disk.also_check(has_changed)
        for problem in seen.problems:
            disk.report(problem.path, problem.message)
        return seen.part

    @property
    def is_overdue(self) -> bool:
        return self._is_outdated() and (not self._latest or time.monotonic() > self._latest.read_at + REREAD_SECONDS)

    async def catch_up(self) -> None:
        if self._is_outdated():
            self._latest = await to_thread.run_sync(self._read)

    def _current(self) -> _Parsed:
        if self._latest is None or (self._is_outdated() and size_of(self.path) <= SMALL_BYTES):
            self._latest = self._read()
        return self._latest

    def _is_outdated(self) -> bool:
        return self._latest is None or stamp_of(str(self.path)) != self._latest.stamp

    def _read(self) -> _Parsed:
        stamp = stamp_of(str(self.path))
        disk = Disk()
        part = _part_of(disk.json(self.path), self._shape)
        return _Parsed(part, disk.problems, stamp, time.monotonic())


def _part_of(value: Any, shape: Shape | None) -> Any:
    if shape is None or not isinstance(value, dict):
        return value
    if "*" in shape:
        return {key: _part_of(inner, shape["*"]) for key, inner in value.items()}
    return {key: _part_of(value[key], inner) for key, inner in shape.items() if key in value}
