"""Where the plugin and Spotter's home are."""

from __future__ import annotations

import os
import sys
from pathlib import Path

SERVER_DIR = Path(__file__).resolve().parents[1]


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
