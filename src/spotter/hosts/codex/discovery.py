"""Everything that Codex offers the model in a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from spotter.catalog import frontmatter
from spotter.catalog.disk import Disk, strings, table, tables
from spotter.catalog.sources import Discovery
from spotter.hosts.codex.config import SYSTEM_DIR, Config, plugin_around, read_toml
from spotter.hosts.codex.server_list import OWN_SERVER
from spotter.hosts.codex.servers import find_servers
from spotter.model import Tool
from spotter.support.text import valid_unicode

DEPTH = 6
DESCRIPTION_CHARS = 8000


def discover(folder: Path, disk: Disk) -> Discovery:
    config = Config(folder, disk)
    found = find_servers(config)
    found.definitions = _skills(config) + _agents(config)
    found.plugins = [plugin for plugin in config.enabled_plugins() if plugin.name != OWN_SERVER]
    return found


def read_repository(path: Path, disk: Disk) -> Discovery:
    """The skills in an author's own folder."""
    roots = [path / "skills", path / ".agents" / "skills", path / ".codex" / "skills"]
    if disk.is_file(path / "SKILL.md") or not any(map(disk.is_dir, roots)):
        roots = [path]
    entered: set[str] = set()
    files = [file for root in roots for file in _skill_files(disk, root, entered)]
    skills = [skill for file in files if (skill := _skill(disk, file, plugin_around(file)))]
    return Discovery(definitions=skills, commands=frozenset(file.parent.name for file in files))


def _skills(config: Config) -> list[Tool]:
    """Codex lists two skills of one name side by side. Advice can name only one, so the nearer wins."""
    roots = [("", place / name / "skills") for place in config.places for name in (".agents", ".codex")]
    roots += [("", Path.home() / ".agents" / "skills"), ("", config.home / "skills"), ("", SYSTEM_DIR / "skills")]
    for name, plugin in config.plugins().items():
        folders = (
            *(strings(config.manifest(plugin).get("skills")) or ["skills"]),
            ".codex-plugin/migrated-command-skills",
        )
        roots += [(name, plugin / folder) for folder in folders if name != OWN_SERVER]
    rules = [rule for layer in config.layers for rule in tables(table(layer.values.get("skills")).get("config"))]
    entered: set[str] = set()
    winners: dict[str, Tool] = {}
    for plugin_name, root in roots:
        for file in _skill_files(config.disk, root, entered):
            skill = _skill(config.disk, file, plugin_name or plugin_around(file))
            if skill and _is_enabled(skill, rules):
                winners.setdefault(skill.id, skill)
    return list(winners.values())


def _skill_files(disk: Disk, folder: Path, entered: set[str], depth: int = 0) -> Iterator[Path]:
    """Codex follows linked folders but not a linked SKILL.md. Its own skills are in a hidden folder."""
    if depth > DEPTH or not disk.is_dir(folder) or (real := os.path.realpath(folder)) in entered:
        return
    entered.add(real)
    for child in disk.children(folder):
        if child.name == "SKILL.md" and not child.is_symlink():
            yield Path(real, child.name)
        elif not child.name.startswith("."):
            yield from _skill_files(disk, child, entered, depth + 1)


def _skill(disk: Disk, file: Path, plugin_name: str) -> Tool | None:
    document = frontmatter.parse(disk.text(file, keep_bom=True) or "", closes_mid_line=False)
    description = " ".join(document.text("description").split())[:DESCRIPTION_CHARS]
    if not description:
        remedy = "is not loaded: Codex needs front matter with a description, and no byte-order mark."
        disk.report(file, document.problem or remedy)
        return None
    settings = frontmatter.load_yaml(disk.text(file.parent / "agents" / "openai.yaml") or "")[0]
    if str(table(settings.get("policy")).get("allow_implicit_invocation")).lower() == "false":
        return None
    name = valid_unicode(" ".join(document.text("name").split()) or file.parent.name)
    skill_id = f"{plugin_name}:{name}" if plugin_name else name
    return Tool(skill_id, "skill", name, description, source=str(file))


def _is_enabled(skill: Tool, rules: list[dict[str, object]]) -> bool:
    def names_it(rule: dict[str, object]) -> bool:
        path = rule.get("path")
        return rule.get("name") == skill.id or (isinstance(path, str) and os.path.realpath(path) == skill.source)

    return next((rule.get("enabled") is not False for rule in reversed(rules) if names_it(rule)), True)


def _agents(config: Config) -> list[Tool]:
    entries: list[tuple[Path, dict[str, object]]] = []
    read: set[Path] = set()
    for layer in config.layers:
        for file in config.disk.children(layer.file.parent / "agents"):
            if file.suffix == ".toml" and file not in read:  # Several layers share Codex's home.
                read.add(file)
                entries.append((file, read_toml(config.disk, file)))
        for name, entry in table(layer.values.get("agents")).items():
            entries.append((layer.file, {"name": name, **table(entry)}))
    agents: dict[str, Tool] = {}
    for file, entry in entries:
        agent, description = entry.get("name"), entry.get("description")
        if isinstance(agent, str) and isinstance(description, str):
            agents[agent] = Tool(agent, "agent", agent, description[:DESCRIPTION_CHARS], source=str(file))
    return list(agents.values())
