"""Finds the tools that Claude Code offers in a folder, and those that an author's folder would add if installed."""

from collections.abc import Callable, Iterable
from pathlib import Path

from spotter.catalog import frontmatter
from spotter.catalog.disk import Disk
from spotter.catalog.skill_files import CODEX_MANIFEST, NAME_CHARS, NAME_TOO_LONG, SKILL_FILE, codex_marketplace_plugins
from spotter.catalog.sources import Discovery, EnabledPlugin
from spotter.hosts.claude.config import MANAGED_DIR, ClaudeConfig, state_file
from spotter.hosts.claude.costs import description_flaws, listing_flaws
from spotter.hosts.claude.definitions import Reader, Skill
from spotter.hosts.claude.plugins import MANIFEST, Plugin, enabled_plugins
from spotter.hosts.claude.policy import is_plugin_only
from spotter.hosts.claude.servers import find_servers
from spotter.hosts.claude.tool_ids import CONNECTOR_PREFIX, OWN_PLUGIN, OWN_TOOL_PREFIX, names_of, rule_covers
from spotter.model import Tool
from spotter.support.json_values import strings, table, tables
from spotter.transcripts.claude_calls import as_id_part, id_prefix

MARKETPLACE = MANIFEST.with_name("marketplace.json")
_FOLDERS = ("skills", "commands", "agents")


def discover(folder: Path, disk: Disk) -> Discovery:
    config = ClaudeConfig(folder, disk)
    plugins = [plugin for plugin in enabled_plugins(config) if plugin.name != OWN_PLUGIN]
    all_skills = _skills(config, plugins)
    overrides = config.merged("skillOverrides")
    skills = [skill for skill in all_skills if _is_for_model(skill, overrides)]
    servers, idle_servers = find_servers(config, plugins)
    return Discovery(
        is_trusted=config.is_trusted,
        definitions=[skill.tool for skill in skills if not skill.needs_matching_file] + _agents(config, plugins),
        conditional=[skill.tool for skill in skills if skill.needs_matching_file],
        commands=frozenset(name for skill in all_skills for name in names_of(skill.tool)),
        servers=servers,
        idle_servers=idle_servers,
        plugins=[EnabledPlugin(p.name, p.id, p.root, p.works_without_calls, p.installed_at) for p in plugins],
        busy_file=state_file(),
        flaws=[*description_flaws(skills, overrides), *listing_flaws(skills)],
        hides=_hidden_tool_filter(config),
        lasting_prefixes=(CONNECTOR_PREFIX, *(f"mcp__plugin_{as_id_part(p.name)}_" for p in plugins)),
    )


def _skills(config: ClaudeConfig, plugins: list[Plugin]) -> list[Skill]:
    """All skills. Where ids clash, skills beat commands, then the administrator's beat the user's and the project's."""
    reader = Reader(config.disk)
    own: list[Skill] = []
    for name, read in (("skills", reader.skills), ("commands", reader.commands)):
        folders = [MANAGED_DIR / ".claude" / name]
        if not is_plugin_only(config, "skills"):
            folders += _user_dirs(config, name) + config.definition_dirs(name)
        own += [skill for folder in folders for skill in read(folder)]
    winners: dict[str, Skill] = {}
    for skill in own + [skill for plugin in plugins for skill in plugin.skills(config.disk)]:
        winners.setdefault(skill.tool.id, skill)
    return list(winners.values())


def _is_for_model(skill: Skill, overrides: dict[str, object]) -> bool:
    is_overridden = not skill.is_in_plugin and overrides.get(skill.tool.id) in ("off", "user-invocable-only")
    return skill.is_for_model and not is_overridden


def _agents(config: ClaudeConfig, plugins: list[Plugin]) -> list[Tool]:
    """All agents. Where ids clash the last one read wins, so the nearest project folder's agent beats the user's."""
    reader = Reader(config.disk)
    agents = [agent for plugin in plugins for agent in plugin.agents(config.disk)]
    folders = []
    if not is_plugin_only(config, "agents"):
        folders = _user_dirs(config, "agents") + config.definition_dirs("agents")[::-1]
    for folder in (*folders, MANAGED_DIR / ".claude" / "agents"):
        agents += reader.agents(folder)
    return list({agent.id: agent for agent in agents}.values())


def _user_dirs(config: ClaudeConfig, name: str) -> list[Path]:
    return [config.user_dir / name] if "user" in config.launch.sources else []


def _hidden_tool_filter(config: ClaudeConfig) -> Callable[[Tool], bool]:
    denied = [rule for permissions in config.values("permissions") for rule in strings(table(permissions).get("deny"))]
    turned_off = strings(config.project_state.get("disabledMcpServers"))
    prefixes = (OWN_TOOL_PREFIX, *map(id_prefix, turned_off))
    mcp_rules = [rule for rule in denied if "(" not in rule]

    def hides(tool: Tool) -> bool:
        if tool.kind == "mcp":
            return tool.id.startswith(prefixes) or any(rule_covers(rule, tool.id) for rule in mcp_rules)
        # The host still lists a denied skill, but refuses to run it.
        callers = ("Skill",) if tool.kind == "skill" else ("Agent", "Task")
        spellings = ("", "(*)", f"({tool.id})", f"({tool.id} *)", f"({tool.id}:*)")
        return any(caller + spelling in denied for caller in callers for spelling in spellings)

    return hides


