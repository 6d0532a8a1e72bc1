"""Runs the `spotter` command in the worker's environment, for someone who has only the plugin or a clone."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from spotter_relay.environment import Environment, module_command
from spotter_relay.paths import spotter_home


def run_command(arguments: list[str]) -> NoReturn:
    home = spotter_home()
    python = os.environ.get("SPOTTER_WORKER_PYTHON") or _built_python(home)
    command, env = [*module_command(python, "spotter"), *arguments], {**os.environ, "SPOTTER_HOME": str(home)}
    if sys.platform == "win32":  # It has no `exec`, and Python's imitation can crash.
        sys.exit(subprocess.call(command, env=env))
    os.execvpe(python, command, env)


def _built_python(home: Path) -> str:
    environment = Environment(home)
    if not environment.is_ready():
        print(f"Spotter is setting itself up in {home}, once. That takes about a minute.", file=sys.stderr, flush=True)
        if problem := environment.build():
            sys.exit(f"spotter: Spotter could not set itself up: {problem}.")
        environment.publish()
    return str(environment.python)
