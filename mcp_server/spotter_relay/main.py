"""The relay's entry point. It also builds the worker's environment, and runs the `spotter` command in it."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from spotter_relay.environment import Environment, module_command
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
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The host ends the relay with SIGINT: print no traceback.
    is_inside_judge = any(os.environ.get(marker) for marker in JUDGE_MARKERS)
    host = options.get("--host", "claude")
    relay = Relay(spotter_home(), host, _write_to_host, is_inside_judge)
    take = _wire_up(relay, host)
    threading.Thread(target=_read_from_host, args=(relay, take), daemon=True).start()
    try:
        relay.run()
    except BrokenPipeError:
        os._exit(0)  # The host is gone, and a normal exit would wait on the thread that reads from it.


def _build(home: Path) -> None:
    problem = Environment(home).build()
    sys.stdout.buffer.write((problem or "").encode("utf-8", "replace"))
    sys.exit(bool(problem))


def _wire_up(relay: Relay, host: str) -> Callable[[Message], None]:
    """Set up the ways by which this host's hooks reach the relay. Return the function that takes its messages."""
    if host == "codex":
        from spotter_relay.codex_sub_agents import Router

        return Router(relay).take
    if host == "copilot":
        try:
            relay.listen(spotter_home(), os.environ.get("COPILOT_AGENT_SESSION_ID", ""))
        except OSError as error:  # No hook could reach the relay, so only the host can tell the user.
            sys.exit(f"Spotter cannot listen to its hooks: {error}. Check that {spotter_home()} is writable.")
    return relay.post


def _read_from_host(relay: Relay, take: Callable[[Message], None]) -> None:
    try:
        for message in messages(sys.stdin.buffer):
            take(message)
    finally:
        relay.post(None)


def _write_to_host(message: Message) -> None:
    sys.stdout.buffer.write(encode(message))
    sys.stdout.buffer.flush()


def run_command(arguments: list[str]) -> NoReturn:
    home = spotter_home()
    python = os.environ.get("SPOTTER_WORKER_PYTHON") or _built_python(home)
    command = [*module_command(python, "spotter"), *arguments]
    env = {**os.environ, "SPOTTER_HOME": str(home)}
    if sys.platform == "win32":  # Windows has no `exec`, and Python's imitation can crash.
        sys.exit(subprocess.call(command, env=env))
    os.execvpe(python, command, env)


def _built_python(home: Path) -> str:
    environment = Environment(home)
    if not environment.is_ready():
        print(f"Spotter is setting itself up in {home}, once. That takes about a minute.", file=sys.stderr, flush=True)
        if problem := environment.build():
            sys.exit(f"spotter: Spotter could not set itself up: {problem}.")
        environment.publish()
    return str(environment.python)
