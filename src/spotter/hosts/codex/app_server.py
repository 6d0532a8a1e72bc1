"""A client of `codex app-server`. The judge asks it questions, and `doctor` asks it which hooks are trusted."""

import itertools
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import anyio

from spotter.support.files import version
from spotter.support.processes import JsonProcess, Message, ProcessEndedError


class UnusableServerError(Exception):
    """The app server rejected Spotter's options or one of its requests."""


class AppServer:
    """A connection to one app server. The caller of `start` must end its `process`."""

    def __init__(self, process: JsonProcess) -> None:
        self.process = process
        self._ids = itertools.count(1)

    @classmethod
    async def start(cls, codex: str, options: Iterable[str], folder: Path, env: Mapping[str, str]) -> Self:
        server = cls(await JsonProcess.start([codex, "app-server", *options], folder, env))
        with anyio.CancelScope(shield=True):  # If this were cancelled, the caller could not end the process.
            await server.send("initialize", clientInfo={"name": "spotter", "version": version()})
            await server.process.send({"method": "initialized"})
        return server

    async def call(self, method: str, **params: object) -> Any:
        return await self.result_of(await self.send(method, **params))

    async def send(self, method: str, **params: object) -> int:
        """Send a request, and return its id for `result_of`."""
        request_id = next(self._ids)
        await self.process.send({"id": request_id, "method": method, "params": params})
        return request_id

    async def result_of(self, request_id: int) -> Any:
        def is_response(message: Message) -> bool:
            return message.get("id") == request_id and "method" not in message

        try:
            *_, response = await self.process.read_until(is_response)
        except ProcessEndedError as ended:
            raise UnusableServerError(str(ended)) from None
        if "result" not in response:
            raise UnusableServerError(str(response.get("error")))
        return response["result"]
