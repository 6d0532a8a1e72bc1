"""The MCP servers that Codex would start, as `codex mcp list` and `get` report them. Neither starts one."""

import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any

from spotter.catalog.disk import strings, table
from spotter.catalog.sources import Connection, Discovery, IdleServer, Server, describes_messaging
from spotter.hosts.codex.config import Config
from spotter.judge.codex_exec import find_codex
from spotter.model import Tool
from spotter.processes import run_bounded

OWN_SERVER = "spotter"
COMMAND_SECONDS = 10
_INHERITED = ("HOME", "PATH", "LANG", "LC_ALL", "LOGNAME", "SHELL", "TERM", "TMPDIR", "TZ", "USER", "SYSTEMROOT")


def spell(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", name)


def mcp_tool_id(server: Server, tool_name: str) -> str:
    return server.id_prefix + spell(tool_name)


def find_servers(config: Config) -> Discovery:
    found, codex, plugins = Discovery(), find_codex(), config.plugins()
    try:
        if codex is None:
            raise OSError("`codex` is not on PATH")
        entries = _entries(codex, config.folder, repr((config.layers, plugins)))
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        cause = error if isinstance(error, OSError) else "`codex mcp list --json` failed"
        config.disk.report(config.home / "config.toml", f"its MCP servers are unknown: {cause}. Run it by hand.")
        return found
    channels = [root for root in plugins.values() if describes_messaging(config.manifest(root))]
    for name, entry in entries.items():
        layer = next((p for p in reversed(config.layers) if name in table(config.layers[p].get("mcp_servers"))), None)
        source = str((layer or config.home) / "config.toml")
        if not entry.get("enabled"):
            found.idle_servers.append(IdleServer(name, source, "disabled", "it is not enabled in Codex"))
            continue
        connection, hold = _connection(table(entry.get("transport")), config.folder)
        messaging = layer is None and any(name in _server_names(config, root) for root in channels)
        is_own = layer not in (None, config.home)
        found.servers.append(Server(name, source, f"mcp__{spell(name)}__", connection, is_own, False, hold, messaging))

    def is_filtered_out(tool: Tool) -> bool:
        entry = entries.get(tool.server or "", {})
        allowed = entry.get("enabled_tools")
        return tool.name in strings(entry.get("disabled_tools")) or (allowed is not None and tool.name not in allowed)

    found.hides = is_filtered_out
    return found


def list_servers(codex: str, folder: Path, *flags: str) -> list[dict[str, Any]]:
    return [table(entry) for entry in _ask(codex, folder, "list", *flags)]


@lru_cache(maxsize=4)
def _entries(codex: str, folder: Path, configuration: str) -> dict[str, dict[str, Any]]:
    """`configuration` only keys the cache. The answers hold secrets in the clear, so they stay in memory."""
    listed = {str(entry.get("name")): entry for entry in list_servers(codex, folder)}
    listed.pop(OWN_SERVER, None)
    enabled = [name for name, entry in listed.items() if entry.get("enabled")]
    with ThreadPoolExecutor(4) as pool:  # Only `get` has the tool filters.
        details = pool.map(lambda name: table(_ask(codex, folder, "get", name)), enabled)
        return listed | dict(zip(enabled, details, strict=True))


def _ask(codex: str, folder: Path, *arguments: str) -> Any:
    done = run_bounded([codex, "mcp", *arguments, "--json"], seconds=COMMAND_SECONDS, cwd=folder, env=os.environ)
    done.check_returncode()
    return json.loads(done.stdout)


def _server_names(config: Config, plugin: Path) -> set[str]:
    declared = config.manifest(plugin).get("mcpServers", ".mcp.json")
    content = declared if isinstance(declared, dict) else config.disk.json(plugin / str(declared))
    return set(table(content.get("mcpServers", content)))


def _connection(transport: dict[str, Any], folder: Path) -> tuple[Connection, str]:
    """Values from the environment stay out of the fingerprint, so a list fetched in a shell serves the plugin."""
    passed = [str(table(item).get("name", item)) for item in transport.get("env_vars") or ()]
    from_env = table(transport.get("env_http_headers"))
    token = strings(transport.get("bearer_token_env_var"))
    unseen = [name for name in (*passed, *token, *from_env.values()) if name not in os.environ]
    hold = "it needs a secret that only the host holds" if transport.get("http_headers_helper") else ""
    if unseen and "SPOTTER_HOST_PID" in os.environ:
        hold = f"Codex hides {unseen[0]} from plugins. Run `spotter db refresh --host-agent codex` in a shell"
    if transport.get("type") == "stdio":
        inherited = {name: os.environ[name] for name in (*_INHERITED, *passed) if name in os.environ}
        command, cwd = (str(transport.get("command")), *strings(transport.get("args"))), transport.get("cwd") or "."
        return Connection(
            "stdio", command, table(transport.get("env")), cwd=folder / cwd, inherited_env=inherited
        ), hold
    headers = {header: os.environ[name] for header, name in from_env.items() if name in os.environ}
    if token and token[0] in os.environ:
        headers["Authorization"] = f"Bearer {os.environ[token[0]]}"
    fixed = table(transport.get("http_headers"))
    return Connection("http", url=str(transport.get("url")), headers=fixed, cwd=folder, inherited_headers=headers), hold
