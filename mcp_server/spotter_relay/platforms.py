"""What differs between Windows and the other systems."""

from __future__ import annotations

import socket
import sys
from typing import IO

if sys.platform == "win32":
    import errno
    import msvcrt
    import subprocess

    VENV_PYTHON = "Scripts/python.exe"

    def local_socket() -> socket.socket:
        raise OSError("Python has no local sockets on Windows")

    def wait_for_lock(file: IO[str]) -> list[int]:
        """Return the descriptors through which a child can share the lock."""
        while True:
            try:
                msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
                return []
            except OSError as error:
                if error.errno != errno.EDEADLOCK:  # Each try gives up after ten seconds.
                    raise

    def command_script(name: str, command: list[str]) -> tuple[str, str]:
        """The file name and text of a script that passes its arguments to `command`."""
        line = subprocess.list2cmdline(command).replace("%", "%%")
        return f"{name}.cmd", f"@{line} %*\n"

else:
    import fcntl
    import shlex

    VENV_PYTHON = "bin/python"

    def local_socket() -> socket.socket:
        return socket.socket(socket.AF_UNIX)

    def wait_for_lock(file: IO[str]) -> list[int]:
        fcntl.flock(file, fcntl.LOCK_EX)
        return [file.fileno()]

    def command_script(name: str, command: list[str]) -> tuple[str, str]:
        return name, f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'
