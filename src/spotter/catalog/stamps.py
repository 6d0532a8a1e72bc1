"""Whether a file is still as it was. This is asked on every prompt, of every skill and note."""

import os

Stamp = tuple[int, ...] | None


def stamp_of(path: str) -> Stamp:
    try:
        found = os.stat(path)  # noqa: PTH116 - a `Path` would cost more than the call
    except (OSError, ValueError):
        return None
    return found.st_mode, found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino


def any_differ(stamps: dict[str, Stamp]) -> bool:
    return any(stamp_of(path) != stamp for path, stamp in stamps.items())
