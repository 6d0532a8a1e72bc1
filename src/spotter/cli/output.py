"""Printing. Text from tools and prompts is never read as markup or as terminal escapes."""

import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from spotter.text import one_line

_STYLES = {
    **dict.fromkeys(("ok", "adopted"), "green"),
    **dict.fromkeys(("stale", "unprobed", "unapproved", "ignored", "note"), "yellow"),
    **dict.fromkeys(("failed", "broken", "fault"), "red"),
}


def warn(message: str) -> None:
    print(f"spotter: {one_line(message)}", file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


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


def short_path(path: str) -> str:
    for base, prefix in ((Path.cwd(), "./"), (Path.home(), "~/")):
        if Path(path).is_relative_to(base):
            return prefix + str(Path(path).relative_to(base))
    return path
