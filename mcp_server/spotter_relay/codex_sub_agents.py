"""Codex starts a relay for each sub-agent. This passes their hooks to the conversation's, so one worker serves all."""

from __future__ import annotations

import contextlib
import threading

from spotter_relay import channel
from spotter_relay.paths import spotter_home
from spotter_relay.relay import Relay
from spotter_relay.wire import HOOK_TOOL, Message, member


class Router:
    def __init__(self, relay: Relay) -> None:
        self._relay = relay
        self._is_listening = False

    def take(self, message: Message) -> None:
        """Take a message from the host."""
        params = member(message, "params")
        session = member(params, "arguments").get("session_id") if params.get("name") == HOOK_TOOL else None
        thread = member(params, "_meta").get("threadId")
        if session and thread and thread != session:
            threading.Thread(target=self._pass_on, args=(message, str(session)), daemon=True).start()
            return
        self._relay.post(message)
        if session and not self._is_listening:
            self._is_listening = True
            with contextlib.suppress(OSError):  # Each sub-agent then starts a worker of its own.
                self._relay.listen(spotter_home(), str(session))

    def _pass_on(self, message: Message, session: str) -> None:
        connection = channel.connect(spotter_home(), session)
        answer = channel.call_tool(connection, message["params"]) if connection else {}
        if "result" in answer:
            self._relay.answer({**answer, "id": message.get("id")})
        else:
            self._relay.post(message)
