"""Connects to a remote server for a probe."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from spotter.catalog.probing.limits import OUTPUT_BYTES, OutputMeter
from spotter.catalog.sources import Connection


class _MeteredBody(httpx2.AsyncByteStream):
    def __init__(self, body: httpx2.AsyncByteStream, meter: OutputMeter) -> None:
        self._body, self._meter = body, meter

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._body:
            self._meter.count(chunk)
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()


@asynccontextmanager
async def http_streams(connection: Connection, meter: OutputMeter, statuses: list[int]) -> AsyncIterator[Any]:
    """`statuses` collects the HTTP errors, which the SDK does not pass on."""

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
