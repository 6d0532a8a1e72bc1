"""The MCP servers that Codex would start. Asking Codex starts none of them, but may take seconds on the network."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import anyio

from spotter.catalog.sources import START_SECONDS, Connection, Discovery, IdleServer, Server, describes_messaging
from spotter.command_line import command
from spotter.hosts.codex.config import CodexConfig
from spotter.hosts.codex.launch import current_launch, require_codex
from spotter.hosts.codex.logged_in import list_with_login
from spotter.hosts.process import is_in_worker
from spotter.model import Tool
from spotter.settings import empty_folder, spotter_home
from spotter.support.errors import SpotterError
from spotter.support.json_values import strings, table, tables
from spotter.support.processes import run_process
from spotter.transcripts.codex_calls import as_id_part

OWN_SERVER = "spotter"
COMMAND_SECONDS = 30
RETRY_SECONDS = 60
COMMANDS_AT_ONCE = 4

Entry = dict[str, Any]
UNCONFIRMED = "Codex has not confirmed that it would start it"
_INHERITED = (
    *("HOME", "PATH", "LANG", "LC_ALL", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "USER"),
    *("APPDATA", "COMSPEC", "LOCALAPPDATA", "PATHEXT", "SYSTEMROOT", "TEMP", "USERPROFILE"),
)


@dataclass(frozen=True, repr=False)  # The entries hold secrets in the clear, so they are never stored.
class ServerList:
    configuration: str
    """Codex's configuration at the time of asking. The list is stale once that changes."""
    asked_at: float
    entries: dict[str, Entry]
    failure: str = ""


_lists: dict[Path, ServerList] = {}


def known_list(folder: Path, configuration: str) -> ServerList | None:
    known = _lists.get(folder)
    if known is None or known.configuration != configuration:
        return None
    if known.failure and time.monotonic() - known.asked_at > RETRY_SECONDS:
        return None
    return known


async def fetch_list(folder: Path, configuration: str) -> None:
    if known_list(folder, configuration):
        return
    entries: dict[str, Entry] = {}
    failure = ""
    try:
        entries = await _entries(folder)
    except* SpotterError as errors:
        failure = str(errors.exceptions[0])
    _lists[folder] = ServerList(configuration, time.monotonic(), entries, failure)


async def list_servers(folder: Path, *flags: str) -> list[Entry]:
    return tables(await _ask(folder, "list", *flags))


async def _entries(folder: Path) -> dict[str, Entry]:
    entries = {str(entry.get("name")): entry for entry in await list_servers(folder)}
    entries.pop(OWN_SERVER, None)
    limiter = anyio.Semaphore(COMMANDS_AT_ONCE)

    async def add_details(name: str) -> None:
        async with limiter:  # Only `codex mcp get` reports the tool filters.
            entries[name] |= table(await _ask(folder, "get", "--", name))

    async with anyio.create_task_group() as group:
        for name, entry in entries.items():
            if entry.get("enabled"):
                group.start_soon(add_details, name)
    return entries


async def _ask(folder: Path, subcommand: str, *arguments: str) -> object:
    launch = current_launch()
    profile = ["--profile", launch.profile] if launch.profile else []
    command = [require_codex(), *profile, "mcp", subcommand, "--json", *launch.override_flags, *arguments]
    try:
        with anyio.fail_after(COMMAND_SECONDS):
            done = await run_process(command, cwd=folder, env=os.environ)
        done.check_returncode()
        return json.loads(done.stdout)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise SpotterError(f"`codex mcp {subcommand} --json` failed. Run it by hand to see why.") from error


def find_servers(config: CodexConfig) -> Discovery:
    """The servers that Codex would start.

    Until Codex has been asked, the servers come from its files. Their stored tools count, but none is probed.
    """
    found = Discovery()
    entries = _declared_entries(config)
    configuration = repr((entries, config.plugins(), config.is_trusted))
    answer = known_list(config.folder, configuration)
    is_confirmed = False
    if answer is None:
        found.ask_host = partial(fetch_list, config.folder, configuration)
    elif answer.failure:
        config.disk.report(config.home / "config.toml", f"its MCP servers are unknown: {answer.failure}")
    else:
        entries = answer.entries
        is_confirmed = True
    for name, entry in entries.items():
        server = _server(config, name, entry, is_confirmed)
        if entry.get("enabled", True):
            found.servers.append(server)
        else:
            found.idle_servers.append(IdleServer(name, server.source, "disabled", "it is not enabled in Codex"))

    def is_filtered_out(tool: Tool) -> bool:
        entry = entries.get(tool.server or "", {})
        allowed = entry.get("enabled_tools")
        return tool.name in strings(entry.get("disabled_tools")) or (
            allowed is not None and tool.name not in strings(allowed)
        )

    found.hides = is_filtered_out
    return found