def read_repository(path: Path, disk: Disk) -> Discovery:
    plugins = _plugins(path, disk)
    skills = [skill for plugin in plugins for skill in plugin.skills(disk)]
    agents = [agent for plugin in plugins for agent in plugin.agents(disk)]
    # A manifest that lists its skills may leave others out on purpose.
    skills_dirs = [plugin.root / "skills" for plugin in plugins if not _lists_its_skills(plugin)]
    if all(plugin.root.resolve() != path for plugin in plugins):
        loose_skills, loose_agents = _definitions_outside_plugins(path, disk)
        skills += loose_skills
        agents += loose_agents
        skills_dirs += _folders_named("skills", path, disk)
    _report_misplaced(skills_dirs, skills, disk)
    for skill in skills:
        if Path(skill.tool.source).name == SKILL_FILE and len(skill.tool.name) > NAME_CHARS:
            disk.report(Path(skill.tool.source), NAME_TOO_LONG)
    # Two plugins may share one file.
    for_model = list({skill.tool.source: skill for skill in reversed(skills) if skill.is_for_model}.values())[::-1]
    return Discovery(
        definitions=[skill.tool for skill in for_model] + list({agent.source: agent for agent in agents}.values()),
        commands=frozenset(skill.tool.id for skill in skills),
        flaws=list(description_flaws(for_model, {})),
        files_read=frozenset(Path(skill.tool.source).resolve() for skill in skills),
    )


def _lists_its_skills(plugin: Plugin) -> bool:
    return any(folder != plugin.root / "skills" for folder in plugin.declared_paths("skills"))


def _plugins(path: Path, disk: Disk) -> list[Plugin]:
    """The plugins that this folder's marketplace lists from its own subfolders, or else the folder's own plugin."""
    marketplace = disk.json(path / MARKETPLACE)
    found = []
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
    listed = {plugin.root.resolve() for plugin in found}
    for name, root in codex_marketplace_plugins(path, disk):
        if root.resolve() not in listed:
            found.append(Plugin(name, root, disk.json(root / CODEX_MANIFEST) or disk.json(root / MANIFEST), {}, {}))
    if not found and disk.is_file(path / MANIFEST):
        found.append(Plugin(path.name, path, disk.json(path / MANIFEST), {}, {}))
    for plugin in found:
        for declared_path in (one for key in _FOLDERS for one in plugin.declared_paths(key)):
            if not declared_path.exists():
                disk.report(declared_path, f"is not there, though the plugin {plugin.name} names it. Correct the path.")
    return found


def _definitions_outside_plugins(path: Path, disk: Disk) -> tuple[list[Skill], list[Tool]]:
    reader = Reader(disk)
    skills = list(reader.single_skill(path))
    if skills and not disk.is_dir(path / "skills"):  # The folder is one skill, and its other files belong to it.
        return skills, []
    # A collection keeps its skills at the top, or sorts them into folders by subject.
    subjects = [child for child in disk.children(path / "skills") if not disk.is_file(child / SKILL_FILE)]
    for skills_dir in (*_folders_named("skills", path, disk), path, *subjects):
        skills += reader.skills(skills_dir)
    skills += [command for folder in _folders_named("commands", path, disk) for command in reader.commands(folder)]
    agents = [agent for folder in _folders_named("agents", path, disk) for agent in reader.agents(folder)]
    first_of_each_id = {skill.tool.id: skill for skill in reversed(skills)}  # The rest are other hosts' copies.
    return list(first_of_each_id.values())[::-1], agents


def _folders_named(name: str, path: Path, disk: Disk) -> list[Path]:
    """Where to look for skills, commands or agents. `path` may be a repository, such a folder, or a file in one."""
    if disk.is_file(path):
        return [path] if name in path.parent.parts[-2:] else []
    is_a_repository = any(disk.is_dir(path / inner) for inner in (*_FOLDERS, ".claude", ".git"))
    if path.name == name and not is_a_repository:
        return [path]
    return [path / name, path / ".claude" / name, path / ".agents" / name]


def _report_misplaced(skills_dirs: Iterable[Path], skills: list[Skill], disk: Disk) -> None:
    """Report files that look like skills but that the host ignores because of their place or name."""
    read = {Path(skill.tool.source).resolve() for skill in skills}
    for skills_dir in skills_dirs:
        for file in disk.markdown_files(skills_dir, lambda path: path.name != "node_modules"):
            own_folder = skills_dir / file.relative_to(skills_dir).parts[0]
            if file.resolve() in read or disk.is_file(own_folder / SKILL_FILE):
                continue
            has_description = file.parent == skills_dir and frontmatter.parse(disk.text(file) or "").text("description")
            if has_description or file.name.lower() == SKILL_FILE.lower():
                disk.report(
                    file, f"is not loaded: a skill is {skills_dir.name}/NAME/{SKILL_FILE}, spelt so. Move it there."
                )
