"""The programs that can build the worker's environment, and how to call them so that they write only where told."""

from __future__ import annotations

import ast
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from spotter_relay.platforms import PROGRAM_SUFFIX

# A host that was started from the Dock has none of these on its PATH.
USUAL_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin", "~/.local/bin", "~/.cargo/bin")
PYTHON_NAMES = ("python3", *(f"python3.{minor}" for minor in range(15, 10, -1)), "python", "py")
PYTHON_CHECK = "import sys; assert sys.version_info >= (3, 11); print(sys.executable)"
CHECK_SECONDS = 30
# These settings say where packages come from. pip's others are dropped, since they may change where packages go.
_KEPT_PIP_SETTINGS = (
    *("index-url", "extra-index-url", "no-index", "find-links", "trusted-host", "keyring-provider"),
    *("cert", "client-cert", "use-feature", "proxy", "timeout", "default-timeout", "retries"),
)
_PIP_SECTIONS = ("global", "install", ":env:")  # The weakest first.


def find_uv() -> str | None:
    return next(_programs("uv"), None)


def usable_pythons() -> Iterator[str]:
    """Yield each Python installation that is new enough for the worker, once."""
    seen = set()
    for program in (sys.executable, *(found for name in PYTHON_NAMES for found in _programs(name))):
        if sys.platform == "darwin" and program == "/usr/bin/python3":  # It is 3.9, or else opens Apple's dialog.
            continue
        python = _output([program, "-I", "-X", "utf8", "-c", PYTHON_CHECK]).strip()
        if python and os.path.realpath(python) not in seen:
            seen.add(os.path.realpath(python))
            yield python


def base_of(venv_python: str) -> str:
    return _output([venv_python, "-I", "-X", "utf8", "-c", "import sys; print(sys._base_executable)"]).strip()


def pip_environment(python: str) -> dict[str, str]:
    """Build pip's environment. It keeps the user's index and certificate settings, and none of their others."""
    # If one of these is set, `pip config list` leaves settings out.
    whole_listing = dict.fromkeys(("PIP_USER", "PIP_GLOBAL", "PIP_SITE", "PIP_QUIET"), "0")
    listing = _output([python, "-I", "-X", "utf8", "-m", "pip", "config", "list"], {**os.environ, **whole_listing})
    env = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    for section in _PIP_SECTIONS:
        for key, value in re.findall(rf"^{section}\.([\w-]+)=(.*)$", listing, re.MULTILINE):
            if key in _KEPT_PIP_SETTINGS:
                env[f"PIP_{key.upper().replace('-', '_')}"] = ast.literal_eval(value)
    return {**env, "PIP_CONFIG_FILE": os.devnull, "PIP_NO_CACHE_DIR": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}


def _programs(name: str) -> Iterator[str]:
    """The programs of this name on PATH. On Windows, `shutil.which` would look in the working directory first."""
    for folder in (*os.get_exec_path(), *USUAL_FOLDERS):
        program = Path(folder).expanduser() / (name + PROGRAM_SUFFIX)
        if program.is_absolute() and os.access(program, os.X_OK):
            yield str(program)


def _output(command: list[str], env: dict[str, str] | None = None) -> str:
    """Return a command's output, or "" if it fails."""
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, env=env, capture_output=True, timeout=CHECK_SECONDS, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode("utf-8", "replace")
