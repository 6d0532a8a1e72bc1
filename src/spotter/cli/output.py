"""What commands write: results, warnings, progress and files."""

import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from spotter.model import project_root
from spotter.support.errors import SpotterError
from spotter.support.layout import as_table
from spotter.support.text import one_line

PROGRESS_SECONDS = 3


def warn(message: str) -> None:
    print(f"spotter: {one_line(message)}", file=sys.stderr)


def inform(message: str) -> None:
    """Print to standard error, so that it stays out of the result."""
    print(one_line(message), file=sys.stderr)


@contextmanager
def progress_line(what: str) -> Iterator[Callable[[int, int], None]]:
    """Show how far a long step is: on one line of a terminal, and otherwise on a new line every few seconds."""
    next_line_at = 0.0

    def show(done: int, total: int) -> None:
        nonlocal next_line_at
        if sys.stderr.isatty():
            print(f"{what}: {done}/{total}", end="\r", file=sys.stderr, flush=True)
        elif time.monotonic() >= next_line_at:
            next_line_at = time.monotonic() + PROGRESS_SECONDS
            inform(f"{what}: {done}/{total}")

    yield show
    if sys.stderr.isatty():
        print(" " * (len(what) + 16), end="\r", file=sys.stderr, flush=True)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(as_table(headings, rows))


def print_json(value: object) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(value), indent=2))


def write_file(path: Path, text: str) -> None:
    """Write a file that only its owner can read, since it holds excerpts of prompts."""
    if path.is_symlink() and path.parent.resolve().is_relative_to(project_root(Path.cwd())):
        # A cloned repository could point the link at any of the user's files.
        raise SpotterError(f"{path} is a link, so nothing was written. Remove it, or choose another path.")
    try:
        path.touch(mode=0o600)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise SpotterError(f"{path} cannot be written: {error.strerror}. Choose another path.") from error
    print(f"Wrote {path}", file=sys.stderr)
