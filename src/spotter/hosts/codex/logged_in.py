"""Lists the tools of an MCP server that Codex is logged in to. Codex does the asking, so Spotter sees no token."""

import os
import time
from typing import Any

import anyio

from spotter.catalog.sources import LIST_SECONDS, Connection, storable_text
from spotter.hosts.codex.app_server import AppServer, UnusableServerError
from spotter.hosts.codex.config import servers_in_files, servers_setting, toml_string
from spotter.hosts.codex.launch import require_codex
from spotter.settings import empty_folder, spotter_home
from spotter.store.caches import ListedTool, Probe
from spotter.support.errors import SpotterError
from spotter.support.json_values import table, tables, text_field
from spotter.support.text import valid_unicode


async def list_with_login(name: str, connection: Connection) -> Probe:
    try:
        with anyio.fail_after(connection.start_seconds + LIST_SECONDS):
            status = await _status_of(name, connection.url)
    except (SpotterError, UnusableServerError, OSError):  # A timeout is an OSError too.
        status = {}
    if not status or status.get("toolsError"):  # The error's own words may quote a secret.
        return Probe(time.time(), failure="Codex could not list its tools. Check its login under /mcp in Codex")
    tools = []
    for tool_name, tool in table(status.get("tools")).items():
        description = storable_text(text_field(table(tool), "description"), connection)
        tools.append(ListedTool(valid_unicode(tool_name), description))
    return Probe(time.time(), time.time(), tools=tuple(tools))


async def _status_of(name: str, url: str) -> dict[str, Any]:
    """Ask an app server that has only this server enabled, since asking starts every enabled one."""
    servers = dict.fromkeys(servers_in_files(), "enabled=false")
    servers[name] = f"url={toml_string(url)}"  # A plugin's or a project's server is in none of the user's files.
    options = ["--disable", "plugins", "--disable", "apps", "--disable", "hooks", "-c", servers_setting(servers)]
    app_server = await AppServer.start(require_codex(), options, empty_folder(spotter_home()), os.environ)
    try:
        listing = table(await app_server.call("mcpServerStatus/list", detail="toolsAndAuthOnly", limit=len(servers)))
    finally:
        await app_server.process.end()
    return next((status for status in tables(listing.get("data")) if status.get("name") == name), {})
