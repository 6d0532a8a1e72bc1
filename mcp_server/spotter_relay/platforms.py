"""What differs between Windows and the other systems."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import IO

if sys.platform == "win32":
    import errno
    import msvcrt

    PROGRAM_SUFFIX = ".exe"
    VENV_PYTHON = "Scripts/python.exe"

    def wait_for_lock(file: IO[str]) -> list[int]:
        """Wait until the file is locked. Return the descriptors through which a child can share the lock."""
        while True:
            try:
                msvcrt.locking(file.fileno(), msvcrt.LK_LOCK, 1)
                return []
            except OSError as error:
                if error.errno != errno.EDEADLOCK:  # Each try gives up after ten seconds.
                    raise

    def command_scripts(folder: Path, command: list[str]) -> dict[str, str]:
        """Return the names and contents of the files in `folder` that make `spotter` run `command`.

        cmd reads scripts in the console's code page, so paths that may not be ASCII go into start.py instead.
        """
        python, *options, script, module = command
        line = f'@"%~dp0{os.path.relpath(python, folder)}" {" ".join(options)} "%~dp0start.py" %*\n'
        start = f"import runpy, sys\nsys.argv.insert(1, {module!r})\nrunpy.run_path({script!r}, run_name='__main__')\n"
        return {"spotter.cmd": line, "start.py": start}

    def pip_config_files() -> list[str]:
        """The files that pip reads, the weakest first."""
        return [os.path.expandvars(f"{folder}/pip/pip.ini") for folder in ("%PROGRAMDATA%", "~", "%APPDATA%")]

else:
    import fcntl
    import shlex

    PROGRAM_SUFFIX = ""
    VENV_PYTHON = "bin/python"

    def wait_for_lock(file: IO[str]) -> list[int]:
        fcntl.flock(file, fcntl.LOCK_EX)
        return [file.fileno()]

    def command_scripts(folder: Path, command: list[str]) -> dict[str, str]:
        return {"spotter": f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'}

    def pip_config_files() -> list[str]:
        shared = [f"{folder}/pip" for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
        folders = [*shared, "/etc", "~/.pip", f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/pip"]
        if sys.platform == "darwin":
            folders = ["/Library/Application Support/pip", *folders, "~/Library/Application Support/pip"]
        return [f"{folder}/pip.conf" for folder in folders]
