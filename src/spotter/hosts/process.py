"""The host's own process: which binary it is, and the flags that it was started with."""

import argparse
import os
import re
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NoReturn

from spotter.support.processes import find_program

# Windows has no `exec`, so these launchers stay in the process tree between the host and the relay.
_WINDOWS_LAUNCHER = re.compile(r"(?:cmd|py|python[\d.]*)\.exe", re.IGNORECASE)


@dataclass(frozen=True)
class HostProcess:
    executable: Path
    arguments: tuple[str, ...]
    folder: Path
    started_at: float


def is_in_worker() -> bool:
    return "SPOTTER_HOST_PID" in os.environ


@cache
def host_process() -> HostProcess | None:
    """The process that started the relay. Call this early: a conversation's last judge may start after it exits."""
    if not is_in_worker():
        return None
    import psutil

    try:
        process = psutil.Process(int(os.environ["SPOTTER_HOST_PID"]))
        while sys.platform == "win32" and _WINDOWS_LAUNCHER.fullmatch(process.name()):
            process = psutil.Process(process.ppid())
        return HostProcess(
            Path(process.exe()), tuple(process.cmdline()[1:]), Path(process.cwd()), process.create_time()
        )
    except (psutil.Error, OSError, ValueError):
        return None


def binary_of(host: HostProcess | None, name: str) -> str | None:
    """A running host's own binary, or else the program of this name on PATH."""
    if host and host.executable.exists():  # An update may have removed it.
        return str(host.executable)
    return find_program(name)


class FlagParser(argparse.ArgumentParser):
    """Picks a few flags out of a host's command line. A bad flag raises `ValueError` instead of exiting."""

    def __init__(self) -> None:
        super().__init__(add_help=False, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise ValueError(message)
