"""Finds Copilot and its files, and reads the flags that it was started with."""

import argparse
import os
import re
from pathlib import Path
from typing import Any

from spotter.catalog.disk import Disk
from spotter.hosts.process import FlagParser, HostProcess, binary_of, host_process
from spotter.support.errors import SpotterError
from spotter.support.json_values import parse_object, strings

_COMMENT_LINE = re.compile(r"^\s*//.*", re.MULTILINE)


def copilot_home() -> Path:
    return Path(os.environ.get("COPILOT_HOME") or Path.home() / ".copilot")


def running_copilot() -> HostProcess | None:
    host = host_process()
    return host if host and host.executable.name.startswith("copilot") else None


def find_copilot() -> str | None:
    return binary_of(running_copilot(), "copilot")


def require_copilot() -> str:
    if copilot := find_copilot():
        return copilot
    raise SpotterError("`copilot` was not found. Install the GitHub Copilot CLI, or put it on PATH.")


def current_flags() -> argparse.Namespace:
    parser = FlagParser()
    parser.add_argument("-p", "--prompt", nargs="?", const="")
    parser.add_argument("--trust-folder", action="store_true")
    parser.add_argument("--disable-mcp-server", action="append", nargs="?", default=[])
    parser.add_argument("--plugin-dir", action="append", nargs="?", const="", default=[])
    parser.add_argument("--additional-mcp-config", action="append", nargs="?", const="", default=[])
    parser.add_argument("--available-tools", action="extend", nargs="*")
    parser.add_argument("--excluded-tools", action="extend", nargs="*", default=[])
    parser.add_argument("--deny-tool", action="extend", nargs="*", default=[])
    parser.add_argument("--agent", nargs="?")
    host = running_copilot()
    flags, _ = parser.parse_known_args(host.arguments if host else ())
    return flags


def read_config(name: str, disk: Disk) -> dict[str, Any]:
    return parse_object(_COMMENT_LINE.sub("", disk.text(copilot_home() / name, 10_000_000) or ""))


def is_trusted(folder: Path, disk: Disk) -> bool:
    """Whether the folder has Copilot's trust. A plain "Yes" in its dialog is saved nowhere, so that does not count."""
    state = read_config("config.json", disk)
    trusted = (Path(path).resolve() for path in strings(state.get("trustedFolders")) if Path(path).is_absolute())
    return current_flags().trust_folder or any(map(folder.resolve().is_relative_to, trusted))
