"""How a user can run the `spotter` command on this machine."""

import shlex
import sys
from pathlib import Path

from spotter.settings import spotter_home
from spotter.support.processes import find_program


def command(arguments: str) -> str:
    """Spell a `spotter` command for this user, in backticks. Installing only the plugin does not put it on PATH."""
    return f"`{program()} {arguments}`"


def program() -> str:
    if find_program("spotter"):
        return "spotter"
    for folder in (spotter_home() / "bin", Path(sys.executable).parent):
        if script := find_program("spotter", str(folder)):
            return _for_a_shell(Path(script))
    return "spotter"


def _for_a_shell(script: Path) -> str:
    if sys.platform == "win32":
        return f'"{script}"'
    if script.is_relative_to(Path.home()):
        return f"~/{shlex.quote(str(script.relative_to(Path.home())))}"
    return shlex.quote(str(script))
