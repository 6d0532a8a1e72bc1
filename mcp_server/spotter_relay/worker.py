"""One worker process. Its pipes have their own threads, so a stuck worker cannot stall the relay."""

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

from spotter_relay.paths import make_private_dir
from spotter_relay.wire import Message, decode, encode

LOG_BYTES = 1_000_000
# Tells which conversations shared a window, across workers. Process ids repeat in containers.
RELAY_ID = os.urandom(8).hex()
# glibc gives each thread a heap of its own and keeps them all, which costs a long conversation 40 MB.
_ONE_HEAP = {"MALLOC_ARENA_MAX": "1"}


def log_path(home: Path) -> Path:
    return home / "logs" / "worker.log"


class Worker:
    """Calls `report` with each message, then with None when the process has ended."""

    def __init__(self, command: list[str], home: Path, report: Callable[[Worker, Message | None], None]):
        make_private_dir(home, "logs")
        log = log_path(home)
        with contextlib.suppress(OSError):  # Windows cannot move a log that another worker has open.
            if log.stat().st_size > LOG_BYTES:
                log.replace(log.with_suffix(".old"))
        facts = {"SPOTTER_HOME": str(home), "SPOTTER_HOST_PID": str(os.getppid()), "SPOTTER_RELAY_ID": RELAY_ID}
        with log.open("ab") as errors:
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                cwd=home,
                env={**_ONE_HEAP, **os.environ, **facts},
                start_new_session=True,  # It outlives the host's signals to store a verdict in flight.
            )
        self._outbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        threading.Thread(target=self._write, daemon=True).start()
        threading.Thread(target=self._read, args=(report,), daemon=True).start()

    def send(self, message: Message) -> None:
        self._outbox.put(message)

    def dismiss(self) -> None:
        """End its input: it finishes its work and exits."""
        self._outbox.put(None)

    def kill(self) -> None:
        self.dismiss()
        if self._process.poll() is None:
            with contextlib.suppress(OSError):
                if sys.platform == "win32":
                    self._process.kill()
                else:
                    os.killpg(self._process.pid, signal.SIGKILL)

    def _write(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as pipe:  # `_read` reports the death.
            for message in iter(self._outbox.get, None):
                pipe.write(encode(message))
                pipe.flush()

    def _read(self, report: Callable[[Worker, Message | None], None]) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            for line in pipe:
                if message := decode(line):
                    report(self, message)
        report(self, None)
        self._process.wait()
