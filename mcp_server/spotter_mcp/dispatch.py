"""Answers one relay."""

import contextlib
import logging
import math
import threading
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


class Dispatcher:
    def __init__(self, app: App, output: BinaryIO) -> None:
        self._app, self._output = app, output
        self._writing = threading.Lock()
        self._waiting: dict[object, Deadline] = {}

    def serve(self, lines: Iterable[bytes]) -> None:
        pool = ThreadPoolExecutor(CALLS_AT_ONCE)
        for message in filter(None, map(decode, lines)):
            params = member(message, "params")
            if message.get("method") == "tools/call":
                patience = member(params, "arguments").get("patience", math.inf)  # The relay times the rest.
                self._waiting[message["id"]] = Deadline(patience, partial(self._ask_for_time, message["id"]))
                if member(params, "arguments").get("unseen"):  # The host did not wait, so we keep the order.
                    self._call(message["id"], params)
                else:
                    pool.submit(self._call, message["id"], params)
            elif message.get("method") == "notifications/cancelled":
                self._waiting.get(params.get("requestId"), Deadline()).cancel()
            elif "id" in message:  # The relay's ping, which tells it that we have started.
                self._send({"id": message["id"], "result": {}})
        for deadline in list(self._waiting.values()):
            deadline.cancel()
        pool.shutdown(wait=False)

    def _call(self, key: int | str, params: Message) -> None:
        name, arguments = str(params.get("name")), member(params, "arguments")
        try:
            if name == HOOK_TOOL:
                result = text_result(self._app.handle(arguments, self._waiting[key]))
            elif name == COURIER_TOOL:
                result = text_result(self._app.meet_courier(arguments, self._waiting[key]))
            else:
                from spotter_mcp import user_tools  # Most conversations call none.

                self._app.assume_folder(Path(str(params.get(FOLDER))))
                result = user_tools.answer(self._app, name, arguments, self._waiting[key])
        except Exception as error:  # A pool's thread has no caller to raise to.
            logging.exception("a call to %s failed", name)
            text = f"Spotter failed ({type(error).__name__}). Run {command('diagnostics logs')}."
            result = text_result(text, is_error=True)
        self._waiting.pop(key, None)
        self._send({"id": key, "result": result})

    def _ask_for_time(self, key: int | str, seconds: float) -> None:
        self._send({"method": MORE_TIME, "params": {"id": key, "seconds": seconds}})

    def _send(self, message: Message) -> None:
        with self._writing, contextlib.suppress(OSError):  # The relay is gone, and our input ends next.
            self._output.write(encode(message))
            self._output.flush()
