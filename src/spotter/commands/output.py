"""Printing. Text from tools and prompts is never read as markup or as terminal escapes."""

import json
import shutil
import sys
import textwrap
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from spotter.model import project_root
from spotter.support.errors import SpotterError
from spotter.support.text import one_line

PROGRESS_SECONDS = 3
_STYLES = {
    **dict.fromkeys(("ok", "adopted"), "green"),
    **dict.fromkeys(("stale", "unprobed", "unapproved", "ignored", "note"), "yellow"),
    **dict.fromkeys(("failed", "broken", "fault"), "red"),
}


def warn(message: str) -> None:
    print(f"spotter: {one_line(message)}", file=sys.stderr)


def inform(message: str) -> None:
    """Print to standard error, so that it stays out of the result."""
    print(one_line(message), file=sys.stderr)


class Counting:
    """Shows how far a long step is: on one line of a terminal, and otherwise a line every few seconds."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._next_line_at = 0.0

    def __call__(self, done: int, total: int) -> None:
        if sys.stderr.isatty():
            print(f"\r{self._what}: {done}/{total}", end="\r", file=sys.stderr, flush=True)
        elif time.monotonic() >= self._next_line_at:
            self._next_line_at = time.monotonic() + PROGRESS_SECONDS
            inform(f"{self._what}: {done}/{total}")

    def __enter__(self) -> "Counting":
        return self

    def __exit__(self, *exc_info: object) -> None:
        if sys.stderr.isatty():
            print(" " * (len(self._what) + 16), end="\r", file=sys.stderr, flush=True)


def print_prose(text: str) -> None:
    """Print wrapped text. A terminal would break a long line in the middle of a word."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 10_000
    print(textwrap.fill(one_line(text), width, break_long_words=False, break_on_hyphens=False))


def print_json(value: object) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(value), indent=2))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        cells = (one_line("" if cell is None else str(cell)) for cell in row)
        table.add_row(*(Text(cell, _STYLES.get(cell, "")) for cell in cells))
    console = Console(width=None if sys.stdout.isatty() else 10_000)  # In a pipe, one row is one line.
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def print_fields(fields: Mapping[str, object]) -> None:
    width = max(map(len, fields))
    for name, value in fields.items():
        if value not in (None, ""):
            print(f"{name:{width}}  {one_line(str(value))}")


def write_file(path: Path, text: str) -> None:
    """Write a file that only its owner can read, since it holds excerpts of prompts."""
    if path.is_symlink() and path.parent.resolve().is_relative_to(project_root(Path.cwd())):
        # A clone could aim it at any file of the user's.
        raise SpotterError(f"{path} is a link, so nothing was written. Remove it, or choose another path.")
    try:
        path.touch(mode=0o600)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise SpotterError(f"{path} cannot be written: {error.strerror}. Choose another path.") from error
    print(f"Wrote {path}", file=sys.stderr)
