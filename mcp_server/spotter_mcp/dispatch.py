"""Answers one relay."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import BinaryIO

from spotter.app import App
from spotter.command_line import command
from spotter.support.deadline import Deadline
from spotter_relay.wire import COURIER_TOOL, FOLDER, HOOK_TOOL, MORE_TIME, Message, decode, encode, member, text_result

CALLS_AT_ONCE = 16
STUCK_SECONDS = 25  # No host waits longer for a hook.


class Dispatcher:
    def __init__(self, app: App, output: BinaryIO) -> None:
        self._app, self._output = app, output
        self._writing = threading.Lock()
        self._waiting: dict[object, Deadline] = {}
        self._hooks_begun_at: dict[object, float] = {}

    def serve(self, lines: Iterable[bytes]) -> None:
        pool = ThreadPoolExecutor(CALLS_AT_ONCE)
        for message in filter(None, map(decode, lines)):
            params = member(message, "params")
            if message.get("method") == "tools/call":
                self._accept(message["id"], params, pool)
            elif message.get("method") == "notifications/cancelled":
                self._cancel(params.get("requestId"))
            elif "id" in message:
                self._answer_ping(message["id"], params)
        for deadline in list(self._waiting.values()):
            deadline.cancel()
        pool.shutdown(wait=False)

    def _accept(self, key: int | str, params: Message, pool: ThreadPoolExecutor) -> None:
        if params.get("name") not in (HOOK_TOOL, COURIER_TOOL):
            self._waiting[key] = Deadline()  # Its arguments are the model's, and the relay times it.
            pool.submit(self._call, key, params)
            return
        arguments = member(params, "arguments")
        self._waiting[key] = Deadline(arguments["patience"], partial(self._ask_for_time, key))
        if params.get("name") == HOOK_TOOL:
            self._hooks_begun_at[key] = time.monotonic()
        if arguments.get("unseen"):  # The host did not wait, so we keep the order.
            self._call(key, params)
        else:
            pool.submit(self._call, key, params)

    def _cancel(self, key: object) -> None:
        if isinstance(key, int | str) and (deadline := self._waiting.get(key)):
            deadline.cancel()

    def _answer_ping(self, key: int | str, params: Message) -> None:
        """The answer tells the relay that we work. With none it starts another worker."""
        if notice := params.get("notice"):
            self._app.failures.tell(notice)
        oldest = min(list(self._hooks_begun_at.values()), default=math.inf)
        if time.monotonic() - oldest < STUCK_SECONDS:
            self._send({"id": key, "result": {}})

    def _call(self, key: int | str, params: Message) -> None:
        name, arguments = str(params.get("name")), member(params, "arguments")
        try:
            if name == HOOK_TOOL:
                result = text_result(self._app.handle(arguments, self._waiting[key]))
            elif name == COURIER_TOOL:
                result = text_result(self._app.meet_courier(arguments, self._waiting[key]))
            else:
                from spotter_mcp import server  # Most conversations call none.

                self._app.assume_folder(Path(str(params.get(FOLDER))))
                result = server.answer(self._app, name, arguments, self._waiting[key])
        except Exception as error:  # A pool's thread has no caller to raise to.
            logging.exception("a call to %s failed", name)
            text = f"Spotter failed ({type(error).__name__}). Run {command('diagnostics logs')}."
            result = text_result(text, is_error=True)
        self._waiting.pop(key, None)
        self._hooks_begun_at.pop(key, None)
        self._send({"id": key, "result": result})

    def _ask_for_time(self, key: int | str, seconds: float) -> None:
        self._send({"method": MORE_TIME, "params": {"id": key, "seconds": seconds}})

    def _send(self, message: Message) -> None:
        with self._writing, contextlib.suppress(OSError):  # The relay is gone, and our input ends next.
            self._output.write(encode(message))
            self._output.flush()
