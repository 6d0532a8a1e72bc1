"""Asks one MCP server for its tools.

A failure is described in our own words only: a server's output and a library's messages may quote secrets.
"""

import logging
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import anyio
import httpx2
from mcp import ClientSession, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from spotter.catalog.disk import table
from spotter.catalog.sources import Connection
from spotter.catalog.stdio import stdio_streams
from spotter.store.caches import ListedTool, Probe
from spotter.text import MASK, SECRET_NAME, mask_secrets

PROBE_SECONDS = 10
MAX_PAGES = 100
MAX_TOOLS = 5000
DESCRIPTION_CHARS = 4000
EVENT_BYTES = 32 * 1024 * 1024
LOGIN_NEEDED = "login needed: Spotter borrows no token, so new tools are learnt by name from conversations"

_SECRET_KEY = re.compile(f"{SECRET_NAME}|auth|key$", re.IGNORECASE)

for _library in ("mcp.client", "mcp.shared", "client", "httpx2", "httpcore2"):
    logging.getLogger(_library).setLevel(logging.CRITICAL + 1)


async def probe(connection: Connection) -> Probe:
    statuses: list[int] = []
    listing: Probe | None = None
    failure = f"no answer in {PROBE_SECONDS} s. Check that the server starts in the host"
    try:
        with anyio.move_on_after(PROBE_SECONDS):
            async with _streams(connection, statuses) as streams, _session(streams, connection) as session:
                listing = await _list(session, connection)
    except Exception as error:  # Whatever one server does, the others are still listed.
        failure = _describe(error, connection, statuses)
    return listing or Probe(time.time(), failure=failure)


@asynccontextmanager
async def _streams(connection: Connection, statuses: list[int]) -> AsyncIterator[Any]:
    async def note_status(response: httpx2.Response) -> None:
        if response.is_error and response.status_code != 405:  # 405 only says that there is no event stream.
            statuses.append(response.status_code)

    def http_client(*_: object, **__: object) -> httpx2.AsyncClient:
        hooks = {"response": [note_status]}
        return httpx2.AsyncClient(
            headers={**connection.inherited_headers, **connection.headers}, timeout=None, event_hooks=hooks
        )

    if connection.transport == "stdio":
        async with stdio_streams(connection) as streams:
            yield streams
    elif connection.transport == "sse":
        async with sse_client(
            connection.url, httpx_client_factory=http_client, max_sse_event_size=EVENT_BYTES
        ) as streams:
            yield streams
    else:
        async with (
            http_client() as client,
            streamable_http_client(connection.url, http_client=client, max_sse_event_size=EVENT_BYTES) as streams,
        ):
            yield streams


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
    )


async def _list(session: ClientSession, connection: Connection) -> Probe:
    greeting = await session.initialize()
    tools: dict[str, ListedTool] = {}
    cursors: list[str | None] = [None]
    while greeting.capabilities.tools is not None and len(cursors) <= MAX_PAGES and len(tools) < MAX_TOOLS:
        page = await session.list_tools(params=types.PaginatedRequestParams(cursor=cursors[-1]))
        for tool in page.tools:
            meta = tool.meta or {}
            if "model" in table(meta.get("ui")).get("visibility", ["model"]):
                description = _storable(tool.description or "", connection)
                tools[tool.name] = ListedTool(tool.name, description, meta.get("anthropic/alwaysLoad") is True)
        if not page.next_cursor or page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    instructions = _storable(greeting.instructions or "", connection)
    return Probe(time.time(), time.time(), instructions=instructions, tools=tuple(tools.values())[:MAX_TOOLS])


def _storable(text: str, connection: Connection) -> str:
    """Some servers quote their own configuration."""
    for key, value in (*connection.env.items(), *connection.headers.items(), *connection.inherited_headers.items()):
        if len(value) >= 8 and (_SECRET_KEY.search(key) or mask_secrets(value) != value):
            text = text.replace(value.removeprefix("Bearer "), MASK)
    return text[:DESCRIPTION_CHARS]


def _describe(error: BaseException, connection: Connection, statuses: list[int]) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if {401, 403}.intersection(statuses):
        return LOGIN_NEEDED
    if statuses:
        return f"it answered HTTP {statuses[0]}. Check its url and type"
    if connection.transport != "stdio":
        return f"no MCP answer ({type(error).__name__}). Check its url, and that it is running"
    if isinstance(error, OSError):
        return f"its command cannot be started ({error.strerror}). Check the command"
    return f"it gave no tool list ({type(error).__name__}). Run its command by hand to see why"
