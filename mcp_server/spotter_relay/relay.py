"""Routes messages between host and worker, and answers for a worker that is absent or late."""

from __future__ import annotations

import json
import math
import queue
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from spotter_relay.paths import SERVER_DIR
from spotter_relay.supervisor import GOES_ON, Outage, Supervisor
from spotter_relay.wire import (
    BRIDGE_TOOL,
    COMMAND_EVENT,
    ENTERED_EVENT,
    FOLDER,
    HOOK_TOOL,
    IS_SPARE,
    LINE_BYTES,
    MORE_TIME,
    NO_REPLY,
    SENT_AT,
    TIMEOUT,
    WAS_CUT,
    Message,
    member,
    text_result,
)
from spotter_relay.worker import Worker

if TYPE_CHECKING:
    from spotter_relay.channel import Channel

HOOK_SECONDS = 5.0  # Unless the hook's input names its own timeout.
TOOL_SECONDS = 120.0
START_SECONDS = 60.0
PING_SECONDS = 5.0
IDLE_SECONDS = 570.0  # Leaves time for the last polls and the worker's exit within ten minutes.
IDLE_SECONDS_AFTER_TOOL = 45.0  # Only an exit frees the 50 MB that the MCP SDK takes to serve a tool.
POLL_SECONDS = 0.25
PROTOCOLS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
PING_ID = "spotter-relay-ping"
SLOW_START = Outage("slow", f"Spotter is still starting, so it skipped an audit. {GOES_ON}.")
LATE = Outage("late", "Spotter did not answer in time. Try again.")
RESULT_FOLLOWS = "Spotter is slow to answer. It will show the result with your next prompt."
BRIDGE_LISTING = {
    "name": BRIDGE_TOOL,
    "description": "Private to Spotter's hooks module.",
    "inputSchema": {"type": "object"},
    "_meta": {"ui": {"visibility": ["app"]}},
}
HIDES_APP_TOOLS_SINCE = [2, 1, 290]  # An older Claude Code would show the bridge's tool to the model.


class HostCall(NamedTuple):
    message: Message
    is_hook: bool
    """Whether the call is from a hook or the hooks module, as opposed to the model."""
    received_at: float
    """A wall-clock time, unlike `deadline`, so that the worker can tell how long the user has waited."""
    deadline: float

    @property
    def arguments(self) -> Message:
        return member(member(self.message, "params"), "arguments")

    @property
    def is_from_module(self) -> bool:
        return member(self.message, "params").get("name") == BRIDGE_TOOL

    @property
    def is_command(self) -> bool:
        """Whether the call is a Spotter command from the hooks module, whose answer the user is waiting for."""
        return self.arguments.get("event") == COMMAND_EVENT

    @property
    def needs_no_reply(self) -> bool:
        """Whether the host ignores this hook's answer. It must still get one in time, or it shows an error."""
        return self.is_hook and bool(self.arguments.get(NO_REPLY))

    def for_worker(self) -> Message:
        """Build the message for the worker. A hook's arguments gain its timing and the host's `_meta`."""
        if not self.is_hook:
            return self.message
        params = member(self.message, "params")
        arguments = {**self.arguments, TIMEOUT: self.deadline - time.monotonic(), "meta": member(params, "_meta")}
        arguments[SENT_AT] = time.time()
        arguments["received_at"] = self.received_at
        return {**self.message, "params": {**params, "arguments": arguments}}


