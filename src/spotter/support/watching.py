"""Asks Linux to say when any of many files is touched, which spares looking at each."""

import ctypes
import io
import os
import sys
import weakref
from collections.abc import Iterable

# IN_MODIFY, IN_ATTRIB, IN_DELETE_SELF and IN_MOVE_SELF. Replacing a file changes the old one's count of links.
_ANY_CHANGE = 0x2 | 0x4 | 0x400 | 0x800


class Watch:
    def __init__(self, descriptor: int) -> None:
        self._events = io.FileIO(descriptor)
        weakref.finalize(self, self._events.close)

    def was_disturbed(self) -> bool:
        """Since the last time that this was asked."""
        return bool(self._events.readall())


def watch(paths: Iterable[str]) -> Watch | None:
    """None on another system, or past the user's limit of watches."""
    if sys.platform == "linux":
        libc = ctypes.CDLL(None)
        descriptor = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if descriptor >= 0:
            started = Watch(descriptor)
            if all(libc.inotify_add_watch(descriptor, os.fsencode(path), _ANY_CHANGE) >= 0 for path in paths):
                return started
    return None
