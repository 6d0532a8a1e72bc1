"""Everything that Codex offers the model in a folder: skills, agents, servers and instruction files."""

import os
from collections.abc import Iterator
from pathlib import Path

from spotter.catalog import frontmatter
from spotter.catalog.disk import Disk
from spotter.catalog.skill_files import (
    CODEX_MANIFEST,
    CODEX_MARKETPLACE,
    NAME_CHARS,
    NAME_TOO_LONG,
    codex_marketplace_plugins,
)
from spotter.catalog.sources import Discovery
from spotter.hosts.codex.config import SYSTEM_DIR, CodexConfig, plugin_around, read_toml
from spotter.hosts.codex.servers import OWN_SERVER, find_servers
from spotter.model import Tool, is_checkout
from spotter.support.json_values import strings, table, tables
from spotter.support.text import valid_unicode

SKILL_FOLDER_DEPTH = 6
DESCRIPTION_CHARS = 8000

DEFAULT_INSTRUCTION_BYTES = 32 * 1024
_INSTRUCTION_FILES = ("AGENTS.override.md", "AGENTS.md")


def discover(folder: Path, disk: Disk) -> Discovery:
    config = CodexConfig(folder, disk)
    found = find_servers(config)
    found.definitions = _skills(config) + _agents(config)
    found.plugins = [plugin for plugin in config.enabled_plugins() if plugin.name != OWN_SERVER]
    found.is_trusted = config.is_trusted
    return found


def read_repository(path: Path, disk: Disk) -> Discovery:
    roots = [path / "skills", path / ".agents" / "skills", path / ".codex" / "skills"]
    roots += [child for child in disk.children(path / "skills") if child.name.startswith(".")]  # Such as `.curated`.
    marketplace = CODEX_MARKETPLACE if disk.is_file(path / CODEX_MARKETPLACE) else ".claude-plugin/marketplace.json"
    for _, plugin in codex_marketplace_plugins(path, disk, marketplace):
        declared = strings(disk.json(plugin / CODEX_MANIFEST).get("skills"))
        roots += [plugin / folder for folder in declared or ["skills"]]
    if disk.is_file(path / "SKILL.md") or not any(map(disk.is_dir, roots)):
        roots = [path]
    entered: set[str] = set()
    files = [file for root in roots for file in _skill_files(disk, root, entered)]
    skills = [skill for file in files if (skill := _skill(disk, file, plugin_around(file)))]
    return Discovery(
        definitions=skills, commands=frozenset(file.parent.name for file in files), files_read=frozenset(files)
    )


def _skills(config: CodexConfig) -> list[Tool]:
    """All skills. Codex lists both of two skills with one name, but a hint can name only one, so the nearer wins."""
    roots = [("", parent / name / "skills") for parent in config.folders_up_to_root for name in (".agents", ".codex")]
    roots += [("", Path.home() / ".agents" / "skills"), ("", config.home / "skills"), ("", SYSTEM_DIR / "skills")]
    for name, plugin in config.plugins().items():
        folders = strings(config.manifest(plugin).get("skills")) or ["skills"]
        folders.append(".codex-plugin/migrated-command-skills")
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
    """The SKILL.md files under a folder.

    Codex follows linked folders but not a linked SKILL.md. Hidden folders are skipped: its built-in skills are in one.
    """
    if depth > SKILL_FOLDER_DEPTH or not disk.is_dir(folder) or (real := os.path.realpath(folder)) in entered:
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
    if len(name) > NAME_CHARS:
        disk.report(file, NAME_TOO_LONG)
        return None
    skill_id = f"{plugin_name}:{name}" if plugin_name else name
    return Tool(skill_id, "skill", name, description, source=str(file))


def _is_enabled(skill: Tool, rules: list[dict[str, object]]) -> bool:
    def names_it(rule: dict[str, object]) -> bool:
        path = rule.get("path")
        return rule.get("name") == skill.id or (isinstance(path, str) and os.path.realpath(path) == skill.source)

    return next((rule.get("enabled") is not False for rule in reversed(rules) if names_it(rule)), True)


def _agents(config: CodexConfig) -> list[Tool]:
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
        agent = entry.get("name")
        description = entry.get("description")
        if isinstance(agent, str) and isinstance(description, str):
            agents[agent] = Tool(agent, "agent", agent, description[:DESCRIPTION_CHARS], source=str(file))
    return list(agents.values())


def instructions(folder: Path, disk: Disk) -> list[str]:
    config = CodexConfig(folder, disk)
    return [*reversed(_project_texts(config)), _personal_text(config)]


def _personal_text(config: CodexConfig) -> str:
    for name in _INSTRUCTION_FILES:
        text = config.disk.text(config.home / name) or ""
        if text.strip():
            return text
    return ""


def _project_texts(config: CodexConfig) -> list[str]:
    """The text of one instruction file from each folder, from the root down, until Codex's size limit is reached."""
    if config.trust_level == "untrusted":
        return []
    names = [*_INSTRUCTION_FILES, *strings(config.settings.get("project_doc_fallback_filenames"))]
    allowance = config.settings.get("project_doc_max_bytes")
    bytes_left = allowance if isinstance(allowance, int) else DEFAULT_INSTRUCTION_BYTES
    texts = []
    for parent in _folders_from_root(config):
        files = [parent / name for name in names if config.disk.is_file(parent / name)]
        if files and bytes_left > 0:
            texts.append(config.disk.text(files[0], bytes_left) or "")
            bytes_left -= len(texts[-1].encode())
    return texts


def _folders_from_root(config: CodexConfig) -> list[Path]:
    markers = strings(config.settings.get("project_root_markers", [".git"]))
    folders: list[Path] = []
    for parent in (config.folder, *config.folder.parents):
        folders.insert(0, parent)
        if any(is_checkout(parent) if marker == ".git" else (parent / marker).exists() for marker in markers):
            return folders
    return [config.folder]
