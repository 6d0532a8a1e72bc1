"""Reads the relay's messages, and answers each call from a task of its own."""

import contextlib
import importlib
import logging
import math
import time
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

import anyio
from anyio import to_thread

from spotter.app import App
from spotter.command_line import command
from spotter.support.tasks import Task
from spotter_relay.wire import (
    BRIDGE_TOOL,
    FOLDER,
    HOOK_TOOL,
    IS_SPARE,
    MORE_TIME,
    NO_REPLY,
    SENT_AT,
    TIMEOUT,
    Message,
    decode,
    encode,
    member,
    text_result,
)

STUCK_SECONDS = 25  # No host waits longer for a hook.


class OpenCall(NamedTuple):
    task: Task
    tool: str
    started_at: float


class Dispatcher:
    def __init__(self, app: App, output: BinaryIO) -> None:
        self._app = app
        self._output = output
        self._open_calls: dict[int | str, OpenCall] = {}
        self._is_warm = False

    async def serve(self, stream: BinaryIO) -> None:
        """Answer the relay's messages until they end."""
        async for line in anyio.wrap_file(stream):
            if message := decode(line):
                await self._dispatch(message)
        for call in self._open_calls.values():
            call.task.cancel()

    async def _dispatch(self, message: Message) -> None:
        params = member(message, "params")
        if not self._is_warm and not params.get(IS_SPARE):
            self._is_warm = True
            self._app.warm_up()
        if message.get("method") == "tools/call":
            await self._start_call(message["id"], params)
        elif message.get("method") == "notifications/cancelled":
            key = params.get("requestId")
            if isinstance(key, int | str) and key in self._open_calls:
                self._open_calls.pop(key).task.cancel()
        elif "id" in message:
            self._answer_ping(message["id"], params)

    async def _start_call(self, key: int | str, params: Message) -> None:
        tool = str(params.get("name"))
        if tool in (HOOK_TOOL, BRIDGE_TOOL) and member(params, "arguments").get(NO_REPLY):
            # The host did not wait for this hook, so finish it before reading on, or the next hook could overtake it.
            await self._answer_call(key, tool, params)
            return
        task = self._app.tasks.start(self._answer_call, key, tool, params)
        self._open_calls[key] = OpenCall(task, tool, anyio.current_time())

    def _answer_ping(self, key: int | str, params: Message) -> None:
        """Answer the relay's ping, unless a hook is stuck. If the relay gets no answer, it starts another worker."""
        if notice := params.get("notice"):
            self._app.failures.tell(notice)
        for call in self._open_calls.values():
            if call.tool == HOOK_TOOL and anyio.current_time() - call.started_at > STUCK_SECONDS:
                return
        self._send({"id": key, "result": {}})

    async def _answer_call(self, key: int | str, tool: str, params: Message) -> None:
        arguments = member(params, "arguments")
        try:
            if tool == HOOK_TOOL or (tool == BRIDGE_TOOL and "session_id" in arguments):
                ask_for_time = partial(self._ask_for_time, key)
                result = text_result(await self._app.handle(arguments, _seconds_left(arguments), ask_for_time))
            elif tool == BRIDGE_TOOL:
                result = text_result(await self._app.answer_module(arguments, _seconds_left(arguments)))
            else:
                result = await self._call_users_tool(tool, params)
        except Exception as error:  # Every call must get an answer.
            logging.exception("a call to %s failed", tool)
            text = f"Spotter failed ({type(error).__name__}). Run {command('diagnostics logs')}."
            result = text_result(text, is_error=True)
        self._open_calls.pop(key, None)
        self._send({"id": key, "result": result})

    async def _call_users_tool(self, tool: str, params: Message) -> Message:
        # Import in a thread: most conversations call no tool, and hooks must not wait the second that it takes.
        await to_thread.run_sync(importlib.import_module, "spotter_mcp.tools")
        from spotter_mcp import tools

        self._app.assume_folder(Path(str(params.get(FOLDER))))
        return await tools.answer(self._app, tool, member(params, "arguments"))

    def _ask_for_time(self, key: int | str, seconds: float) -> None:
        self._send({"method": MORE_TIME, "params": {"id": key, "seconds": seconds}})

    def _send(self, message: Message) -> None:
        with contextlib.suppress(OSError):  # The relay is gone, and our input ends next.
            self._output.write(encode(message))
            self._output.flush()


def _seconds_left(arguments: Message) -> float:
    if arguments.get(NO_REPLY):
        return math.inf
    unread_for = time.time() - arguments[SENT_AT]
    return float(arguments[TIMEOUT] - unread_for)
