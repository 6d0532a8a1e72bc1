"""Answers the relay.

Hooks skip the SDK: importing it takes most of a second and 37 MB, and its dispatch costs more than the hook
itself. It is loaded for the first of the user's tools, which it validates and serves.
"""

import contextlib
import logging
import threading
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, BinaryIO

from spotter.audit.pacing import Patience
from spotter.watcher import Watcher
from spotter_relay.wire import HOOK_TOOL, Message, decode, encode, member, text_result

if TYPE_CHECKING:
    from spotter_mcp.server import SpotterServer

CALLS_AT_ONCE = 16


class Dispatcher:
    def __init__(self, watcher: Watcher, output: BinaryIO) -> None:
        self._watcher, self._output = watcher, output
        self._writing = threading.Lock()
        self._waiting: dict[object, Patience] = {}

    def serve(self, lines: Iterable[bytes]) -> None:
        pool = ThreadPoolExecutor(CALLS_AT_ONCE)
        for message in filter(None, map(decode, lines)):
            params = member(message, "params")
            if message.get("method") == "tools/call":
                self._waiting[message["id"]] = Patience(member(params, "arguments").get("patience", 10))
                if member(params, "arguments").get("unseen"):  # The host did not wait, so we keep the order.
                    self._call(message["id"], params)
                else:
                    pool.submit(self._call, message["id"], params)
            elif message.get("method") == "notifications/cancelled":
                self._waiting.get(params.get("requestId"), Patience()).give_up()
            elif "id" in message:  # The relay's ping, which tells it that we have started.
                self._send({"id": message["id"], "result": {}})
        for patience in list(self._waiting.values()):
            patience.give_up()

    @cached_property
    def _server(self) -> "SpotterServer":
        from spotter_mcp.server import SpotterServer

        return SpotterServer(self._watcher)

    def _call(self, key: int | str, params: Message) -> None:
        name, arguments = str(params.get("name")), member(params, "arguments")
        try:
            if name == HOOK_TOOL:
                result = text_result(self._watcher.handle(arguments, self._waiting[key]))
            else:
                result = self._server.answer(name, arguments)
        except Exception as error:  # A pool's thread has no caller to raise to.
            logging.exception("a call to %s failed", name)
            result = text_result(f"Spotter failed ({type(error).__name__}). Run `spotter diagnostics logs`.", True)
        self._waiting.pop(key, None)
        self._send({"id": key, "result": result})

    def _send(self, message: Message) -> None:
        with self._writing, contextlib.suppress(BrokenPipeError):  # The relay is gone, and our input ends next.
            self._output.write(encode(message))
            self._output.flush()
