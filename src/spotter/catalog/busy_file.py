"""A JSON file that the host rewrites all the time, of which only a small part matters."""

import threading
import time
from pathlib import Path
from typing import Any

from spotter.catalog.disk import Disk, Problem
from spotter.catalog.stamps import Stamp, stamp_of
from spotter.support.files import size_of

SMALL_BYTES = 200_000
"""About a millisecond's parsing, which a prompt can spare."""
REST_SECONDS = 60

Shape = dict[str, "Shape | None"]
"""The keys to keep, each with the shape of its value, or None for all of it. The key `*` stands for any."""


class BusyFile:
    """A large one is read again only by `catch_up`, which no prompt waits for."""

    def __init__(self, path: Path, shape: Shape) -> None:
        self.path, self._shape = path, shape
        self._reading = threading.Lock()
        self._stamp: Stamp = None
        self._latest: tuple[dict[str, Any], list[Problem]] | None = None
        self._read_at = 0.0

    def part(self, disk: Disk) -> dict[str, Any]:
        """From now on, only a change in this part counts as a change of `disk`."""
        seen = self._current()
        disk.also_check(lambda: self._current() != seen)
        part, problems = seen
        for problem in problems:
            disk.report(problem.path, problem.message)
        return part

    @property
    def is_overdue(self) -> bool:
        return stamp_of(str(self.path)) != self._stamp and time.monotonic() > self._read_at + REST_SECONDS

    def catch_up(self) -> tuple[dict[str, Any], list[Problem]]:
        with self._reading:
            stamp = stamp_of(str(self.path))
            if self._latest is None or stamp != self._stamp:
                self._latest, self._stamp, self._read_at = self._read(), stamp, time.monotonic()
            return self._latest

    def _current(self) -> tuple[dict[str, Any], list[Problem]]:
        if self._latest is not None and size_of(self.path) > SMALL_BYTES:
            return self._latest
        return self.catch_up()

    def _read(self) -> tuple[dict[str, Any], list[Problem]]:
        disk = Disk()
        return _part_of(disk.json(self.path), self._shape), disk.problems


def _part_of(value: Any, shape: Shape | None) -> Any:
    if shape is None or not isinstance(value, dict):
        return value
    if "*" in shape:
        return {key: _part_of(inner, shape["*"]) for key, inner in value.items()}
    return {key: _part_of(value[key], inner) for key, inner in shape.items() if key in value}
