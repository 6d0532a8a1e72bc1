"""Reads the settings that an organisation's administrators set."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from spotter.catalog.disk import Disk, merge, table
from spotter.hosts.jsonl import parse_object

Settings = dict[str, Any]

MANAGED_DIR = Path(
    {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}.get(
        sys.platform, "/etc/claude-code"
    )
)
_NO_SERVERS: Settings = {"allowedMcpServers": [], "allowManagedMcpServersOnly": True}


def from_files(disk: Disk) -> Settings:
    """The main file and its drop-ins. The host runs no server while one of them is broken."""
    drop_ins = disk.children(MANAGED_DIR / "managed-settings.d")
    files = [MANAGED_DIR / "managed-settings.json"]
    files += [path for path in drop_ins if path.suffix == ".json" and not path.name.startswith(".")]
    merged: Settings = {}
    for file in files:
        merged = merge(merged, disk.json(file), join_lists=True)
    if any(Path(problem.path) in files for problem in disk.problems):
        return merged | _NO_SERVERS
    return merged


def from_elsewhere(disk: Disk, user_dir: Path) -> list[Settings]:
    """From the organisation's server and from device management. Which one the host obeys cannot be told."""
    return [disk.json(user_dir / "remote-settings.json"), *_from_device(disk)]


def _from_device(disk: Disk) -> list[Settings]:
    found: list[Settings] = []
    if sys.platform == "darwin":
        import plistlib

        preferences = Path("/Library/Managed Preferences")
        for folder in (preferences, preferences / Path.home().name):
            if disk.is_file(file := folder / "com.anthropic.claudecode.plist"):
                try:
                    found.append(table(plistlib.loads(file.read_bytes())))
                except (OSError, ValueError):
                    found.append(_NO_SERVERS)
    if sys.platform == "win32":
        import winreg

        for hive in (winreg.HKEY_LOCAL_MACHINE, winreg.HKEY_CURRENT_USER):
            with suppress(FileNotFoundError), winreg.OpenKey(hive, r"SOFTWARE\Policies\ClaudeCode") as key:
                found.append(parse_object(winreg.QueryValueEx(key, "Settings")[0]))
    return found
