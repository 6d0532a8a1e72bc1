"""The relay's entry point: standard streams and signals."""

from __future__ import annotations

import os
import signal
import sys
import threading
from pathlib import Path

from spotter_relay.command import run_command
from spotter_relay.environment import Environment
from spotter_relay.paths import spotter_home
from spotter_relay.relay import Relay
from spotter_relay.wire import Message, encode, messages

# Set on a judge's process by us, by the Node Spotter or by Throughline. Auditing a judge would recurse.
JUDGE_MARKERS = (
    "SPOTTER_CHILD_BACKEND",
    "SPOTTER_PARENT_PID",
    "SPOTTER_BACKEND",
    "THROUGHLINE_IN_HAIKU_SUBPROCESS",
)


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["--command"]:
        run_command(arguments[1:])
    # No argparse: an unknown flag must not make the server exit.
    options = dict(zip(arguments[::2], arguments[1::2]))
    if "--build" in options:
        _build(Path(options["--build"]))
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The host's way to end us: no traceback.
    dormant = any(os.environ.get(marker) for marker in JUDGE_MARKERS)
    relay = Relay(spotter_home(), options.get("--host", "claude"), _write_to_host, dormant)
    threading.Thread(target=_read_from_host, args=(relay,), daemon=True).start()
    try:
        relay.run()
    except BrokenPipeError:
        os._exit(0)  # The host is gone, and a normal exit would wait on the thread that reads from it.


def _build(home: Path) -> None:
    problem = Environment(home).build()
    sys.stdout.buffer.write((problem or "").encode("utf-8", "replace"))
    sys.exit(bool(problem))


def _read_from_host(relay: Relay) -> None:
    try:
        for message in messages(sys.stdin.buffer):
            relay.inbox.put((None, message))
    finally:
        relay.inbox.put((None, None))


def _write_to_host(message: Message) -> None:
    sys.stdout.buffer.write(encode(message))
    sys.stdout.buffer.flush()
