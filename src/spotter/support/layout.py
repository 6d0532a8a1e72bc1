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
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        cells = (one_line("" if cell is None else str(cell)) for cell in row)
        table.add_row(*(Text(cell, _COLOURS.get(cell, "")) for cell in cells))
    console = Console(width=_width())
    with console.capture() as captured:
        console.print(table)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def as_fields(fields: Mapping[str, object]) -> str:
    """Lay out one "name  value" line for each field that has a value."""
    width = max(map(len, fields))
    filled = {name: value for name, value in fields.items() if value not in (None, "")}
    return "\n".join(f"{name:{width}}  {one_line(str(value))}" for name, value in filled.items())


def _width() -> int:
    """The terminal's width. In a pipe or a conversation, nothing is wrapped."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else 10_000
