"""Asks one MCP server for its tools.

A failure is described in our own words only: a server's output and a library's messages may quote secrets.
"""

import logging
import re
import time
from typing import Any

import anyio
from mcp import ClientSession, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from spotter.catalog.disk import strings, table
from spotter.catalog.probing.http import http_streams
from spotter.catalog.probing.lenience import IS_UNTYPED, keep_what_we_read
from spotter.catalog.probing.limits import OUTPUT_BYTES, OutputMeter
from spotter.catalog.probing.stdio import stdio_streams
from spotter.catalog.sources import Connection
from spotter.store.caches import ListedTool, Probe
from spotter.support.masking import MASK, SECRET_NAME, mask_secrets
from spotter.support.text import valid_unicode

LONGEST_START_SECONDS = 600
LIST_SECONDS = 30
MAX_PAGES = 100
MAX_TOOLS = 5000
DESCRIPTION_CHARS = 4000
LOGIN_NEEDED = "login needed: Spotter borrows no token, so new tools are learnt by name from conversations"

_LOGIN_STATUSES = {401, 403}
_SECRET_KEY = re.compile(f"{SECRET_NAME}|auth|key$", re.IGNORECASE)

logging.disable()  # This runs in a process of its own, and the libraries log what servers say.


async def probe(connection: Connection) -> Probe:
    statuses: list[int] = []
    meter = OutputMeter()
    if connection.transport == "stdio":
        transport = stdio_streams(connection, meter)
    else:
        transport = http_streams(connection, meter, statuses)
    listing: Probe | None = None
    seconds = min(connection.start_seconds, LONGEST_START_SECONDS)
    failure = f"no answer in {seconds:g} s. Check that the server starts in the host"
    try:
        with anyio.move_on_after(seconds) as limit:
            async with transport as streams, _session(streams, connection) as session:
                await _greet(session, statuses)
                limit.deadline = anyio.current_time() + LIST_SECONDS
                failure = f"it started, but listed no tools in {LIST_SECONDS} s. Check it in the host"
                listing = await _list(session, connection)
    except Exception as error:  # Whatever one server does, the others are still listed.
        failure = _describe(error, connection, statuses)
    if meter.has_overflowed:
        failure = f"it wrote more than {OUTPUT_BYTES >> 20} MB and no tool list. Run it by hand to see why"
    return listing or Probe(time.time(), failure=failure)


async def _greet(session: ClientSession, statuses: list[int]) -> None:
    """The old greeting first: an old server may crash on the new one, while a new server only declines the old."""
    try:
        await session.initialize()
    except MCPError as error:
        if isinstance(error, ConnectionClosedError) or _LOGIN_STATUSES.intersection(statuses):
            raise
        await session.discover()


def _session(streams: Any, connection: Connection) -> ClientSession:
    """Declares what the hosts declare, since some servers list a tool only for clients that can serve it."""

    async def roots(context: object) -> types.ListRootsResult:
        folders = [{"uri": connection.cwd.as_uri()}] if connection.cwd else []
        return types.ListRootsResult.model_validate({"roots": folders})

    async def decline(context: object, params: object) -> types.ElicitResult:
        return types.ElicitResult(action="decline")

    both = types.ElicitationCapability.model_validate({"form": {}, "url": {}})
    return ClientSession(
        streams[0],
        streams[1],
        list_roots_callback=roots,
        elicitation_callback=decline,
        elicitation_capabilities=both,
        middleware=[keep_what_we_read],
    )


async def _list(session: ClientSession, connection: Connection) -> Probe:
    has_tools = session.server_capabilities and session.server_capabilities.tools is not None
    tools: dict[str, ListedTool] = {}
    cursors: list[str | None] = [None]
    while has_tools and len(cursors) <= MAX_PAGES and len(tools) < MAX_TOOLS:
        page = await session.list_tools(params=types.PaginatedRequestParams(cursor=cursors[-1]))
        for tool in page.tools:
            meta = tool.meta or {}
            if "model" in strings(table(meta.get("ui")).get("visibility", "model")):
                description = _storable(tool.description or "", connection)
                is_always_loaded = meta.get("anthropic/alwaysLoad") is True
                tools[tool.name] = ListedTool(valid_unicode(tool.name), description, is_always_loaded, meta[IS_UNTYPED])
        if not page.next_cursor or page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    instructions = _storable(session.instructions or "", connection)
    return Probe(time.time(), time.time(), instructions=instructions, tools=tuple(tools.values())[:MAX_TOOLS])


def _storable(text: str, connection: Connection) -> str:
    """Some servers quote their own configuration."""
    for key, value in (*connection.env.items(), *connection.headers.items(), *connection.inherited_headers.items()):
        if len(value) >= 8 and (_SECRET_KEY.search(key) or mask_secrets(value) != value):
            text = text.replace(value.removeprefix("Bearer "), MASK)
    return valid_unicode(mask_secrets(text[: 2 * DESCRIPTION_CHARS])[:DESCRIPTION_CHARS])


def _describe(error: BaseException, connection: Connection, statuses: list[int]) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if _LOGIN_STATUSES.intersection(statuses):
        return LOGIN_NEEDED
    if statuses:
        return f"it answered HTTP {statuses[0]}. Check its url and type"
    if connection.transport != "stdio":
        return f"no MCP answer ({type(error).__name__}). Check its url, and that it is running"
    if isinstance(error, OSError):
        return f"its command cannot be started ({error.strerror}). Check the command"
    return f"it gave no tool list ({type(error).__name__}). Run its command by hand to see why"
