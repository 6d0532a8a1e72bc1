"""Reading transcripts, which grow while we read and may be cut short, huge or absent."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from spotter.support.json_values import parse_object, tables, timestamp_of

Row = dict[str, Any]

BLOCK_BYTES = 256 * 1024
LINE_BYTES = 8 * 1024 * 1024
LOOK_BACK_BYTES = 16 * 1024 * 1024


def written_at(row: dict[str, Any]) -> float:
    """When a row was written, or 0 if it does not say."""
    return timestamp_of(row.get("timestamp"))


def text_of(content: object) -> str:
    """The text of a string or a list of blocks. An image or the like leaves only its kind."""
    if isinstance(content, str):
        return content
    return "\n".join(map(_text_of_block, tables(content)))


def _text_of_block(block: dict[str, Any]) -> str:
    if isinstance(text := block.get("text"), str):
        return text
    return f"[{block.get('tool_name') or block.get('type')}]"


class Tail:
    """Follows a growing file, and yields each complete line once."""

    def __init__(self, path: Path, start: int = 0) -> None:
        self.path = path
        self._offset = start

    def new_lines(self) -> Iterator[bytes]:
        if not os.path.isfile(self.path):  # noqa: PTH113 - never raises
            return
        with self.path.open("rb") as file:
            if file.seek(0, os.SEEK_END) < self._offset:
                self._offset = 0
            file.seek(self._offset)
            while (line := file.readline(LINE_BYTES)).endswith(b"\n") or len(line) == LINE_BYTES:
                self._offset += len(line)
                yield line


def lines_backwards(path: Path, end: int | None = None) -> Iterator[bytes]:
    """The lines before the offset `end`, or before the file's end, last first. It stops after `LOOK_BACK_BYTES`."""
    if not os.path.isfile(path):  # noqa: PTH113 - never raises
        return
    with path.open("rb") as file:
        if end is None:
            end = file.seek(0, os.SEEK_END)
        position = end
        unfinished = b""
        while position > 0 and end - position < LOOK_BACK_BYTES:
            size = min(BLOCK_BYTES, position)
            position = file.seek(position - size)
            unfinished, *lines = (file.read(size) + unfinished).split(b"\n")
            yield from reversed(lines)
        yield unfinished


def rows(transcript: Path, start: int = 0) -> Iterator[tuple[int, Row]]:
    """Yield each row with its offset. A damaged line yields an empty row; a huge or unfinished line is skipped."""
    with transcript.open("rb") as file:
        offset = file.seek(start)
        is_inside_huge_line = False
        while line := file.readline(LINE_BYTES):
            is_whole = line.endswith(b"\n")
            if not is_inside_huge_line and not line.isspace():
                row = parse_object(line)
                is_unfinished = not is_whole and line.startswith(b"{")
                if row or not is_unfinished:
                    yield offset, row
            is_inside_huge_line = not is_whole
            offset += len(line)
