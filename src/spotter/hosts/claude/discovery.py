"""Everything that Claude Code offers the model in a folder, from its files alone."""

from collections.abc import Callable
from pathlib import Path

from spotter.catalog.disk import Disk, strings, table
from spotter.catalog.sources import Discovery, EnabledPlugin
from spotter.hosts.claude import calling, names
from spotter.hosts.claude.config import Config, state_file
from spotter.hosts.claude.definitions import Reader, Skill
from spotter.hosts.claude.flaws import description_flaws, listing_flaws
from spotter.hosts.claude.managed import MANAGED_DIR
from spotter.hosts.claude.plugins import Plugin, enabled_plugins
from spotter.hosts.claude.policy import is_plugin_only
from spotter.hosts.claude.servers import find_servers
from spotter.model import Tool


def discover(folder: Path, disk: Disk) -> Discovery:
    config = Config(folder, disk)
    plugins = [plugin for plugin in enabled_plugins(config) if plugin.name != names.OWN_PLUGIN]
    typeable = _skills(config, plugins)
    overrides = config.merged("skillOverrides")
    skills = [skill for skill in typeable if _is_for_model(skill, overrides)]
    servers, idle_servers = find_servers(config, plugins)
    return Discovery(
        definitions=[skill.tool for skill in skills if not skill.needs_matching_file] + _agents(config, plugins),
        conditional=[skill.tool for skill in skills if skill.needs_matching_file],
        commands=frozenset(name for skill in typeable for name in calling.names_of(skill.tool)),
        servers=servers,
        idle_servers=idle_servers,
        plugins=[EnabledPlugin(plugin.name, plugin.id, plugin.root) for plugin in plugins],
        busy_file=state_file(),
        flaws=[*description_flaws(skills, overrides), *listing_flaws(skills)],
        hides=_hider(config),
        lasting_prefixes=(names.CONNECTOR_PREFIX, *(f"mcp__plugin_{names.spell(p.name)}_" for p in plugins)),
    )


def _skills(config: Config, plugins: list[Plugin]) -> list[Skill]:
    """The first of a name wins: skills over commands, then the administrator's, the user's, the project's."""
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


def _agents(config: Config, plugins: list[Plugin]) -> list[Tool]:
    """The last of a name wins: here the nearest project's beats the user's."""
    reader = Reader(config.disk)
    agents = [agent for plugin in plugins for agent in plugin.agents(config.disk)]
    folders = []
    if not is_plugin_only(config, "agents"):
        folders = _user_dirs(config, "agents") + config.definition_dirs("agents")[::-1]
    for folder in (*folders, MANAGED_DIR / ".claude" / "agents"):
        agents += reader.agents(folder)
    return list({agent.id: agent for agent in agents}.values())


def _user_dirs(config: Config, name: str) -> list[Path]:
    return [config.user_dir / name] if "user" in config.launch.sources else []


def _hider(config: Config) -> Callable[[Tool], bool]:
    denied = [rule for permissions in config.values("permissions") for rule in strings(table(permissions).get("deny"))]
    turned_off = strings(config.project_state.get("disabledMcpServers"))
    prefixes = (names.OWN_TOOL_PREFIX, *map(names.id_prefix, turned_off))
    mcp_rules = [rule for rule in denied if "(" not in rule]

    def hides(tool: Tool) -> bool:
        if tool.kind == "mcp":
            return tool.id.startswith(prefixes) or any(names.rule_covers(rule, tool.id) for rule in mcp_rules)
        # The host still lists a denied skill, but refuses to run it.
        callers = ("Skill",) if tool.kind == "skill" else ("Agent", "Task")
        spellings = ("", "(*)", f"({tool.id})", f"({tool.id} *)", f"({tool.id}:*)")
        return any(caller + spelling in denied for caller in callers for spelling in spellings)

    return hides
