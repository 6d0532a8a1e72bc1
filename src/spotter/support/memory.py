"""Giving memory back."""

import ctypes
import sys


def release_freed_memory() -> None:
    """glibc keeps what was freed in the middle of its heap."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
