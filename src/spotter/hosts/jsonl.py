"""Reading transcripts, which grow while we read and may be cut short, huge or absent."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

BLOCK_BYTES = 256 * 1024
LINE_BYTES = 8 * 1024 * 1024
LOOK_BACK_BYTES = 16 * 1024 * 1024


def parse_object(line: str | bytes) -> dict[str, Any]:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return row if isinstance(row, dict) else {}


class Tail:
    """Gives each complete line of a growing file once."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0

    def new_lines(self) -> Iterator[bytes]:
        if not os.path.isfile(self._path):  # noqa: PTH113 - never raises
            return
        with self._path.open("rb") as file:
            if file.seek(0, os.SEEK_END) < self._offset:
                self._offset = 0
            file.seek(self._offset)
            while (line := file.readline(LINE_BYTES)).endswith(b"\n") or len(line) == LINE_BYTES:
                self._offset += len(line)
                yield line


def lines_backwards(path: Path, end: int) -> Iterator[bytes]:
    if not os.path.isfile(path):  # noqa: PTH113 - never raises
        return
    with path.open("rb") as file:
        position, unfinished = end, b""
        while position > 0 and end - position < LOOK_BACK_BYTES:
            size = min(BLOCK_BYTES, position)
            position = file.seek(position - size)
            unfinished, *lines = (file.read(size) + unfinished).split(b"\n")
            yield from reversed(lines)
        yield unfinished
