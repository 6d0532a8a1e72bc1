"""A JSON file that the host rewrites all the time, of which only a small part matters."""

import json
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

from spotter.catalog.disk import JSON_BYTES, Disk, Problem, table
from spotter.catalog.stamps import Stamp, stamp_of
from spotter.support.files import size_of
from spotter.support.json_part import Shape, part_of
from spotter.support.processes import own_module

SMALL_BYTES = 200_000
"""About a millisecond's parsing, which a prompt can spare."""
REST_SECONDS = 60
READ_SECONDS = 60


class BusyFile:
    """A large one is read only by `catch_up`, and in a child: parsing it would stop every thread of ours."""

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
        if SMALL_BYTES < size_of(self.path) <= JSON_BYTES:
            command = [*own_module("spotter.support.json_part"), str(self.path), json.dumps(self._shape)]
            # If the child fails, the file is read here, which says what is wrong with it.
            with suppress(OSError, subprocess.SubprocessError):
                printed = subprocess.check_output(command, stdin=DEVNULL, stderr=DEVNULL, timeout=READ_SECONDS)
                return table(json.loads(printed)), []
        disk = Disk()
        return part_of(disk.json(self.path), self._shape), disk.problems
