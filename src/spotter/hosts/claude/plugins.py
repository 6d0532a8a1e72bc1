"""The plugins that are enabled in a folder, and what each one brings."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spotter.catalog.disk import Disk
from spotter.catalog.skill_files import SKILL_FILE
from spotter.catalog.sources import describes_messaging, works_without_calls
from spotter.hosts.claude.config import ClaudeConfig
from spotter.hosts.claude.definitions import Reader, Skill
from spotter.hosts.claude.policy import is_plugin_only, why_plugin_is_blocked
from spotter.hosts.claude.tool_ids import OWN_PLUGIN
from spotter.model import Tool
from spotter.support.json_values import strings, table, timestamp_of
from spotter.transcripts.claude_calls import as_id_part

MANIFEST = Path(".claude-plugin", "plugin.json")


@dataclass(frozen=True)
class Plugin:
    id: str
    root: Path
    manifest: dict[str, Any]
    marketplace_entry: dict[str, Any]
    marketplace_source: dict[str, Any]
    is_in_project: bool = False
    installed_at: float = 0

    @property
    def name(self) -> str:
        return str(self.manifest.get("name") or self.id.partition("@")[0])

    @property
    def is_messaging(self) -> bool:
        return describes_messaging(self.manifest) or describes_messaging(self.marketplace_entry)

    @property
    def works_without_calls(self) -> bool:
        return works_without_calls(self.root, self.manifest, self.marketplace_entry)

    def skills(self, disk: Disk) -> Iterator[Skill]:
        reader = Reader(disk, self.name)
        for path in self.declared_paths("commands") or [self.root / "commands"]:
            yield from reader.commands(path)
        for commands in map(table, self._declared("commands")):
            for name, command in commands.items():
                for source in strings(table(command).get("source")):
                    yield from reader.commands(self.root / source, name)
                if "content" in table(command) and (description := str(command.get("description") or "")):
                    tool = Tool(f"{self.name}:{name}", "skill", name, description, source=str(self.root / MANIFEST))
                    yield Skill(tool, is_in_plugin=True)
        # Plugins that share a marketplace's root each take only the skills that their entry names.
        entry = self.marketplace_entry
        shares_root = entry.get("skills") and entry.get("relativeSource") in ("./", ".")
        folders = ([] if shares_root else [self.root / "skills"]) + self.declared_paths("skills")
        for folder in folders:
            yield from (reader.single_skill(folder) if disk.is_file(folder / SKILL_FILE) else reader.skills(folder))
        if not any(map(disk.is_dir, folders)) and not self.id.endswith("@skills-dir"):
            yield from reader.single_skill(self.root)

    def agents(self, disk: Disk) -> Iterator[Tool]:
        reader = Reader(disk, self.name)
        for path in self.declared_paths("agents") or [self.root / "agents"]:
            yield from reader.agents(path)

    def server_entries(self, disk: Disk) -> dict[str, tuple[Path, object]]:
        found: dict[str, tuple[Path, object]] = {}
        for declared in (".mcp.json", *self._declared("mcpServers")):
            if isinstance(declared, dict):
                source = self.root / MANIFEST
                content = declared
            elif str(declared).endswith(".json"):
                source = self.root / declared
                content = disk.json(self.root / declared)
            else:
                continue
            found |= {name: (source, entry) for name, entry in table(content.get("mcpServers", content)).items()}
        return found

    def variables(self, config: ClaudeConfig) -> dict[str, str]:
        defaults = {key: table(option).get("default") for key, option in table(self.manifest.get("userConfig")).items()}
        chosen = table(table(config.merged("pluginConfigs", trusted=True).get(self.id)).get("options"))
        options = {
            f"user_config.{key}": _as_text(value) for key, value in (defaults | chosen).items() if value is not None
        }
        data = config.user_dir / "plugins" / "data" / as_id_part(self.id.replace("@", "-"))
        return options | {"CLAUDE_PLUGIN_ROOT": str(self.root), "CLAUDE_PLUGIN_DATA": str(data)}

    def _declared(self, key: str) -> list[Any]:
        declared = []
        for source in (self.manifest, self.marketplace_entry):
            value = source.get(key)
            if isinstance(value, list):
                declared += value
            elif value:
                declared.append(value)
        return declared

    def declared_paths(self, key: str) -> list[Path]:
        return [Path(os.path.normpath(self.root / path)) for path in strings(self._declared(key))]


def enabled_plugins(config: ClaudeConfig) -> list[Plugin]:
    """The plugins that the host loads. A plugin from `--plugin-dir` replaces an installed one of the same name."""
    chosen = [plugin for plugin in installed_plugins(config) if _is_switched_on(config, plugin.id, default=False)]
    chosen += [
        plugin
        for plugin in _plugins_among_skills(config)
        if _is_switched_on(config, plugin.id, default=bool(plugin.manifest.get("defaultEnabled", True)))
    ]
    allowed = [plugin for plugin in chosen if not why_plugin_is_blocked(config, plugin.id, plugin.marketplace_source)]
    given = list(_plugins_from_flags(config))
    taken = {plugin.name for plugin in given}
    return given + [plugin for plugin in allowed if plugin.name not in taken]


def installed_plugins(config: ClaudeConfig) -> Iterator[Plugin]:
    disk = config.disk
    installed = table(disk.json(config.user_dir / "plugins" / "installed_plugins.json").get("plugins"))
    marketplaces = disk.json(config.user_dir / "plugins" / "known_marketplaces.json")
    for plugin_id, installs in installed.items():
        if install := _install_for(config, installs):
            entry = table(install.get("entryDeclarations"))
            marketplace = table(marketplaces.get(plugin_id.rpartition("@")[2]))
            source = table(marketplace.get("source"))
            root = Path(install["installPath"])
            if source.get("source") == "directory" and "relativeSource" in entry:
                # When the marketplace is a local folder, the host runs the plugin from there, not from its cached copy.
                root = Path(str(marketplace.get("installLocation")), str(entry["relativeSource"]))
            installed_at = timestamp_of(install.get("installedAt"))
            yield Plugin(plugin_id, root, disk.json(root / MANIFEST), entry, source, installed_at=installed_at)


def _is_switched_on(config: ClaudeConfig, plugin_id: str, default: bool) -> bool:
    """Whether the settings turn a plugin on. An untrusted project can only turn one off."""
    switches = (config.merged("enabledPlugins"), config.merged("enabledPlugins", trusted=True))
    return all(switch.get(plugin_id, default) for switch in switches)


def _plugins_among_skills(config: ClaudeConfig) -> Iterator[Plugin]:
    if is_plugin_only(config, "skills"):
        return
    folders = []
    if "user" in config.launch.sources:
        folders.append(config.user_dir)
    if "project" in config.launch.sources and config.is_trusted_directly:
        folders.append(config.folder / ".claude")
    for parent in dict.fromkeys(folders):
        for folder in config.disk.children(parent / "skills"):
            # A plain skill seldom becomes a plugin, and watching for that would double its cost at each prompt.
            if config.disk.is_file(folder / SKILL_FILE) and not os.path.isdir(folder / MANIFEST.parent):  # noqa: PTH112
                continue
            if config.disk.is_dir(folder / MANIFEST.parent) and (manifest := config.disk.json(folder / MANIFEST)):
                plugin_id = f"{manifest.get('name') or folder.name}@skills-dir"
                yield Plugin(plugin_id, folder, manifest, {}, {"source": "skills-dir"}, parent != config.user_dir)


def _plugins_from_flags(config: ClaudeConfig) -> Iterator[Plugin]:
    disk = config.disk
    for given in filter(disk.is_dir, config.launch.plugin_dirs):
        inner = [child for child in disk.children(given) if disk.is_file(child / MANIFEST)]
        is_one_plugin = disk.is_file(given / MANIFEST) or not inner
        for folder in [given] if is_one_plugin else inner:
            manifest = disk.json(folder / MANIFEST)
            plugin = Plugin(f"{manifest.get('name') or folder.resolve().name}@inline", folder, manifest, {}, {})
            if _is_switched_on(config, plugin.id, default=True):
                yield plugin


def _install_for(config: ClaudeConfig, installs: object) -> dict[str, Any] | None:
    """Choose among a plugin's installs: this project's first, then the user's, then any other."""
    candidates = [table(item) for item in (installs if isinstance(installs, list) else [installs])]
    here = (str(config.folder), str(config.root))
    usable = [install for install in candidates if isinstance(install.get("installPath"), str)]
    return min(usable, key=lambda i: (i.get("projectPath") not in here, "projectPath" in i), default=None)


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def own_switches(folder: Path) -> str:
    """Spotter's plugin options. A worker gets them through the manifest; a shell command reads the settings."""
    if passed := os.environ.get("SPOTTER_PLUGIN_OPTIONS"):
        return passed
    options: dict[str, Any] = {}
    for plugin_id, chosen in ClaudeConfig(folder, Disk()).merged("pluginConfigs", trusted=True).items():
        if plugin_id.partition("@")[0] == OWN_PLUGIN:
            options |= table(table(chosen).get("options"))
    return " ".join(f"{name}={str(value).lower()}" for name, value in options.items())
