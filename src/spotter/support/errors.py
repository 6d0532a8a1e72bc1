"""Turns failures into messages for the user."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

log = logging.getLogger(__name__)


class SpotterError(Exception):
    """A failure that is meant for the user's eyes: the message gives the cause and the remedy."""


def explain(error: Exception, home: Path) -> str:
    """Describe a failure's cause and remedy for the user."""
    if isinstance(error, SpotterError):
        return str(error)
    if isinstance(error, sqlite3.Error):
        if "locked" in str(error):
            return f"Another program has locked a .db file in {home}. Close it, or wait."
        return f"Its database cannot be used ({error}). Check the disk and the .db files in {home}."
    if isinstance(error, OSError):
        return f"{error.strerror or error}. Check the disk, and that {home} is writable."
    return f"It met an unexpected {type(error).__name__}. Details are in {home / 'logs' / 'worker.log'}."


class Failures:
    """Collects failures for the user. Each cause is told once, and each activity that it stops is named once."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._skipped_by_cause: dict[str, list[str]] = {}
        self._untold: list[str] = []

    def report(self, error: Exception, activity: str = "an audit") -> None:
        log.error("%s failed", activity, exc_info=error)
        cause = explain(error, self._home)
        skipped = self._skipped_by_cause.setdefault(cause, [])
        if activity in skipped:
            return
        if skipped:
            self._untold.append(f"Spotter skipped {activity} too, for the same reason.")
        else:
            self._untold.append(f"Spotter skipped {activity}: {cause}")
        skipped.append(activity)

    @contextmanager
    def reporting(self, activity: str) -> Iterator[None]:
        """Report an exception in the block and carry on, so that one feature's failure does not stop the others."""
        try:
            yield
        except Exception as error:
            self.report(error, activity)

    def tell(self, text: str) -> None:
        self._untold.append(f"Spotter: {text}")

    def untold(self) -> tuple[str, ...]:
        return tuple(self._untold)

    def mark_told(self, text: str) -> None:
        if text in self._untold:
            self._untold.remove(text)
