"""Codex's configuration files, as they apply in one folder."""

import tomllib
from pathlib import Path
from typing import Any

from spotter.catalog.disk import Disk, table
from spotter.judge.codex_exec import codex_home
from spotter.model import project_root

TOML_BYTES = 4_000_000


def read_toml(disk: Disk, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(disk.text(path, TOML_BYTES) or "")
    except (ValueError, RecursionError) as error:
        disk.report(path, f"is not valid TOML ({error}). Correct it.")
        return {}


class Config:
    def __init__(self, folder: Path, disk: Disk) -> None:
        self.folder, self.disk, self.home = folder, disk, codex_home()
        root = project_root(folder)
        self.places = [place for place in (folder, *folder.parents) if place.is_relative_to(root)]
        """From the folder up to its repository's root."""
        user = read_toml(disk, self.home / "config.toml")
        levels = (table(table(user.get("projects")).get(str(place))).get("trust_level") for place in self.places)
        is_trusted = next(filter(None, levels), None) == "trusted"
        project_dirs = [place / ".codex" for place in reversed(self.places) if is_trusted]
        self.layers = {place: read_toml(disk, place / "config.toml") for place in project_dirs}
        self.layers = {self.home: user} | self.layers
        """By folder, from the weakest to the strongest."""

    def plugins(self) -> dict[str, Path]:
        """The enabled ones, by name."""
        switches = {key: table(on) for layer in self.layers.values() for key, on in table(layer.get("plugins")).items()}
        found = {}
        for plugin_id, switch in switches.items():
            name, _, marketplace = plugin_id.partition("@")
            versions = self.disk.children(self.home / "plugins" / "cache" / marketplace / name)
            if switch.get("enabled", True) and (folders := [path for path in versions if self.disk.is_dir(path)]):
                found[name] = max(folders, key=lambda path: path.stat().st_mtime)
        return found

    def manifest(self, plugin: Path) -> dict[str, Any]:
        manifests = (self.disk.json(plugin / folder / "plugin.json") for folder in (".codex-plugin", ".claude-plugin"))
        return next(filter(None, manifests), {})
