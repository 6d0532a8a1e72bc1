"""A JSON file that the host rewrites all the time, of which only a small part matters."""

import time
from pathlib import Path
from typing import Any, NamedTuple

from anyio import to_thread

from spotter.catalog.disk import Disk, Problem
from spotter.catalog.stamps import Stamp, stamp_of
from spotter.support.files import size_of

SMALL_BYTES = 200_000
"""About a millisecond's parsing, which a prompt can spare."""
REST_SECONDS = 60

Shape = dict[str, "Shape | None"]
"""The keys to keep, each with the shape of its value, or None for all of it. The key `*` stands for any."""


class _Reading(NamedTuple):
    part: dict[str, Any]
    problems: list[Problem]
    stamp: Stamp
    read_at: float


class BusyFile:
    """A large one is read again only by `catch_up`, which no prompt waits for."""

    def __init__(self, path: Path, shape: Shape) -> None:
        self.path = path
        self._shape = shape
        self._latest: _Reading | None = None
        """A cache that is replaced whole, so a scan's thread may fill it too."""

    def part(self, disk: Disk) -> dict[str, Any]:
        """From now on, only a change in this part counts as a change of `disk`."""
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
        return self._is_outdated() and (not self._latest or time.monotonic() > self._latest.read_at + REST_SECONDS)

    async def catch_up(self) -> None:
        if self._is_outdated():
            self._latest = await to_thread.run_sync(self._read)

    def _current(self) -> _Reading:
        if self._latest is None or (self._is_outdated() and size_of(self.path) <= SMALL_BYTES):
            self._latest = self._read()
        return self._latest

    def _is_outdated(self) -> bool:
        return self._latest is None or stamp_of(str(self.path)) != self._latest.stamp

    def _read(self) -> _Reading:
        stamp = stamp_of(str(self.path))
        disk = Disk()
        part = _part_of(disk.json(self.path), self._shape)
        return _Reading(part, disk.problems, stamp, time.monotonic())


def _part_of(value: Any, shape: Shape | None) -> Any:
    if shape is None or not isinstance(value, dict):
        return value
    if "*" in shape:
        return {key: _part_of(inner, shape["*"]) for key, inner in value.items()}
    return {key: _part_of(value[key], inner) for key, inner in shape.items() if key in value}
