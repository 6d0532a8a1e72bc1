"""Codex's configuration files, as they apply in one folder."""

import json
import os
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from spotter.catalog.checkouts import main_checkout
from spotter.catalog.disk import Disk
from spotter.catalog.sources import EnabledPlugin, works_without_calls
from spotter.hosts.codex.launch import codex_home, current_launch
from spotter.model import project_root
from spotter.support.files import path_key
from spotter.support.json_values import merge, table

TOML_BYTES = 4_000_000
MANIFEST_FOLDERS = (".codex-plugin", ".claude-plugin", ".cursor-plugin")
SYSTEM_DIR = Path("/etc/codex")
if sys.platform == "win32":
    SYSTEM_DIR = Path(os.environ.get("PROGRAMDATA", "C:/ProgramData"), "OpenAI", "Codex")


class Layer(NamedTuple):
    file: Path
    values: dict[str, Any]
    is_in_project: bool = False


def read_toml(disk: Disk, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(disk.text(path, TOML_BYTES) or "")
    except (ValueError, RecursionError) as error:
        disk.report(path, f"is not valid TOML ({error}). Correct it.")
        return {}


def toml_string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def servers_setting(changes: Mapping[str, str]) -> str:
    """A `-c` setting that changes servers by name. It is one table, since Codex would split a key at a name's dots."""
    entries = ", ".join(f"{toml_string(name)}={{{change}}}" for name, change in changes.items())
    return f"mcp_servers={{{entries}}}"


def servers_in_files() -> list[str]:
    """The names of the servers that Codex starts outside any project, given the host's profile but no other flag."""
    disk = Disk()
    layers = [*_layers_below_projects(disk), _managed_layer(disk)]
    return list(table(_merged(layers).get("mcp_servers")))


def provider_settings() -> dict[str, Any]:
    """The provider's settings outside any project. An unreadable file is left for Codex to report."""
    disk = Disk()
    return _merged(_layers_below_projects(disk) + _layers_above_projects(disk))


def custom_provider() -> dict[str, Any]:
    settings = provider_settings()
    return table(table(settings.get("model_providers")).get(str(settings.get("model_provider"))))


class CodexConfig:
    def __init__(self, folder: Path, disk: Disk) -> None:
        self.folder = folder
        self.disk = disk
        self.home = codex_home()
        root = project_root(folder)
        self.folders_up_to_root = [parent for parent in (folder, *folder.parents) if parent.is_relative_to(root)]
        self.layers = _layers_below_projects(disk)
        """The layers are in order from the weakest to the strongest."""
        projects = {path_key(path): entry for path, entry in table(_merged(self.layers).get("projects")).items()}
        candidates = (*self.folders_up_to_root, main_checkout(root, disk))
        levels = (table(projects.get(path_key(path))).get("trust_level") for path in candidates)
        self.trust_level = next(filter(None, levels), None)
        self.is_trusted = self.trust_level == "trusted"
        for parent in reversed(self.folders_up_to_root):
            if self.is_trusted and parent / ".codex" != self.home:
                file = parent / ".codex" / "config.toml"
                self.layers.append(Layer(file, read_toml(disk, file), is_in_project=True))
        self.layers += _layers_above_projects(disk)
        self.settings = _merged(self.layers)

    def plugins(self) -> dict[str, Path]:
        """The folders of the enabled plugins, by name."""
        return {plugin.name: plugin.root for plugin in self.enabled_plugins()}

    def enabled_plugins(self) -> list[EnabledPlugin]:
        if table(self.settings.get("features")).get("plugins") is False:
            return []
        found = []
        for plugin_id, switch in table(self.settings.get("plugins")).items():
            name, _, marketplace = plugin_id.partition("@")
            versions = self.disk.children(self.home / "plugins" / "cache" / marketplace / name)
            folders = [path for path in versions if self.disk.is_dir(path)]
            if folders and table(switch).get("enabled", True):
                newest = max(folders, key=lambda path: path.stat().st_mtime)
                needs_no_calls = works_without_calls(newest, self.manifest(newest))
                found.append(EnabledPlugin(name, plugin_id, newest.resolve(), needs_no_calls))
        return found

    def manifest(self, plugin: Path) -> dict[str, Any]:
        manifests = (self.disk.json(plugin / folder / "plugin.json") for folder in MANIFEST_FOLDERS)
        return next(filter(None, manifests), {})


def plugin_around(skill_file: Path) -> str:
    """The name of the plugin whose folder holds this file, whether it is installed or not."""
    for parent in skill_file.parents:
        # The scan's `Disk` is not used, since it would then watch several more files for every skill.
        for manifest in (parent / folder / "plugin.json" for folder in MANIFEST_FOLDERS):
            if os.path.isfile(manifest) and (name := _plugin_name(manifest)):  # noqa: PTH113 - never raises
                return name
    return ""


def _plugin_name(manifest: Path) -> str:
    disk = Disk()
    name = disk.json(manifest).get("name") or manifest.parents[1].name
    return "" if disk.problems else str(name)


def _layers_below_projects(disk: Disk) -> list[Layer]:
    files = [SYSTEM_DIR / "config.toml", codex_home() / "config.toml"]
    if profile := current_launch().profile:
        files.append(codex_home() / f"{profile}.config.toml")
    return [Layer(file, read_toml(disk, file)) for file in files]


def _layers_above_projects(disk: Disk) -> list[Layer]:
    flags = [Layer(codex_home() / "config.toml", _parse_override(text)) for text in current_launch().overrides]
    return [*flags, _managed_layer(disk)]


def _managed_layer(disk: Disk) -> Layer:
    file = SYSTEM_DIR / "managed_config.toml"
    return Layer(file, read_toml(disk, file))


def _parse_override(text: str) -> dict[str, Any]:
    """Parse a `-c` flag as Codex does: the key splits at every dot, and a value that is not TOML is a string."""
    key, _, written = text.partition("=")
    try:
        value = tomllib.loads(f"value = {written}")["value"]
    except (ValueError, RecursionError):
        value = written.strip()
    for part in reversed(key.strip().split(".")):
        value = {part: value}
    return table(value)


def _merged(layers: list[Layer]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for layer in layers:
        settings = merge(settings, layer.values)
    return settings
