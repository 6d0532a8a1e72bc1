"""Passes the judge's requests to the hooks module, `hooks/module.ts`, which asks the model from inside the host.

A server cannot call its host. So after each prompt and each reply the module polls: it makes a call that is held here
until there is a request for it, or until no audit of that stage is left. Its next poll brings the result.
"""

import uuid
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import anyio

from spotter.model import PlanLimit, Stage

Result = Mapping[str, Any]

# How long to wait for the module before it counts as absent. Some versions of the host never run it.
FIRST_CONTACT_SECONDS = 6.0
POLL_SECONDS = 2.0
FIRST_POLL_SECONDS = 0.2


class HostBridge:
    def __init__(self) -> None:
        self.is_connected = False
        self.plan_limits: tuple[PlanLimit, ...] = ()
        """How much of the user's subscription is used, as of the host's latest reply."""
        self._first_contact_by: float | None = None
        """The deadline for first contact. It is set only while we do not know whether the host runs the module."""
        self._open_work: Counter[Stage] = Counter()
        self._requests: dict[str, Mapping[str, object]] = {}
        """The requests that no poll has taken yet, by id."""
        self._results: dict[str, anyio.Future[Result]] = {}
        self._lines: dict[str, Callable[[], bool]] = {}
        self._change = anyio.Event()

    # Called by the worker

    def expect_module(self) -> None:
        self._first_contact_by = anyio.current_time() + FIRST_CONTACT_SECONDS

    async def has_module(self) -> bool:
        """Wait until it is known whether the host runs the module, and return the answer."""
        if self._first_contact_by is not None:
            with anyio.move_on_at(self._first_contact_by):
                await self._until(lambda: self._first_contact_by is None)
        return self.is_connected

    def keep_polling(self, stage: Stage) -> Callable[[], None]:
        """Keep this stage's polls open until the returned function is called. An open poll delays the host's exit."""
        self._open_work[stage] += 1

        def release() -> None:
            self._open_work[stage] -= 1
            self._announce_change()

        return release

    async def ask(self, request: Mapping[str, object]) -> Result | None:
        """Pass a request to the module and return the host's result, or None if no poll came for the request."""
        if not self.is_connected and self._first_contact_by is None:
            return None
        request_id = uuid.uuid4().hex
        self._requests[request_id] = request
        self._results[request_id] = result = anyio.Future[Result]()
        self._announce_change()
        try:
            with anyio.move_on_after(POLL_SECONDS if self.is_connected else FIRST_POLL_SECONDS):
                await self._until(lambda: request_id not in self._requests)
            if request_id not in self._requests:
                return await result
            self._note_connection(False)
            return None
        finally:
            self._requests.pop(request_id, None)
            self._results.pop(request_id, None)

    def show(self, line: str, claim: Callable[[], bool] = lambda: True) -> None:
        """Have the module show a line under the reply. `claim` then says whether the line is still due."""
        if self.is_connected:
            self._lines[line] = claim

    def close(self) -> None:
        """End all waits. The host has gone, so no result will come."""
        self._requests.clear()
        self._note_connection(self.is_connected)
        for request_id in list(self._results):
            self.take_result(request_id, {"reason": "aborted"})

    # Called on behalf of the hooks module

    def note_contact(self) -> None:
        self._note_connection(True)

    def take_result(self, request_id: str, result: Result) -> None:
        if awaited := self._results.pop(request_id, None):
            awaited.return_value = result

    async def poll(self, stage: Stage, seconds: float) -> dict[str, object]:
        """Wait up to `seconds` for a request, and return it with its id. If none comes, return any lines to show."""
        with anyio.move_on_after(seconds):
            await self._until(lambda: bool(self._next_request(stage)) or not self._open_work[stage])
        if request_id := self._next_request(stage):
            self._announce_change()
            return {"id": request_id, "request": self._requests.pop(request_id)}
        lines = self._lines
        self._lines = {}
        if stage == "user_input":  # The lines were about an earlier reply.
            return {"lines": []}
        return {"lines": [line for line, claim in lines.items() if claim()]}

    def _next_request(self, stage: Stage) -> str | None:
        return next((key for key, request in self._requests.items() if request["stage"] == stage), None)

    def _note_connection(self, is_connected: bool) -> None:
        self.is_connected = is_connected
        self._first_contact_by = None
        self._announce_change()

    def _announce_change(self) -> None:
        self._change.set()
        self._change = anyio.Event()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            await self._change.wait()
