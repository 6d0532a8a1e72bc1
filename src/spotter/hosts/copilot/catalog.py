"""Copilot's catalog: turns its inventory into the tools that its model sees, by the names that the model sees."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import platformdirs

from spotter.catalog import frontmatter
from spotter.catalog.disk import Disk
from spotter.catalog.sources import DESCRIPTION_CHARS, Connection, Discovery, IdleServer, Server
from spotter.hosts.base import HostCatalog
from spotter.hosts.copilot import inventory
from spotter.hosts.copilot.inventory import Entry
from spotter.hosts.copilot.launch import copilot_home, current_flags, is_trusted
from spotter.hosts.process import is_in_worker
from spotter.model import Tool, project_root
from spotter.settings import empty_folder, spotter_home
from spotter.support.json_values import strings, table, text_field
from spotter.support.text import valid_unicode

OWN_PLUGIN = "spotter"
ID_CHARS = 64

_INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md")
_CALLED_THROUGH = {"skill": "skill", "agent": "task"}
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}|\$(\w+)")


class CopilotCatalog(HostCatalog):
    own_tool_prefix = f"{OWN_PLUGIN}-"
    built_in_abilities = f"{HostCatalog.built_in_abilities}; fetching a web page"

    def discover(self, folder: Path, disk: Disk) -> Discovery:
        listed = inventory.known.get(folder)
        was_outdated = listed is None or listed.is_outdated
        disk.also_check(lambda: inventory.known.get(folder) is not listed)
        found = Discovery(is_trusted=is_trusted(folder, disk))

        async def ask_copilot() -> None:
            await inventory.current_inventory(folder)

        found.ask_host = ask_copilot if was_outdated else None
        if listed is None:
            return found
        disk.also_check(lambda: listed.is_outdated != was_outdated)
        if listed.failure:
            disk.report(copilot_home(), listed.failure)
        is_left_out = _left_out_by_flags(listed.agents)
        definitions = [*_skills(listed.skills, disk), *_agents(listed.agents, disk)]
        found.definitions = [tool for tool in definitions if not is_left_out(tool)]
        found.hides = lambda tool: is_left_out(tool) or _is_filtered_out(tool, listed.servers)
        found.commands = frozenset(text_field(skill, "commandName") for skill in listed.skills)
        _add_servers(found, listed.servers, folder, disk)
        return found

    def how_to_call(self, tool: Tool) -> str:
        if tool.kind == "skill":
            return f'the skill tool with skill "{tool.id}"'
        if tool.kind == "agent":
            return f'the task tool with agent_type "{tool.id}"'
        return f"the MCP tool {tool.id}"

    def mcp_tool_id(self, server: Server, tool_name: str) -> str:
        return (server.id_prefix + _as_id_part(tool_name))[:ID_CHARS]

    def instructions(self, folder: Path, disk: Disk) -> list[str]:
        files = [parent / name for parent in (folder, project_root(folder)) for name in _INSTRUCTION_FILES]
        files.append(copilot_home() / "copilot-instructions.md")
        return [disk.text(file) or "" for file in dict.fromkeys(files)]


def _skills(entries: list[Entry], disk: Disk) -> Iterator[Tool]:
    for entry in entries:
        if entry.get("enabled") and _is_offered(entry, disk):
            name = text_field(entry, "name")
            plugin = text_field(entry, "commandName").partition(":")[0] if entry.get("source") == "plugin" else ""
            yield Tool(name, "skill", name, _description(entry), source=text_field(entry, "path"), plugin=plugin)


def _agents(entries: list[Entry], disk: Disk) -> Iterator[Tool]:
    for entry in entries:
        name = text_field(entry, "name")
        if _is_offered(entry, disk) and not name.startswith(f"{OWN_PLUGIN}:"):
            yield Tool(name, "agent", name.rpartition(":")[2], _description(entry), source=text_field(entry, "path"))


def _is_offered(entry: Entry, disk: Disk) -> bool:
    """Whether a skill or agent is the user's, and open to the model. Copilot's list does not show the latter."""
    text = disk.text(Path(text_field(entry, "path")))
    if text is None or entry.get("source") == "builtin":
        return False
    document = frontmatter.parse(text, closes_mid_line=False)
    return not document.flag("disable-model-invocation") and document.text("infer").lower() != "false"


def _description(entry: Entry) -> str:
    return valid_unicode(text_field(entry, "description")[:DESCRIPTION_CHARS])


def _add_servers(found: Discovery, entries: dict[str, Entry], folder: Path, disk: Disk) -> None:
    turned_off = current_flags().disable_mcp_server
    # An organisation's policy may forbid a server, and only a Copilot that is logged in knows of that.
    allowed = _servers_started_before(disk) if is_in_worker() else set(entries)
    start_in = folder if found.is_trusted else empty_folder(spotter_home())
    for name, entry in entries.items():
        if name == OWN_PLUGIN or entry.get("source") == "builtin":
            continue
        source = text_field(entry, "sourcePath") or str(copilot_home() / "mcp-config.json")
        if not entry.get("enabled", True) or name in turned_off:
            found.idle_servers.append(IdleServer(name, source, "disabled", "it is turned off in Copilot"))
            continue
        server = Server(
            name=name,
            source=source,
            id_prefix=f"{_as_id_part(name)}-",
            connection=_connection(entry, start_in),
            per_project=entry.get("source") not in ("user", "plugin"),
            always_loaded=True,
            why_never_probed="" if name in allowed else "Copilot has not started it yet",
            plugin=text_field(entry, "sourcePlugin"),
        )
        found.servers.append(server)


def _is_filtered_out(tool: Tool, servers: dict[str, Entry]) -> bool:
    shown = strings(servers.get(tool.server or "", {}).get("tools", "*"))
    return "*" not in shown and tool.name not in shown


def _left_out_by_flags(agents: list[Entry]) -> Callable[[Tool], bool]:
    flags = current_flags()
    excluded = set(",".join(flags.excluded_tools).split(","))
    available = set(",".join(flags.available_tools or ()).split(","))
    denied = set(",".join(flags.deny_tool).split(","))
    by_name = {text_field(agent, key): agent for key in ("name", "id") for agent in agents}
    agents_tools = set(strings(by_name.get(flags.agent, {}).get("tools", "*")))

    def is_left_out(tool: Tool) -> bool:
        names = {tool.id, tool.server} if tool.kind == "mcp" else {_CALLED_THROUGH[tool.kind]}
        if names & excluded or (flags.available_tools and not names & available):
            return True
        if tool.kind == "mcp" and denied & {tool.server, f"{tool.server}({_as_id_part(tool.name)})"}:
            return True
        return not _is_open_to_agent(tool, agents_tools)

    return is_left_out


def _is_open_to_agent(tool: Tool, listed: set[str]) -> bool:
    """Whether an agent whose front matter lists these `tools` can use this one."""
    if tool.kind == "skill" or "*" in listed:
        return True
    if tool.kind == "agent":
        return bool(listed & {"task", "agent", "custom-agent"})
    return bool(listed & {tool.id, f"{tool.server}/{tool.name}", f"{tool.server}/*"})


def _servers_started_before(disk: Disk) -> set[str]:
    """The names of the servers whose tools Copilot has cached."""
    cache = os.environ.get("COPILOT_CACHE_HOME") or platformdirs.user_cache_dir("copilot", False, opinion=False)
    files = disk.children(Path(cache, "mcp-tools"))
    return {text_field(Disk().json(file), "serverName") for file in files}


def _connection(entry: Entry, folder: Path) -> Connection:
    inherited = {name: value for name, value in os.environ.items() if not name.endswith(("PLUGIN_ROOT", "PLUGIN_DATA"))}
    inherited["PWD"] = str(folder)
    declared = {name: str(value) for name, value in table(entry.get("env")).items()}
    variables = inherited | {name: value for name, value in declared.items() if name.endswith("PLUGIN_ROOT")}

    def expand(text: object) -> str:
        return _VARIABLE.sub(
            lambda use: variables.get(use[1] or use[3], use[0] if use[2] is None else use[2]), str(text)
        )

    if "command" in entry:
        return Connection(
            "stdio",
            command=tuple(map(expand, (entry["command"], *strings(entry.get("args"))))),
            env={name: expand(value) for name, value in declared.items()},
            cwd=folder / expand(entry.get("cwd") or "."),
            inherited_env=inherited,
        )
    return Connection(
        "sse" if entry.get("type") == "sse" else "http",
        url=expand(entry.get("url")),
        headers={name: expand(value) for name, value in table(entry.get("headers")).items()},
    )


def _as_id_part(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "-", name)