class Relay:
    """Stands between the host and the worker. Other threads `post` to the one that calls `run`."""

    def __init__(self, home: Path, host: str, answer: Callable[[Message], None], is_inside_judge: bool) -> None:
        self._inbox: queue.SimpleQueue[tuple[Worker | None, Message | None]] = queue.SimpleQueue()
        self._write_to_host = answer
        self._channel: Channel | None = None
        self._is_inside_judge = is_inside_judge
        self._supervisor = Supervisor(home, host, lambda worker, message: self._inbox.put((worker, message)))
        self._version = json.loads((SERVER_DIR.parent / ".claude-plugin" / "plugin.json").read_bytes())["version"]
        self._tools = json.loads((SERVER_DIR / "tools.json").read_bytes())
        self._lists_bridge = False
        self._latest_folder = ""
        self._calls: dict[int | str, HostCall] = {}
        self._told_outages: set[str] = set()
        self._notice_for_next_worker = ""
        """Why the last worker was replaced, if no hook was open to tell the user. The next worker tells them."""
        self._starting_since: float | None = None
        self._pinged_at: float | None = None
        """When a late worker was pinged to see whether it is alive. None once it has answered."""
        self._has_served_a_tool = False
        self._is_next_worker_a_spare = False
        # Codex starts a server for every sub-agent too, so there a worker starts only when it is called for.
        self._last_call_at = -math.inf if host == "codex" else time.monotonic()

    def post(self, message: Message | None) -> None:
        """Hand over a message from the host, or None at the end of its input. Any thread may call this."""
        self._inbox.put((None, message))

    def listen(self, home: Path, session: str) -> None:
        """Also take the hooks that other processes send for this session. Raises `OSError`."""
        from spotter_relay.channel import Channel  # It would add megabytes to a relay that does not need it.

        self._channel = Channel(home, session, self.post)
        self._channel.start()

    def answer(self, message: Message) -> None:
        if not (self._channel and self._channel.answer(message)):
            self._write_to_host(message)

    def run(self) -> None:
        """Serve until the host's input ends."""
        while True:
            try:
                sender, message = self._inbox.get(timeout=self._seconds_to_next_check())
            except queue.Empty:
                pass
            else:
                if sender is None:
                    if message is None:
                        return
                    self._from_host(message)
                elif sender is self._supervisor.worker:
                    self._from_worker(sender, message)
            self._expire_calls()
            self._check_worker()

    @property
    def _ready_worker(self) -> Worker | None:
        return self._supervisor.worker if self._starting_since is None else None

    def _from_host(self, message: Message) -> None:
        method = message.get("method")
        params = member(message, "params")
        if method == "notifications/cancelled":
            self._calls = {key: call for key, call in self._calls.items() if key != params.get("requestId")}
            if self._ready_worker:
                self._ready_worker.send(message)
        elif method is None or "id" not in message:
            return
        elif method == "tools/call":
            self._accept_call(message, params)
        elif method == "initialize":
            asked = params.get("protocolVersion")
            self._lists_bridge = _hides_app_tools(member(params, "clientInfo"))
            greeting: Message = {
                "protocolVersion": asked if asked in PROTOCOLS else PROTOCOLS[-1],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "spotter", "version": self._version},
            }
            self.answer({"id": message["id"], "result": greeting})
        elif method == "tools/list":
            tools = [*self._tools, BRIDGE_LISTING] if self._lists_bridge else self._tools
            self.answer({"id": message["id"], "result": {"tools": tools}})
        elif method == "ping":
            self.answer({"id": message["id"], "result": {}})
        else:  # For `server/discover`, this makes the host fall back to `initialize`.
            self.answer({"id": message["id"], "error": {"code": -32601, "message": "Method not found"}})

    def _accept_call(self, message: Message, params: Message) -> None:
        is_hook = params.get("name") in (HOOK_TOOL, BRIDGE_TOOL)
        if self._is_inside_judge:
            text = "" if is_hook else "Spotter is off inside a judge's process."
            return self.answer({"id": message["id"], "result": text_result(text, is_error=not is_hook)})
        if message.get(WAS_CUT) and not is_hook:
            text = f"That call is over {LINE_BYTES // 2**20} MB, so nothing was done. Send less."
            return self.answer({"id": message["id"], "result": text_result(text, is_error=True)})
        arguments = member(params, "arguments")
        if is_hook:
            self._latest_folder = arguments.get("cwd") or self._latest_folder
        else:  # A new worker has seen no hook, so it does not know the folder.
            message = {**message, "params": {**params, FOLDER: self._latest_folder}}
            self._has_served_a_tool = True
        timeout = arguments.get(TIMEOUT)
        seconds = timeout if isinstance(timeout, (int, float)) else HOOK_SECONDS
        if not self._calls and not SERVER_DIR.exists():  # An update removed the worker's code, so imports would fail.
            self._supervisor.dismiss_worker()
        self._last_call_at = time.monotonic()
        deadline = self._last_call_at + (seconds if is_hook else TOOL_SECONDS)
        if is_hook and arguments.get("event") == ENTERED_EVENT and not self._ready_worker:
            # The prompt has waited for this worker once already. Let it go, and audit it when the worker is ready.
            message = {**message, "params": {**params, "arguments": {**arguments, NO_REPLY: True}}}
            deadline = self._last_call_at + START_SECONDS
        self._calls[message["id"]] = call = HostCall(message, is_hook, time.time(), deadline)
        if call.needs_no_reply:
            self.answer({"id": message["id"], "result": text_result("")})
        if self._ready_worker:
            self._ready_worker.send(call.for_worker())

    def _from_worker(self, worker: Worker, message: Message | None) -> None:
        if message is None:
            self._replace_worker("stopped")
        elif message.get("id") == PING_ID:
            self._on_ping_answered(worker)
        elif message.get("method") == MORE_TIME:
            self._extend_call(member(message, "params"))
        elif "method" not in message and message.get("id") in self._calls:
            self._last_call_at = time.monotonic()
            if self._calls[message["id"]].is_hook and ("error" in message or member(message, "result").get("isError")):
                self._answer_for_worker(message["id"], Outage("refused", f"Spotter could not read a hook. {GOES_ON}."))
            elif not self._calls.pop(message["id"]).needs_no_reply:
                self.answer(message)

    def _on_ping_answered(self, worker: Worker) -> None:
        if self._starting_since is not None:
            for call in self._calls.values():
                worker.send(call.for_worker())
        self._starting_since = self._pinged_at = None

    def _extend_call(self, notice: Message) -> None:
        if call := self._calls.get(notice["id"]):
            self._calls[notice["id"]] = call._replace(deadline=call.deadline + notice["seconds"])

    def _expire_calls(self) -> None:
        late = [key for key, call in self._calls.items() if call.deadline <= time.monotonic()]
        worker = self._ready_worker
        for key in late:
            self._answer_for_worker(key, LATE if worker else SLOW_START)
        if late and worker and self._pinged_at is None:
            self._pinged_at = time.monotonic()
            worker.send({"id": PING_ID, "method": "ping"})

    def _check_worker(self) -> None:
        now = time.monotonic()
        supervisor = self._supervisor
        idle_for = 0 if self._calls else now - self._last_call_at
        if self._is_inside_judge or idle_for > IDLE_SECONDS:
            supervisor.dismiss_worker()
        elif self._has_served_a_tool and idle_for > IDLE_SECONDS_AFTER_TOOL:
            supervisor.dismiss_worker()  # Another takes its place at the next check.
            self._has_served_a_tool = False
            self._is_next_worker_a_spare = True
        elif supervisor.worker is None:
            if worker := supervisor.try_start():
                self._starting_since = now
                self._pinged_at = None
                greeting = {"notice": self._notice_for_next_worker, IS_SPARE: self._is_next_worker_a_spare}
                worker.send({"id": PING_ID, "method": "ping", "params": greeting})
                self._notice_for_next_worker = ""
                self._is_next_worker_a_spare = False
            else:
                for key in list(self._calls):
                    self._answer_for_worker(key, supervisor.outage or SLOW_START)
        elif self._starting_since is not None and now - self._starting_since > START_SECONDS:
            self._replace_worker("did not start")
        elif self._pinged_at is not None and now - self._pinged_at > PING_SECONDS:
            self._replace_worker("did not answer in time")
            if "worker" not in self._told_outages:
                self._told_outages.add("worker")
                self._notice_for_next_worker = "Its worker did not answer in time, and was replaced."

    def _replace_worker(self, what_happened: str) -> None:
        outage = self._supervisor.discard_worker(what_happened)
        self._starting_since = None
        for key in list(self._calls):
            self._answer_for_worker(key, outage)

    def _answer_for_worker(self, key: int | str, outage: Outage) -> None:
        call = self._calls.pop(key)
        if call.needs_no_reply:
            return
        if not call.is_hook:
            result = text_result(outage.text, is_error=True)
        elif call.is_command:
            text = RESULT_FOLLOWS if outage is LATE else f"Spotter could not run this command. {outage.text}"
            result = text_result(json.dumps({"systemMessage": text}))
        elif call.is_from_module or outage is LATE or outage.kind in self._told_outages:
            result = text_result("")
        else:
            self._told_outages.add(outage.kind)
            result = text_result(json.dumps({"systemMessage": outage.text}))
        self.answer({"id": key, "result": result})

    def _seconds_to_next_check(self) -> float | None:
        idle_for = time.monotonic() - self._last_call_at
        if self._supervisor.worker is None:
            return None if self._is_inside_judge or idle_for > IDLE_SECONDS else POLL_SECONDS
        if self._calls or self._starting_since is not None or self._pinged_at is not None:
            return POLL_SECONDS
        limit = IDLE_SECONDS_AFTER_TOOL if self._has_served_a_tool else IDLE_SECONDS
        return max(limit - idle_for, POLL_SECONDS)


def _hides_app_tools(client: Message) -> bool:
    version = [int(number) for number in re.findall(r"\d+", str(client.get("version")))]
    return client.get("name") == "claude-code" and version >= HIDES_APP_TOOLS_SINCE
