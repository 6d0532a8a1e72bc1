"""The probing process. It asks each MCP server for its tools, and stops when its parent's pipe closes.

A failure is described in our own words only: a server's output and a library's messages may quote secrets.
"""

import logging
import os
import pickle
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import anyio
from anyio import to_thread
from mcp import ClientSession, types
from mcp.client import MCPMessage, SendNext
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, OLDEST_SUPPORTED_VERSION

from spotter.catalog.probe_transports import OUTPUT_BYTES, OutputMeter, http_streams, stdio_streams
from spotter.catalog.probes import LENGTH_PREFIX_BYTES
from spotter.catalog.sources import LIST_SECONDS, Connection, storable_text
from spotter.store.caches import ListedTool, Probe
from spotter.support.json_values import strings, table, tables, text_field
from spotter.support.text import valid_unicode

LONGEST_START_SECONDS = 600
MAX_PAGES = 100
MAX_TOOLS = 5000
LOGIN_NEEDED = "login needed: Spotter borrows no token, so new tools are learnt by name from conversations"

_LOGIN_STATUSES = {401, 403}

logging.disable()  # This runs in a process of its own, and the libraries log what servers say.

IS_UNTYPED = "spotter/isUntyped"

_OPENERS = ("open", "xdg-open", "gio", "sensible-browser", "x-www-browser", "www-browser", "wslview")
# A library's own copy of xdg-open obeys BROWSER only where it sees no desktop.
_DESKTOP = ("DISPLAY", "WAYLAND_DISPLAY", "XDG_CURRENT_DESKTOP", "DESKTOP_SESSION", "KDE_FULL_SESSION")

PROBES_AT_ONCE = 16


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
                await _handshake(session, statuses)
                limit.deadline = anyio.current_time() + LIST_SECONDS
                failure = f"it started, but listed no tools in {LIST_SECONDS} s. Check it in the host"
                listing = await _list(session, connection)
    except Exception as error:  # Whatever one server does, the others are still listed.
        failure = _describe_failure(error, connection, statuses)
    if meter.has_overflowed:
        failure = f"it wrote more than {OUTPUT_BYTES >> 20} MB and no tool list. Run it by hand to see why"
    return listing or Probe(time.time(), failure=failure)


async def _handshake(session: ClientSession, statuses: list[int]) -> None:
    """Try the older handshake, `initialize`, before `discover`, since an old server may crash on the newer one."""
    try:
        await session.initialize()
    except MCPError as error:
        if isinstance(error, ConnectionClosedError) or _LOGIN_STATUSES.intersection(statuses):
            raise
        await session.discover()


def _session(streams: Any, connection: Connection) -> ClientSession:
    """A session with the hosts' capabilities, since some servers list a tool only for clients that have them."""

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
        middleware=[_drop_unused_fields],
    )


async def _list(session: ClientSession, connection: Connection) -> Probe:
    has_tools = session.server_capabilities and session.server_capabilities.tools is not None
    tools: dict[str, ListedTool] = {}
    cursors: list[str | None] = [None]
    while has_tools and len(cursors) <= MAX_PAGES and len(tools) < MAX_TOOLS:
        is_past_empty_cursor = "" in cursors
        try:
            page = await session.list_tools(params=types.PaginatedRequestParams(cursor=cursors[-1]))
        except MCPError:
            if is_past_empty_cursor:  # This server meant by it that there were no more pages.
                break
            raise
        for tool in page.tools:
            meta = tool.meta or {}
            is_repeat = is_past_empty_cursor and tool.name in tools
            if "model" in strings(table(meta.get("ui")).get("visibility", "model")) and not is_repeat:
                tools[tool.name] = ListedTool(
                    valid_unicode(tool.name),
                    storable_text(tool.description or "", connection),
                    always_loaded=meta.get("anthropic/alwaysLoad") is True,
                    is_untyped=meta[IS_UNTYPED],
                    is_past_empty_cursor=is_past_empty_cursor,
                )
        if page.next_cursor in cursors:  # None is among them.
            break
        cursors.append(page.next_cursor)
    instructions = storable_text(session.instructions or "", connection)
    return Probe(time.time(), time.time(), instructions=instructions, tools=tuple(tools.values())[:MAX_TOOLS])


