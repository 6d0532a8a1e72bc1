"""Lays text out in tables and paragraphs. Text from tools and prompts is never read as markup or terminal escapes."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence

from spotter.support.text import one_line

_COLOURS = {
    **dict.fromkeys(("ok", "adopted"), "green"),
    **dict.fromkeys(("stale", "unprobed", "unapproved", "ignored", "note"), "yellow"),
    **dict.fromkeys(("failed", "broken", "fault"), "red"),
}


def wrapped(text: str) -> str:
    return textwrap.fill(one_line(text), _width(), break_long_words=False, break_on_hyphens=False)


def as_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [[one_line("" if cell is None else str(cell)) for cell in row] for row in rows]
    lines = _wrapped_in_colour(headings, cells) if sys.stdout.isatty() else _padded([headings, *cells])
    return "\n".join(line.rstrip() for line in lines)


def _padded(rows: Sequence[Sequence[str]]) -> list[str]:
    """Outside a terminal nothing wraps, so padding will do. A full layout takes a second for 2,500 rows."""
    from rich.cells import cell_len, set_cell_size

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(set_cell_size, row, widths)) for row in rows]


def _wrapped_in_colour(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell, _COLOURS.get(cell, "")) for cell in row))
    console = Console(width=_width())
    with console.capture() as captured:
        console.print(table)
    return captured.get().splitlines()


def as_fields(fields: Mapping[str, object]) -> str:
    """Lay out one "name  value" line for each field that has a value."""
    width = max(map(len, fields))
    filled = {name: value for name, value in fields.items() if value not in (None, "")}
    return "\n".join(f"{name:{width}}  {one_line(str(value))}" for name, value in filled.items())


def _width() -> int:
    """The terminal's width. In a pipe or a conversation, nothing is wrapped."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 10_000
