"""Passes the judge's requests to the hooks module, `hooks/module.ts`, which asks the model from inside the host.

A server cannot call its host. So with each prompt and reply the module polls: it makes a call that is held here until
there is a request for it, or until the hook that it came with has no more to ask. Its next poll brings the result.
"""

import uuid
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import anyio

Result = Mapping[str, Any]

# When the module calls, in milliseconds. It is told this whenever it lists the host's tools.
SCHEDULE = {
    # A call costs the host 5 ms. By then a prompt that does not wait for the judge has gone to the model.
    "pollAfterPrompt": 30,
    # `claude -p` waits at its exit for an open call, but not for a timer. By then a finished run has gone.
    "pollAfterReply": 500,
    # A model call that is open when a turn ends holds the next turn of a host that is fed through stream-json.
    "abortAfterTurn": 3000,
    # MCP servers connect one by one after the start.
    "listAfterStart": [1500, 4500, 14_500],
}
# How long silence lasts before the module counts as absent. Some versions of the host never run it.
FIRST_CONTACT_SECONDS = 6.0
POLL_SECONDS = 2.0
FIRST_POLL_SECONDS = 0.2


class HostBridge:
    def __init__(self) -> None:
        self.is_connected = False
        self._first_contact_by: float | None = None
        """Set while it is not yet known whether the host runs the module."""
        self._is_known = anyio.Event()
        self._to_poll, self._requests = anyio.create_memory_object_stream[dict[str, object]]()
        self._results: dict[str, anyio.Future[Result]] = {}
        self._open_polls: dict[anyio.CancelScope, str] = {}
        """The hook that each came with."""
        self._finished_hooks: deque[str] = deque(maxlen=16)
        self._lines: tuple[str, list[str]] = ("", [])
        """A hook, and what its poll is to show the user."""

    # The judge's end

    def expect_module(self) -> None:
        self._first_contact_by = anyio.current_time() + FIRST_CONTACT_SECONDS

    async def has_module(self) -> bool:
        """Whether the host runs the module, once that is known."""
        if self._first_contact_by is not None:
            with anyio.move_on_at(self._first_contact_by):
                await self._is_known.wait()
        return self.is_connected

    async def ask(self, request: Mapping[str, object]) -> Result | None:
        """The host's result, or None if no poll came for the request."""
        request_id = uuid.uuid4().hex
        self._results[request_id] = result = anyio.Future[Result]()
        try:
            if await self._hand_over({"id": request_id, "request": request}):
                return await result
            self._note_connection(False)
            return None
        finally:
            self._results.pop(request_id, None)

    def release_poll(self, hook_key: str) -> None:
        """End the poll of a hook that will ask nothing more. An open one holds up the exit of `claude -p`."""
        for poll, its_hook in self._open_polls.items():
            if its_hook == hook_key:
                poll.cancel()
                del self._open_polls[poll]
                return
        self._finished_hooks.append(hook_key)

    def show_with_poll(self, hook_key: str, lines: list[str]) -> None:
        """Have the module show the user these lines when that hook's poll ends."""
        if lines:
            self._lines = (hook_key, lines)

    def close(self) -> None:
        """End all waits. The host has gone, so no result will come."""
        self._note_connection(self.is_connected)
        self._requests.close()
        self._to_poll.close()
        for request_id in list(self._results):
            self.take_result(request_id, {"reason": "aborted"})

    # The module's end

    def note_contact(self) -> None:
        self._note_connection(True)

    def take_result(self, request_id: str, result: Result) -> None:
        if awaited := self._results.pop(request_id, None):
            awaited.return_value = result

    async def next_request(self, hook_key: str, seconds: float) -> dict[str, object] | None:
        """Hold a poll for at most that long."""
        if hook_key in self._finished_hooks:
            self._finished_hooks.remove(hook_key)
            return None
        with anyio.move_on_after(seconds) as poll, suppress(anyio.ClosedResourceError):
            self._open_polls[poll] = hook_key
            try:
                return await self._requests.receive()
            finally:
                self._open_polls.pop(poll, None)
        return None

    def take_lines(self, hook_key: str) -> list[str]:
        its_hook, lines = self._lines
        if its_hook != hook_key:
            return []
        self._lines = ("", [])
        return lines

    async def _hand_over(self, message: dict[str, object]) -> bool:
        if not self.is_connected and self._first_contact_by is None:
            return False
        seconds = POLL_SECONDS if self.is_connected else FIRST_POLL_SECONDS
        with anyio.move_on_after(seconds), suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            await self._to_poll.send(message)
            return True
        return False

    def _note_connection(self, is_connected: bool) -> None:
        self.is_connected = is_connected
        self._first_contact_by = None
        self._is_known.set()
