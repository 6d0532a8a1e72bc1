"""The MCP servers that Claude Code would start in a folder, and those that it would not."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from spotter.catalog.disk import strings, table, tables
from spotter.catalog.sources import Connection, IdleServer, Server
from spotter.hosts.claude.config import MANAGED_DIR, Config
from spotter.hosts.claude.names import id_prefix, spell
from spotter.hosts.claude.plugins import Plugin

_VARIABLE = re.compile(r"\$\{([\w.]+)(?::-([^}]*))?\}")


class _Entry(BaseModel):
    type: Literal["stdio", "http", "streamable-http", "sse", "ws"] = "stdio"
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}
    always_load: object = Field(False, alias="alwaysLoad")
    headers_helper: object = Field(None, alias="headersHelper")


@dataclass(frozen=True)
class _Declared:
    name: str
    scope: Literal["user", "project", "local", "managed", "plugin"]
    source: Path
    entry: object
    plugin: Plugin | None = None


def find_servers(config: Config, plugins: Sequence[Plugin]) -> tuple[list[Server], list[IdleServer]]:
    active: dict[str, Server] = {}
    idle: list[IdleServer] = []
    for declared in _declarations(config, plugins):  # A later one wins its name.
        if (server := _server(declared, config)) is None:
            continue
        if declared.scope == "project" and (refusal := _unapproved(server, config)):
            idle.append(refusal)
        elif not declared.plugin or not any(
            _same_endpoint(server, other) for other in active.values() if not _why_off(other, config)
        ):
            active[server.name] = server
    off = [IdleServer(s.name, s.source, "disabled", why) for s in active.values() if (why := _why_off(s, config))]
    return [server for server in active.values() if not _why_off(server, config)], idle + off


def _declarations(config: Config, plugins: Sequence[Plugin]) -> Iterator[_Declared]:
    disk, managed = config.disk, MANAGED_DIR / "managed-mcp.json"
    if disk.is_file(managed):  # An administrator's list is the only one.
        for name, entry in table(disk.json(managed).get("mcpServers")).items():
            yield _Declared(name, "managed", managed, entry)
        return
    for name, entry in table(config.state.get("mcpServers")).items():
        yield _Declared(name, "user", config.state_path, entry)
    for place in reversed((config.folder, *config.folder.parents)):
        content = disk.json(path := place / ".mcp.json")
        if content and not isinstance(content.get("mcpServers"), dict):
            disk.report(path, 'has no "mcpServers" object, so the host ignores it. Put the servers inside one.')
        for name, entry in table(content.get("mcpServers")).items():
            yield _Declared(name, "project", path, entry)
    for name, entry in table(config.project_state.get("mcpServers")).items():
        yield _Declared(name, "local", config.state_path, entry)
    for plugin in plugins:
        for name, (source, entry) in plugin.server_entries(disk).items():
            yield _Declared(f"plugin:{plugin.name}:{name}", "plugin", source, entry, plugin)


def _server(declared: _Declared, config: Config) -> Server | None:
    try:
        entry = _Entry.model_validate(declared.entry)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        fault = f"{'.'.join(map(str, first['loc'])) or 'entry'}: {first['msg']}"
    else:
        fault = (
            ""
            if (entry.command if entry.type == "stdio" else entry.url)
            else 'it needs a "command", or a "url" and a "type"'
        )
    if fault:
        config.disk.report(declared.source, f"server {declared.name!r} is ignored until it is corrected ({fault}).")
        return None
    connection = _connection(entry, declared.plugin, config)
    return Server(
        name=declared.name,
        source=str(declared.source),
        id_prefix=id_prefix(declared.name),
        connection=connection,
        per_project=declared.scope in ("project", "local"),
        always_loaded=entry.always_load is True or config.environment.get("ENABLE_TOOL_SEARCH") in ("false", "0"),
        hold=_hold(entry, connection),
        messaging=bool(declared.plugin and declared.plugin.is_messaging),
    )


def _connection(entry: _Entry, plugin: Plugin | None, config: Config) -> Connection:
    provided = {"CLAUDE_PROJECT_DIR": str(config.folder)} | (plugin.variables(config) if plugin else {})
    variables = config.environment | (provided if plugin else {})

    def expand(text: str) -> str:
        return _VARIABLE.sub(lambda m: variables.get(m[1], m[0] if m[2] is None else m[2]), text)

    def expand_values(values: Mapping[str, str]) -> dict[str, str]:
        return {name: expand(value) for name, value in values.items()}

    if entry.type != "stdio":
        transport: Literal["sse", "http"] = "sse" if entry.type == "sse" else "http"
        return Connection(transport, url=expand(entry.url), headers=expand_values(entry.headers), cwd=config.folder)
    inherited = config.environment | {name: value for name, value in provided.items() if name.startswith("CLAUDE_")}
    command = tuple(map(expand, (entry.command, *entry.args)))
    return Connection("stdio", command, expand_values(entry.env), cwd=config.folder, inherited_env=inherited)


def _hold(entry: _Entry, connection: Connection) -> str:
    values = (*connection.command, connection.url, *connection.env.values(), *connection.headers.values())
    if entry.headers_helper or any("${user_config." in value for value in values):
        return "it needs a secret that only the host holds"
    return "Spotter does not speak its WebSocket transport" if entry.type == "ws" else ""


def _unapproved(server: Server, config: Config) -> IdleServer | None:
    def listed(key: str, trusted: bool) -> bool:
        return spell(server.name) in map(spell, config.joined(key, trusted) + strings(config.project_state.get(key)))

    if listed("disabledMcpjsonServers", trusted=False):
        return IdleServer(server.name, server.source, "disabled", "it is in disabledMcpjsonServers")
    approves_all = [
        config.project_state.get("enableAllProjectMcpServers"),
        *config.values("enableAllProjectMcpServers", True),
    ]
    if approves_all[-1] is True or listed("enabledMcpjsonServers", trusted=True):
        return None
    return IdleServer(server.name, server.source, "unapproved", "run `claude` here, trust the folder and approve it")


def _why_off(server: Server, config: Config) -> str:
    if server.name in strings(config.project_state.get("disabledMcpServers")):
        return "it is turned off in /mcp"
    denied, allowed = config.values("deniedMcpServers"), config.values("allowedMcpServers")
    if _policy_lists(denied, server) or (allowed and not _policy_lists(allowed, server)):
        return "deniedMcpServers or allowedMcpServers rules it out"
    return ""


def _policy_lists(layers: list[object], server: Server) -> bool:
    rules = [rule for layer in layers for rule in tables(layer)]
    return any(
        rule.get("serverName") == server.name
        or rule.get("serverCommand") == list(server.connection.command)
        or (server.connection.url and fnmatchcase(server.connection.url, str(rule.get("serverUrl"))))
        for rule in rules
    )


def _same_endpoint(one: Server, other: Server) -> bool:
    """The host drops a plugin's server when the same one is already configured."""
    a, b = one.connection, other.connection
    return (a.command, a.url, a.env) == (b.command, b.url, b.env)
