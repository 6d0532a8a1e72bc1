"""The relay's end of one worker. Each direction has its own thread, so a stuck worker cannot stall the relay."""

from __future__ import annotations

import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import IO

from spotter_relay.paths import make_private_dir
from spotter_relay.wire import Message, decode, encode

LOG_BYTES = 1_000_000
LAST_SECONDS = 22  # How long a dismissed worker may live. It waits up to 19 s to store a verdict in flight.
_GUARD = f"""read -r line; waited=0
while kill -s 0 -- "-$1"; do
  [ $waited -lt {LAST_SECONDS} ] || {{ kill -s KILL -- "-$1"; exit; }}
  sleep 1; waited=$((waited + 1))
done"""
# Identifies the host's window across workers. A process id would not do, since those repeat in containers.
RELAY_ID = os.urandom(8).hex()
# glibc gives each thread a heap of its own and keeps them all, which costs a long conversation 40 MB.
_ONE_HEAP = {"MALLOC_ARENA_MAX": "1"}


def log_path(home: Path) -> Path:
    return home / "logs" / "worker.log"


class Worker:
    """A worker process. `report` is called with each of its messages, then with None when it has ended."""

    def __init__(self, command: list[str], home: Path, report: Report) -> None:
        make_private_dir(home, "logs")
        log = log_path(home)
        with contextlib.suppress(OSError):  # Windows cannot move a log that another worker has open.
            if log.stat().st_size > LOG_BYTES:
                log.replace(log.with_suffix(".old"))
        variables = {"SPOTTER_HOME": str(home), "SPOTTER_HOST_PID": str(os.getppid()), "SPOTTER_RELAY_ID": RELAY_ID}
        with log.open("ab") as errors:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=home,
                env={**_ONE_HEAP, **os.environ, **variables},
                start_new_session=True,  # It outlives the host's signals to store a verdict in flight.
            )
        self._guard = _start_guard(self._process.pid)
        assert self._process.stdin
        assert self._process.stdout
        self._outbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        threading.Thread(target=self._write, args=(self._process.stdin,), daemon=True).start()
        threading.Thread(target=self._read, args=(self._process.stdout, report), daemon=True).start()

    def send(self, message: Message) -> None:
        self._outbox.put(message)

    def dismiss(self) -> None:
        """Close the worker's input, so that it finishes its work and exits."""
        self._outbox.put(None)
        if self._guard and self._guard.stdin:
            self._guard.stdin.close()

    def kill(self) -> None:
        self.dismiss()
        if self._process.poll() is None:
            with contextlib.suppress(OSError):
                if sys.platform == "win32":
                    self._process.kill()
                else:
                    os.killpg(self._process.pid, signal.SIGKILL)

    def _write(self, sink: IO[bytes]) -> None:
        with contextlib.suppress(OSError), sink:  # `_read` reports the death.
            for message in iter(self._outbox.get, None):
                sink.write(encode(message))
                sink.flush()

    def _read(self, source: IO[bytes], report: Report) -> None:
        with contextlib.suppress(OSError), source:
            for line in source:
                if message := decode(line):
                    report(self, message)
        report(self, None)
        self._process.wait()
        if self._guard:
            self._guard.kill()
            self._guard.wait()


Report = Callable[[Worker, "Message | None"], None]


def _start_guard(worker_pid: int) -> subprocess.Popen[bytes] | None:
    """Start a shell that kills the worker `LAST_SECONDS` after the relay dismisses it or is itself killed."""
    if sys.platform == "win32":
        return None
    command = ["/bin/sh", "-c", _GUARD, "spotter-guard", str(worker_pid)]
    quiet = subprocess.DEVNULL
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, cwd="/", start_new_session=True)
