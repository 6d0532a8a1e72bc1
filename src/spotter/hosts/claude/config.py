"""Claude Code's settings and state, as they apply in one folder."""

import os
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

from spotter.catalog.disk import Disk, strings, table
from spotter.model import project_root

MANAGED_DIR = Path(
    {"darwin": "/Library/Application Support/ClaudeCode", "win32": "C:/Program Files/ClaudeCode"}.get(
        sys.platform, "/etc/claude-code"
    )
)
# The host sets these for each plugin, so Spotter's own must not reach another server.
_OWN_VARIABLES = ("CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA", "CLAUDE_PROJECT_DIR")
_PROJECT_KEYS = (
    "hasTrustDialogAccepted",
    "mcpServers",
    "disabledMcpServers",
    "enabledMcpjsonServers",
    "disabledMcpjsonServers",
    "enableAllProjectMcpServers",
)


def config_dir() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


class Config:
    def __init__(self, folder: Path, disk: Disk) -> None:
        self.folder, self.disk = folder, disk
        self.user_dir = config_dir()
        self.state_path = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")
        self.state = disk.part_of_json(self.state_path, _what_shapes_the_catalog)
        self._root = project_root(folder)
        self._main_checkout = main_checkout = _main_checkout(self._root, disk)
        self.project_state = self._state_of(main_checkout)
        self.is_trusted = any(
            self._state_of(place).get("hasTrustDialogAccepted") for place in (main_checkout, folder, *folder.parents)
        )
        own = [disk.json(self.user_dir / "settings.json")]
        managed = [disk.json(MANAGED_DIR / "managed-settings.json")]
        local = [place / ".claude" / "settings.local.json" for place in dict.fromkeys((folder, main_checkout))]
        project = [disk.json(path) for path in (folder / ".claude" / "settings.json", *local)]
        self._layers = own + project + managed
        # A folder that the user has not trusted gets no say in what is run.
        self._trusted_layers = self._layers if self.is_trusted else own + managed

    def project_dirs(self, name: str) -> list[Path]:
        """Each `.claude/<name>` from the folder up to its repository's root or to just below the home."""
        found = []
        for place in (self.folder, *self.folder.parents):
            if place == Path.home():
                break
            found.append(place / ".claude" / name)
            if place == self._root and (place / ".git").exists():
                break
        if self._main_checkout != self._root and not self.disk.is_dir(self._root / ".claude" / name):
            found.append(self._main_checkout / ".claude" / name)
        return found

    @cached_property
    def environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if name not in _OWN_VARIABLES}
        return inherited | {name: str(value) for name, value in self.merged("env", trusted=True).items()}

    def merged(self, key: str, trusted: bool = False) -> dict[str, Any]:
        return {name: value for layer in self.values(key, trusted) for name, value in table(layer).items()}

    def joined(self, key: str, trusted: bool = False) -> list[str]:
        return [item for value in self.values(key, trusted) for item in strings(value)]

    def values(self, key: str, trusted: bool = False) -> list[Any]:
        """From the weakest layer to the strongest."""
        return [layer[key] for layer in (self._trusted_layers if trusted else self._layers) if key in layer]

    def _state_of(self, place: Path) -> dict[str, Any]:
        projects = table(self.state.get("projects"))
        return table(projects.get(str(place)) or projects.get(place.as_posix()))


def _what_shapes_the_catalog(state: dict[str, Any]) -> dict[str, Any]:
    """The rest of `.claude.json` is counters that change with every turn."""
    projects = {
        place: {key: table(project)[key] for key in _PROJECT_KEYS if key in table(project)}
        for place, project in table(state.get("projects")).items()
    }
    return {"mcpServers": state.get("mcpServers"), "projects": projects}


def _main_checkout(root: Path, disk: Disk) -> Path:
    """A linked worktree shares the state of the checkout that it came from."""
    link = disk.text(root / ".git") if (root / ".git").is_file() else None
    git_dir = Path(os.path.normpath(root / (link or "").removeprefix("gitdir:").strip()))
    return git_dir.parents[2] if link and git_dir.parts[-3:-1] == (".git", "worktrees") else root
