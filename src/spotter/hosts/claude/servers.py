"""The MCP servers that Claude Code would start in a folder, and those that it would not."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic_core import ValidationError
from pydantic_core.core_schema import any_schema, dict_schema, list_schema, literal_schema, str_schema

from spotter.catalog.sources import START_SECONDS, Connection, IdleServer, Server
from spotter.hosts.claude.config import MANAGED_DIR, ClaudeConfig, expand, state_file
from spotter.hosts.claude.plugins import Plugin
from spotter.hosts.claude.policy import is_plugin_only, why_server_is_blocked
from spotter.settings import empty_folder, spotter_home
from spotter.support.json_values import strings, table
from spotter.support.validation import checked, validate
from spotter.transcripts.claude_calls import as_id_part, id_prefix

MANAGED_SERVERS = MANAGED_DIR / "managed-mcp.json"

_TEXT_BY_NAME = dict_schema(str_schema(), str_schema())


@dataclass(frozen=True)
class _Entry:
    """A server's entry, with the host's own names for its keys."""

    type: str = checked(literal_schema(["stdio", "http", "streamable-http", "sse", "ws"]), "stdio")
    command: str = checked(str_schema(), "")
    args: Sequence[str] = checked(list_schema(str_schema()), ())
    env: Mapping[str, str] = checked(_TEXT_BY_NAME, {})
    url: str = checked(str_schema(), "")
    headers: Mapping[str, str] = checked(_TEXT_BY_NAME, {})
    alwaysLoad: object = checked(any_schema(), False)
    headersHelper: object = checked(any_schema(), None)


@dataclass(frozen=True)
class _Declared:
    name: str
    scope: Literal["user", "project", "local", "managed", "plugin"]
    source: Path
    entry: object
    plugin: Plugin | None = None

    @property
    def is_for_this_project(self) -> bool:
        return self.scope in ("project", "local")

    @property
    def needs_approval(self) -> bool:
        return self.scope == "project" or bool(self.plugin and self.plugin.is_in_project)


def find_servers(config: ClaudeConfig, plugins: Sequence[Plugin]) -> tuple[list[Server], list[IdleServer]]:
    active: dict[str, Server] = {}
    idle: list[IdleServer] = []
    for declared in _declarations(config, plugins):  # A later declaration replaces one of the same name.
        if (server := _server(declared, config)) is None:
            continue
        if declared.needs_approval and (refusal := _unapproved(server, config)):
            idle.append(refusal)
        elif why := _why_off(server, declared, config):
            active.pop(server.name, None)
            idle.append(IdleServer(server.name, server.source, "disabled", why))
        elif not declared.plugin or not any(_same_endpoint(server, other) for other in active.values()):
            active[server.name] = server
    return list(active.values()), idle


def _declarations(config: ClaudeConfig, plugins: Sequence[Plugin]) -> Iterator[_Declared]:
    disk = config.disk
    if disk.is_file(MANAGED_SERVERS):  # An administrator's list replaces all others.
        for name, entry in table(disk.json(MANAGED_SERVERS).get("mcpServers")).items():
            yield _Declared(name, "managed", MANAGED_SERVERS, entry)
        return
    if config.launch.ignores_configured_servers:
        return
    yield from (declared for declared in _users_declarations(config) if declared.scope in config.launch.sources)
    for plugin in plugins:
        for name, (source, entry) in plugin.server_entries(disk).items():
            yield _Declared(f"plugin:{plugin.name}:{name}", "plugin", source, entry, plugin)


def _users_declarations(config: ClaudeConfig) -> Iterator[_Declared]:
    for name, entry in table(config.state.get("mcpServers")).items():
        yield _Declared(name, "user", state_file().path, entry)
    for place in reversed((config.folder, *config.folder.parents)):
        path = place / ".mcp.json"
        content = config.disk.json(path)
        if content and not isinstance(content.get("mcpServers"), dict):
            config.disk.report(path, 'has no "mcpServers" object, so the host ignores it. Put the servers inside one.')
        for name, entry in table(content.get("mcpServers")).items():
            yield _Declared(name, "project", path, entry)
    for name, entry in table(config.project_state.get("mcpServers")).items():
        yield _Declared(name, "local", state_file().path, entry)


def _server(declared: _Declared, config: ClaudeConfig) -> Server | None:
    try:
        entry = validate(_Entry, declared.entry)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        fault = f"{'.'.join(map(str, first['loc'])) or 'entry'}: {first['msg']}"
    else:
        endpoint = entry.command if entry.type == "stdio" else entry.url
        fault = "" if endpoint else 'it needs a "command", or a "url" and a "type"'
    if fault:
        config.disk.report(declared.source, f"server {declared.name!r} is ignored until it is corrected ({fault}).")
        return None
    connection = _connection(entry, declared, config)
    return Server(
        name=declared.name,
        source=str(declared.source),
        id_prefix=id_prefix(declared.name),
        connection=connection,
        per_project=declared.is_for_this_project,
        always_loaded=entry.alwaysLoad is True or config.environment.get("ENABLE_TOOL_SEARCH") in ("false", "0"),
        why_never_probed=_why_never_probed(entry, connection),
        messaging=bool(declared.plugin and declared.plugin.is_messaging),
        drops_untyped_tools=True,
        stops_at_empty_cursor=True,
    )


def _connection(entry: _Entry, declared: _Declared, config: ClaudeConfig) -> Connection:
    folder = config.folder
    if not config.is_trusted and not declared.is_for_this_project:
        folder = empty_folder(spotter_home())
    provided = {"CLAUDE_PROJECT_DIR": str(folder)}
    variables = config.environment
    if declared.plugin:
        provided |= declared.plugin.variables(config)
        variables = variables | provided

    def expand_values(values: Mapping[str, str]) -> dict[str, str]:
        return {name: expand(value, variables) for name, value in values.items()}

    limit = config.environment.get("MCP_TIMEOUT", "")
    seconds = int(limit) / 1000 if limit.isdecimal() and int(limit) else START_SECONDS
    if entry.type != "stdio":
        transport: Literal["sse", "http"] = "sse" if entry.type == "sse" else "http"
        url = expand(entry.url, variables)
        headers = expand_values(entry.headers)
        return Connection(transport, url=url, headers=headers, cwd=folder, start_seconds=seconds)
    inherited = config.environment | {name: value for name, value in provided.items() if name.startswith("CLAUDE_")}
    command = tuple(expand(word, variables) for word in (entry.command, *entry.args))
    env = expand_values(entry.env)
    return Connection("stdio", command, env, cwd=folder, inherited_env=inherited, start_seconds=seconds)


def _why_never_probed(entry: _Entry, connection: Connection) -> str:
    values = (*connection.command, connection.url, *connection.env.values(), *connection.headers.values())
    if entry.headersHelper or any("${user_config." in value for value in values):
        return "it needs a secret that only the host holds"
    return "Spotter does not speak its WebSocket transport" if entry.type == "ws" else ""


def _unapproved(server: Server, config: ClaudeConfig) -> IdleServer | None:
    def is_listed(key: str, layers: list[dict[str, object]]) -> bool:
        return any(as_id_part(name) == as_id_part(server.name) for layer in layers for name in strings(layer.get(key)))

    if is_listed("disabledMcpjsonServers", [config.project_state, *config.layers(with_project=True)]):
        return IdleServer(server.name, server.source, "disabled", "it is in disabledMcpjsonServers")
    approvers = [config.project_state, *config.layers(with_project=config.is_trusted_directly)]
    key = "enableAllProjectMcpServers"
    approves_all = [layer[key] for layer in approvers if key in layer]
    if approves_all[-1:] == [True] or is_listed("enabledMcpjsonServers", approvers):
        return None
    return IdleServer(server.name, server.source, "unapproved", "run `claude` here, trust the folder and approve it")


def _why_off(server: Server, declared: _Declared, config: ClaudeConfig) -> str:
    if server.name in strings(config.project_state.get("disabledMcpServers")):
        return "it is turned off in /mcp"
    if declared.scope not in ("managed", "plugin") and is_plugin_only(config, "mcp"):
        return "strictPluginOnlyCustomization allows only plugins' servers"
    return why_server_is_blocked(config, server, is_managed=declared.scope == "managed")


def _same_endpoint(one: Server, other: Server) -> bool:
    """Whether two entries are the same server. The host drops a plugin's server that is already configured."""
    a = one.connection
    b = other.connection
    return (a.command, a.url, a.env) == (b.command, b.url, b.env)
