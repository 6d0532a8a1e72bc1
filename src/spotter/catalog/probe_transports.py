"""Connects a probe to a server, limits how much of its output is read, and ends all of its processes afterwards.

The SDK's own stdio transport reads a line of any length, and ends a server's children only if the server will not exit.
"""

import errno
import json
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import httpx2
from anyio.abc import Process
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from spotter.catalog.sources import Connection
from spotter.support.processes import ending_group_if_we_die, find_program, kill_group

OUTPUT_BYTES = 32 * 1024 * 1024

GRACE_SECONDS = 1.0


class TooMuchOutputError(Exception):
    pass


class OutputMeter:
    def __init__(self) -> None:
        self._bytes = 0

    @property
    def has_overflowed(self) -> bool:
        return self._bytes > OUTPUT_BYTES

    def count(self, chunk: bytes) -> None:
        self._bytes += len(chunk)
        if self.has_overflowed:
            raise TooMuchOutputError


@asynccontextmanager
async def stdio_streams(connection: Connection, meter: OutputMeter) -> AsyncIterator[Any]:
    env = {**connection.inherited_env, **connection.env}
    program, *arguments = connection.command
    if sys.platform == "win32":
        program = _windows_program(program, env, connection)
    server = await anyio.open_process(
        [program, *arguments], env=env, cwd=connection.cwd, stderr=subprocess.DEVNULL, start_new_session=True
    )
    to_session, from_server = anyio.create_memory_object_stream[SessionMessage | Exception]()
    to_server, from_session = anyio.create_memory_object_stream[SessionMessage]()
    with ending_group_if_we_die(server.pid):
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(_read, server, to_session, meter)
                group.start_soon(_write, server, from_session)
                yield from_server, to_server
                group.cancel_scope.cancel()
        finally:
            with anyio.CancelScope(shield=True):
                await _end(server)


def _windows_program(name: str, env: dict[str, str], connection: Connection) -> str:
    """Find a server's program as its host would. Windows would look in our own working directory."""
    if Path(name).name == name:
        folders = next((value for key, value in reversed(env.items()) if key.upper() == "PATH"), None)
    else:
        folders = str(Path(connection.cwd or "").absolute())
    if program := find_program(name, folders):
        return program
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)


async def _read(server: Process, to_session: MemoryObjectSendStream[Any], meter: OutputMeter) -> None:
    assert server.stdout
    unfinished = bytearray()
    with to_session, suppress(anyio.BrokenResourceError):
        async for chunk in server.stdout:
            meter.count(chunk)
            unfinished += chunk
            if b"\n" not in chunk:
                continue
            *lines, unfinished = unfinished.split(b"\n")
            for line in lines:
                if message := _parse(line):
                    await to_session.send(message)


def _parse(line: bytearray) -> SessionMessage | None:
    """Parse a line as an MCP message, or return None. Servers mix log lines in with their answers."""
    try:
        parsed = json.loads(line.decode("utf-8-sig", "replace"))
        return SessionMessage(types.jsonrpc_message_adapter.validate_python(parsed))
    except (ValueError, RecursionError):
        return None


async def _write(server: Process, from_session: MemoryObjectReceiveStream[SessionMessage]) -> None:
    assert server.stdin
    async for outgoing in from_session:
        line = outgoing.message.model_dump_json(by_alias=True, exclude_unset=True) + "\n"
        with suppress(OSError, anyio.BrokenResourceError):  # If the server has exited, `_read` reports it.
            await server.stdin.send(line.encode())


async def _end(server: Process) -> None:
    """End a server, gently at first: a killed `docker run` leaves its container running."""
    assert server.stdin
    if sys.platform != "win32":  # On Windows, a server's children can be found only while it is running.
        with anyio.move_on_after(GRACE_SECONDS), suppress(OSError, anyio.BrokenResourceError):
            await server.stdin.aclose()
        await _wait_briefly(server)
        with suppress(OSError):
            os.killpg(server.pid, signal.SIGTERM)
        await _wait_briefly(server)
    kill_group(server.pid)
    with anyio.move_on_after(GRACE_SECONDS):
        await server.aclose()


async def _wait_briefly(server: Process) -> None:
    with anyio.move_on_after(GRACE_SECONDS):
        await server.wait()


class _MeteredBody(httpx2.AsyncByteStream):
    def __init__(self, body: httpx2.AsyncByteStream, meter: OutputMeter) -> None:
        self._body = body
        self._meter = meter

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._body:
            self._meter.count(chunk)
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()


@asynccontextmanager
async def http_streams(connection: Connection, meter: OutputMeter, statuses: list[int]) -> AsyncIterator[Any]:
    """Connect to a remote server. `statuses` collects the HTTP errors, which the SDK does not pass on."""

    async def watch(response: httpx2.Response) -> None:
        if response.is_error and response.status_code != 405:  # 405 only says that there is no event stream.
            statuses.append(response.status_code)
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _MeteredBody(response.stream, meter)

    def http_client(*_: object, **__: object) -> httpx2.AsyncClient:
        headers = {"Accept-Encoding": "identity", **connection.inherited_headers, **connection.headers}
        return httpx2.AsyncClient(headers=headers, timeout=None, event_hooks={"response": [watch]})

    url = connection.url
    if connection.transport == "sse":
        async with sse_client(url, httpx_client_factory=http_client, max_sse_event_size=OUTPUT_BYTES) as streams:
            yield streams
    else:
        async with (
            http_client() as client,
            streamable_http_client(url, http_client=client, max_sse_event_size=OUTPUT_BYTES) as streams,
        ):
            yield streams
