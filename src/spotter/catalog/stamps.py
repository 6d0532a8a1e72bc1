"""Whether files are still as they were. This is asked on every prompt, of every skill and note."""

import os
import threading
import time

from spotter.support.watching import watch

MANY_FILES = 100
# A watch misses what another machine writes to a shared disk.
TRUST_SECONDS = 300

Stamp = tuple[int, ...] | None


def stamp_of(path: str) -> Stamp:
    try:
        found = os.stat(path)  # noqa: PTH116 - a `Path` would cost more than the call
    except (OSError, ValueError):
        return None
    return found.st_mode, found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino


class Stamps:
    """Settings and folders are always looked at. Markdown files, if they are many, only once a watch says so."""

    def __init__(self, stamps: dict[str, Stamp]) -> None:
        self._all = stamps
        self._unwatched = {path: stamp for path, stamp in stamps.items() if not (stamp and _is_watchable(path))}
        watched = stamps.keys() - self._unwatched.keys()
        self._watch = watch(watched) if len(watched) >= MANY_FILES else None
        self._trusted_until = 0.0
        self._lock = threading.Lock()

    def are_outdated(self) -> bool:
        with self._lock:
            is_quiet = self._watch is not None and not self._watch.was_disturbed()
            if is_quiet and time.monotonic() < self._trusted_until:
                return _differ(self._unwatched)
            has_changed = _differ(self._all)
            self._trusted_until = 0 if has_changed else time.monotonic() + TRUST_SECONDS
            return has_changed


def _is_watchable(path: str) -> bool:
    """A watch follows a link, and would not see it go."""
    return path.endswith(".md") and not os.path.islink(path)  # noqa: PTH114 - never raises


def _differ(stamps: dict[str, Stamp]) -> bool:
    return any(stamp_of(path) != stamp for path, stamp in stamps.items())