def _describe_failure(error: BaseException, connection: Connection, statuses: list[int]) -> str:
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


async def _drop_unused_fields(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
    """Drop the parts of an answer that we never read. The SDK would refuse a server for one flaw in them."""
    result = await call_next(message)
    if message.method == "initialize":
        return _lenient_handshake(result)
    if message.method == "tools/list":
        return _lenient_page(result)
    return result


def _lenient_handshake(result: dict[str, Any]) -> dict[str, Any]:
    version = result.get("protocolVersion")
    if version not in HANDSHAKE_PROTOCOL_VERSIONS:
        version = OLDEST_SUPPORTED_VERSION
    has_tools = table(result.get("capabilities")).get("tools") is not None
    return {
        "protocolVersion": version,
        "serverInfo": {"name": "", "version": ""},
        "capabilities": {"tools": {}} if has_tools else {},
        "instructions": text_field(result, "instructions"),
    }


def _lenient_page(result: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(result.get("tools"), list):
        return result  # The SDK must reject this answer: a missing list is not an empty one.
    tools = [
        {
            "name": tool["name"],
            "description": text_field(tool, "description"),
            "_meta": table(tool.get("_meta")) | {IS_UNTYPED: table(tool.get("inputSchema")).get("type") != "object"},
            "inputSchema": {"type": "object"},
        }
        for tool in tables(result["tools"])
        if text_field(tool, "name")
    ]
    required_since_2026 = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    cursor = result.get("nextCursor")
    return {"tools": tools, "nextCursor": cursor if isinstance(cursor, str) else None, **required_since_2026}


def without_browser(connections: list[Connection], scratch: Path) -> list[Connection]:
    """Stop servers from opening a second dashboard or login page. That cannot be done on Windows."""
    if sys.platform == "win32":
        return connections
    for name in _OPENERS:
        (scratch / name).write_text("#!/bin/sh\n", encoding="utf-8")
        (scratch / name).chmod(0o700)
    return [_with_stub_openers(connection, scratch) for connection in connections]


def _with_stub_openers(connection: Connection, openers: Path) -> Connection:
    path = {**connection.inherited_env, **connection.env}.get("PATH", os.defpath)
    inherited = {name: value for name, value in connection.inherited_env.items() if name not in _DESKTOP}
    # Only inherited desktop variables are dropped: a server needs those that its own configuration sets.
    env = {**connection.env, "BROWSER": str(openers / "www-browser"), "PATH": f"{openers}{os.pathsep}{path}"}
    return replace(connection, env=env, inherited_env=inherited)


async def serve(connections: list[Connection]) -> None:
    limiter = anyio.Semaphore(PROBES_AT_ONCE)

    async def probe_and_report(number: int, connection: Connection) -> None:
        async with limiter:
            result = pickle.dumps((number, await probe(connection)))
        with suppress(OSError):  # The parent has exited. Our stdin closes next, which ends this process.
            sys.stdout.buffer.write(len(result).to_bytes(LENGTH_PREFIX_BYTES) + result)
            sys.stdout.buffer.flush()

    async with anyio.create_task_group() as group:
        for number, connection in enumerate(connections):
            group.start_soon(probe_and_report, number, connection)
        await to_thread.run_sync(os.read, sys.stdin.fileno(), 1)
        group.cancel()


def main() -> None:
    connections: list[Connection] = pickle.load(sys.stdin.buffer)
    with tempfile.TemporaryDirectory(prefix="spotter-probe-") as scratch:
        anyio.run(serve, without_browser(connections, Path(scratch)))
    os._exit(0)  # Exit without flushing stdout, which the parent no longer reads.


if __name__ == "__main__":
    main()
