"""The skills, commands and agents in an author's own folder, as Claude Code would read them once installed."""

from pathlib import Path

from spotter.catalog.disk import Disk, tables
from spotter.catalog.sources import Discovery
from spotter.hosts.claude.definitions import SKILL_FILE, Reader, Skill
from spotter.hosts.claude.flaws import description_flaws
from spotter.hosts.claude.plugins import MANIFEST, Plugin
from spotter.model import Tool


def read_repository(path: Path, disk: Disk) -> Discovery:
    skills: list[Skill] = []
    agents: list[Tool] = []
    if plugins := _plugins(path, disk):
        skills = [skill for plugin in plugins for skill in plugin.skills(disk)]
        agents = [agent for plugin in plugins for agent in plugin.agents(disk)]
    elif disk.is_file(path / SKILL_FILE):
        skills = list(Reader(disk).single_skill(path))
    else:
        skills, agents = _loose(path, disk)
    for_model = [skill for skill in skills if skill.is_for_model]
    return Discovery(
        definitions=[skill.tool for skill in for_model] + agents,
        commands=frozenset(skill.tool.id for skill in skills),
        flaws=list(description_flaws(for_model, {})),
    )


def _plugins(path: Path, disk: Disk) -> list[Plugin]:
    """Those that a marketplace here lists from its own folders, or else the one that is here."""
    found = []
    for entry in tables(disk.json(path / MANIFEST.with_name("marketplace.json")).get("plugins")):
        if isinstance(source := entry.get("source"), str):
            root, declared = path / source, entry | {"relativeSource": source}
            found.append(Plugin(str(entry.get("name")), root, disk.json(root / MANIFEST), declared, {}))
    if not found and disk.is_file(path / MANIFEST):
        found.append(Plugin(path.name, path, disk.json(path / MANIFEST), {}, {}))
    return found


def _loose(path: Path, disk: Disk) -> tuple[list[Skill], list[Tool]]:
    reader = Reader(disk)

    def folders(name: str) -> list[Path]:
        if name in (path.name, path.parent.name):  # That folder itself, or one file of it.
            return [path]
        return [path / name, path / ".claude" / name, path / ".agents" / name]

    # A collection keeps its skills at the top, or sorts them into folders by subject.
    shelves = [path]
    for folder in folders("skills"):
        shelves += [folder, *(child for child in disk.children(folder) if not disk.is_file(child / SKILL_FILE))]
    skills = [skill for shelf in shelves for skill in reader.skills(shelf)]
    skills += [command for folder in folders("commands") for command in reader.commands(folder)]
    return skills, [agent for folder in folders("agents") for agent in reader.agents(folder)]
