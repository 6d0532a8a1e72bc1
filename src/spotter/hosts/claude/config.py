"""Claude Code's settings and state as they apply in one folder, including an administrator's managed settings."""

import os
import re
import sys
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from spotter.catalog.checkouts import main_checkout
from spotter.catalog.disk import BusyFile, Disk, Shape
from spotter.hosts.claude.launch import current_launch
from spotter.support.json_values import merge, parse_object, strings, table

Settings = dict[str, Any]

MANAGED_DIR = Path(
    {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}.get(
        sys.platform, "/etc/claude-code"
    )
)
_NO_SERVERS: Settings = {"allowedMcpServers": [], "allowManagedMcpServersOnly": True}

_VARIABLE = re.compile(r"\$\{([\w.]+)(?::-([^}]{0,4096}))?\}")
# The host sets these for each plugin, so the values that Spotter got must not reach another server.
_OWN_VARIABLES = ("CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA", "CLAUDE_PROJECT_DIR")
_PROJECT_KEYS = (
    "hasTrustDialogAccepted",
    "hasClaudeMdExternalIncludesApproved",
    "mcpServers",
    "disabledMcpServers",
    "enabledMcpjsonServers",
    "disabledMcpjsonServers",
    "enableAllProjectMcpServers",
)
# The rest of `.claude.json` is history, and counters that change with every turn.
_STATE_SHAPE: Shape = {
    "mcpServers": None,
    "projects": {"*": dict.fromkeys(_PROJECT_KEYS)},
    "customApiKeyResponses": {"rejected": None},
}


def _managed_from_files(disk: Disk) -> Settings:
    """Merge `managed-settings.json` with its drop-in files. While one is broken, the host runs no MCP server."""
    drop_ins = disk.children(MANAGED_DIR / "managed-settings.d")
    files = [MANAGED_DIR / "managed-settings.json"]
    files += [path for path in drop_ins if path.suffix == ".json" and not path.name.startswith(".")]
    merged: Settings = {}
    for file in files:
        merged = merge(merged, disk.json(file), join_lists=True)
    if any(Path(problem.path) in files for problem in disk.problems):
        return merged | _NO_SERVERS
    return merged


def _managed_from_device(disk: Disk) -> list[Settings]:
    """The settings from device management: macOS's managed preferences, or the Windows registry."""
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


def config_dir() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def expand(text: str, variables: dict[str, str]) -> str:
    """Expand `${NAME}` and `${NAME:-default}`. An unset name with no default stays as it is."""

    def value(match: re.Match[str]) -> str:
        name, default = match.groups()
        if sys.platform == "win32":  # On Windows the host ignores case, and Python has the names in capitals.
            name = next((known for known in reversed(variables) if known.upper() == name.upper()), name)
        return variables.get(name, match[0] if default is None else default)

    return _VARIABLE.sub(value, text)


def repository_root(folder: Path) -> Path:
    """Where Claude Code takes the repository to begin. Unlike git, it stops at an empty `.git` too."""
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), folder)


class ClaudeConfig:
    """Claude Code's settings for one folder.

    The settings of a folder that the user has not trusted can turn things off, but cannot cause anything to run.
    """

    def __init__(self, folder: Path, disk: Disk) -> None:
        self.folder = folder
        self.disk = disk
        self.launch = current_launch()
        self.user_dir = config_dir()
        self.state = state_file().part(disk)
        self.root = repository_root(folder)
        self.main_checkout = main_checkout(self.root, disk)
        self.project_state = self._state_of(self.main_checkout)
        self.is_trusted_directly = self._was_accepted(self.main_checkout)
        """A project may approve its own servers only if it was trusted itself, not through a parent folder."""
        self.is_trusted = self.is_trusted_directly or any(map(self._was_accepted, self._folders_up_to_root()))
        self.flag_settings = self._read_flag(self.launch.settings)
        self.user_layers = self._read_layers("user", [self.user_dir / "settings.json"])
        self.project_layers = self._read_project_layers()
        self.managed = _managed_from_files(disk)
        # Spotter cannot tell which of these the host obeys, so it does nothing that any of them forbids.
        self.policies = [
            self.managed,
            self._read_flag(self.launch.managed_settings),
            disk.json(self.user_dir / "remote-settings.json"),  # From the organisation's server.
            *_managed_from_device(disk),
        ]

    def definition_dirs(self, name: str) -> list[Path]:
        """The project's `.claude/<name>` folders, nearest first, then those of added directories."""
        if "project" not in self.launch.sources:
            return []
        found = []
        for parent in self._folders_up_to_root():
            if parent == Path.home():
                break
            found.append(parent / ".claude" / name)
        if self.main_checkout != self.root and not self.disk.is_dir(self.root / ".claude" / name):
            found.append(self.main_checkout / ".claude" / name)
        return found + [parent / ".claude" / name for parent in self.launch.added_dirs]

    @cached_property
    def environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if name not in _OWN_VARIABLES}
        return inherited | {name: str(value) for name, value in self.merged("env", trusted=True).items()}

    def merged(self, key: str, trusted: bool = False) -> dict[str, Any]:
        return {name: value for layer in self.values(key, trusted) for name, value in table(layer).items()}

    def values(self, key: str, trusted: bool = False) -> list[Any]:
        """One setting's values, from the weakest layer to the strongest."""
        return [layer[key] for layer in self.layers(self.is_trusted or not trusted) if key in layer]

    def layers(self, with_project: bool) -> list[dict[str, Any]]:
        project = self.project_layers if with_project else []
        return [*self.user_layers, *project, self.flag_settings, self.managed]

    def has_declined(self, api_key: str) -> bool:
        declined = table(self.state.get("customApiKeyResponses")).get("rejected")
        return api_key.strip()[-20:] in strings(declined)

    def _folders_up_to_root(self) -> list[Path]:
        """The folder and its parents up to the repository's root. Folders above a repository do not apply in it."""
        folders = [self.folder, *self.folder.parents]
        if (self.root / ".git").exists():
            return folders[: folders.index(self.root) + 1]
        return folders

    def _read_project_layers(self) -> list[Settings]:
        shared = [self.folder / ".claude" / "settings.json"]
        folders = dict.fromkeys((self.folder, self.main_checkout))
        local = [parent / ".claude" / "settings.local.json" for parent in folders]
        return self._read_layers("project", shared) + self._read_layers("local", local)

    def _read_layers(self, source: str, files: list[Path]) -> list[dict[str, Any]]:
        return [self.disk.json(file) for file in files if source in self.launch.sources]

    def _read_flag(self, value: str) -> dict[str, Any]:
        if not value or value.lstrip().startswith("{"):
            return parse_object(value)
        return self.disk.json(self.launch.folder / value)

    def _was_accepted(self, parent: Path) -> bool:
        return self._state_of(parent).get("hasTrustDialogAccepted") is True

    def _state_of(self, parent: Path) -> dict[str, Any]:
        projects = table(self.state.get("projects"))
        return table(projects.get(str(parent)) or projects.get(parent.as_posix()))


def state_file() -> BusyFile:
    return _state_file_at(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json"))


@cache
def _state_file_at(path: Path) -> BusyFile:
    return BusyFile(path, _STATE_SHAPE)
