"""Where the plugin and Spotter's home are."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path

STARTED_FROM = Path(__file__).resolve().parents[2]


def server_dir() -> Path:
    """The folder of the worker's code. After an update a host may remove ours, and then it is the newest one's."""
    if not (STARTED_FROM / "mcp_server" / "run.py").exists() and STARTED_FROM.parent.name == "spotter":
        with suppress(OSError, ValueError):
            return max(STARTED_FROM.parent.glob("*/mcp_server/run.py"), key=lambda path: path.stat().st_ctime).parent
    return STARTED_FROM / "mcp_server"


def spotter_home() -> Path:
    """The same folder as `spotter.settings.spotter_home`, which the relay cannot import."""
    if chosen := os.environ.get("SPOTTER_HOME"):
        # A relative path must not land in the working directory: that is the plugin's folder.
        return Path(os.environ.get("CLAUDE_PROJECT_DIR") or Path.home(), Path(chosen).expanduser())
    if sys.platform == "win32":
        return Path(os.environ["LOCALAPPDATA"], "spotter")
    default = "Library/Application Support" if sys.platform == "darwin" else ".local/share"
    return Path(os.environ.get("XDG_DATA_HOME", "").strip() or Path.home() / default, "spotter")


def make_private_dir(home: Path, name: str) -> Path:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home / name).mkdir(mode=0o700, exist_ok=True)
    return home / name
