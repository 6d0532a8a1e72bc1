"""The skills, commands and agents in an author's own folder, as Claude Code would read them once installed."""

from collections.abc import Iterable
from pathlib import Path

from spotter.catalog import frontmatter
from spotter.catalog.disk import Disk, table, tables
from spotter.catalog.sources import Discovery
from spotter.hosts.claude.definitions import SKILL_FILE, Reader, Skill
from spotter.hosts.claude.flaws import description_flaws
from spotter.hosts.claude.plugins import MANIFEST, Plugin
from spotter.model import Tool

MARKETPLACE = MANIFEST.with_name("marketplace.json")
_FOLDERS = ("skills", "commands", "agents")


def read_repository(path: Path, disk: Disk) -> Discovery:
    if plugins := _plugins(path, disk):
        skills = [skill for plugin in plugins for skill in plugin.skills(disk)]
        agents = [agent for plugin in plugins for agent in plugin.agents(disk)]
        shelves = [plugin.root / "skills" for plugin in plugins]
    else:
        skills, agents = _loose(path, disk)
        shelves = _folders_named("skills", path, disk)
    _report_misplaced(shelves, skills, disk)
    # Two plugins may share one file.
    for_model = list({skill.tool.source: skill for skill in reversed(skills) if skill.is_for_model}.values())[::-1]
    return Discovery(
        definitions=[skill.tool for skill in for_model] + list({agent.source: agent for agent in agents}.values()),
        commands=frozenset(skill.tool.id for skill in skills),
        flaws=list(description_flaws(for_model, {})),
    )


def _plugins(path: Path, disk: Disk) -> list[Plugin]:
    """Those that a marketplace here lists from its own folders, or else the one that is here."""
    marketplace, found = disk.json(path / MARKETPLACE), []
    for entry in tables(marketplace.get("plugins")):
        if not isinstance(source := entry.get("source"), str):
            continue
        root = path / source
        if not source.startswith("."):
            root = path / str(table(marketplace.get("metadata")).get("pluginRoot", "")) / source
        if not disk.is_dir(root):
            disk.report(path / MARKETPLACE, f"lists a plugin in {source}, which is not there. Correct its source.")
        declared = entry | {"relativeSource": source}
        found.append(Plugin(str(entry.get("name")), root, disk.json(root / MANIFEST), declared, {}))
    if not found and disk.is_file(path / MANIFEST):
        found.append(Plugin(path.name, path, disk.json(path / MANIFEST), {}, {}))
    for plugin in found:
        for declared_path in (one for key in _FOLDERS for one in plugin.declared_paths(key)):
            if not declared_path.exists():
                disk.report(declared_path, f"is not there, though the plugin {plugin.name} names it. Correct the path.")
    return found


def _loose(path: Path, disk: Disk) -> tuple[list[Skill], list[Tool]]:
    reader = Reader(disk)
    skills = list(reader.single_skill(path))
    if skills and not disk.is_dir(path / "skills"):  # Whatever else is here belongs to that skill.
        return skills, []
    # A collection keeps its skills at the top, or sorts them into folders by subject.
    subjects = [child for child in disk.children(path / "skills") if not disk.is_file(child / SKILL_FILE)]
    for shelf in (*_folders_named("skills", path, disk), path, *subjects):
        skills += reader.skills(shelf)
    skills += [command for folder in _folders_named("commands", path, disk) for command in reader.commands(folder)]
    agents = [agent for folder in _folders_named("agents", path, disk) for agent in reader.agents(folder)]
    first_of_each_id = {skill.tool.id: skill for skill in reversed(skills)}  # Others are copies for another host.
    return list(first_of_each_id.values())[::-1], agents


def _folders_named(name: str, path: Path, disk: Disk) -> list[Path]:
    """The path may be such a folder itself, or one file of it."""
    if disk.is_file(path):
        return [path] if name in path.parent.parts[-2:] else []
    is_a_repository = any(disk.is_dir(path / inner) for inner in (*_FOLDERS, ".claude", ".git"))
    if path.name == name and not is_a_repository:
        return [path]
    return [path / name, path / ".claude" / name, path / ".agents" / name]


def _report_misplaced(shelves: Iterable[Path], skills: list[Skill], disk: Disk) -> None:
    """Files that look like skills, in a place or by a name that the host passes over."""
    read = {Path(skill.tool.source).resolve() for skill in skills}
    for shelf in shelves:
        for file in disk.markdown_files(shelf, lambda path: path.name != "node_modules"):
            own_folder = shelf / file.relative_to(shelf).parts[0]
            if file.resolve() in read or disk.is_file(own_folder / SKILL_FILE):
                continue
            has_description = file.parent == shelf and frontmatter.parse(disk.text(file) or "").text("description")
            if has_description or file.name.lower() == SKILL_FILE.lower():
                disk.report(file, f"is not loaded: a skill is {shelf.name}/NAME/{SKILL_FILE}, spelt so. Move it there.")