def _declared_entries(config: CodexConfig) -> dict[str, Entry]:
    """The servers in Codex's files, in the shape that `codex mcp get` gives."""
    declared: dict[str, Entry] = {}
    for root in config.plugins().values():
        for name, entry in _plugin_servers(config, root).items():
            declared[name] = entry | ({"cwd": str(root / str(entry["cwd"]))} if "cwd" in entry else {})
    for switch in table(config.settings.get("plugins")).values():
        for name, choices in table(table(switch).get("mcp_servers")).items():
            if name in declared:
                declared[name] |= table(choices)
    declared |= {name: table(entry) for name, entry in table(config.settings.get("mcp_servers")).items()}
    declared.pop(OWN_SERVER, None)
    return {name: entry | {"transport": entry} for name, entry in declared.items()}


def _plugin_servers(config: CodexConfig, plugin: Path) -> dict[str, Entry]:
    declared = config.manifest(plugin).get("mcpServers", ".mcp.json")
    content = declared if isinstance(declared, dict) else config.disk.json(plugin / str(declared))
    return {name: table(entry) for name, entry in table(content.get("mcpServers", content)).items()}


def _server(config: CodexConfig, name: str, entry: Entry, is_confirmed: bool) -> Server:
    layers = [layer for layer in config.layers if name in table(layer.values.get("mcp_servers"))]
    plugins = {}
    if not layers:
        plugins = {plugin: root for plugin, root in config.plugins().items() if name in _plugin_servers(config, root)}
    folder = config.folder if config.is_trusted else empty_folder(spotter_home())
    connection = _connection(entry, folder)
    is_logged_in = entry.get("auth_status") == "o_auth"
    return Server(
        name=name,
        source=str(layers[-1].file if layers else config.home / "config.toml"),
        id_prefix=f"mcp__{as_id_part(name)}__",
        connection=connection,
        per_project=any(layer.is_in_project for layer in layers),
        why_never_probed=_why_never_probed(table(entry.get("transport"))) if is_confirmed else UNCONFIRMED,
        messaging=any(describes_messaging(config.manifest(root)) for root in plugins.values()),
        plugin=next(iter(plugins), ""),
        list_through_host=partial(list_with_login, name, connection) if is_logged_in else None,
    )


def _connection(entry: Entry, folder: Path) -> Connection:
    """How to reach a server.

    Values from the environment stay out of the fingerprint, so a list fetched in a shell serves the plugin.
    """
    transport = table(entry.get("transport"))
    limit = entry.get("startup_timeout_sec")
    seconds = limit if isinstance(limit, int | float) else START_SECONDS
    if "command" in transport:
        names = (*_INHERITED, *_passed_variables(transport))
        return Connection(
            "stdio",
            command=(str(transport["command"]), *strings(transport.get("args"))),
            env={name: str(value) for name, value in table(transport.get("env")).items()},
            cwd=folder / str(transport.get("cwd") or "."),
            inherited_env={name: os.environ[name] for name in names if name in os.environ},
            start_seconds=seconds,
        )
    from_env = {header: str(name) for header, name in table(transport.get("env_http_headers")).items()}
    inherited = {header: os.environ[name] for header, name in from_env.items() if name in os.environ}
    if token := os.environ.get(str(transport.get("bearer_token_env_var"))):
        inherited["Authorization"] = f"Bearer {token}"
    return Connection(
        "http",
        url=str(transport.get("url")),
        headers={header: str(value) for header, value in table(transport.get("http_headers")).items()},
        cwd=folder,
        inherited_headers=inherited,
        start_seconds=seconds,
    )


def _why_never_probed(transport: Entry) -> str:
    needed = _passed_variables(transport) + strings(transport.get("bearer_token_env_var"))
    needed += strings(list(table(transport.get("env_http_headers")).values()))
    unseen = [name for name in needed if name not in os.environ]
    if unseen and is_in_worker():
        return f"Codex hides {unseen[0]} from plugins. Run {command('db refresh --host-agent codex')} in a shell"
    return "it needs a secret that only the host holds" if transport.get("http_headers_helper") else ""


def _passed_variables(transport: Entry) -> list[str]:
    """The names of the variables that Codex passes to a server. Each is listed as a string or a table with a name."""
    listed = transport.get("env_vars")
    return strings(listed) + [str(item.get("name")) for item in tables(listed)]
