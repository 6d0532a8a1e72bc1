"""A child process that talks in lines of JSON."""

import json
import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from spotter.support.processes import OUTPUT_BYTES, end_group, ending_group_if_we_die

Message = dict[str, Any]
ERROR_BYTES = 2000


class ProcessEndedError(Exception):
    """Its text is the last that the process said."""


class JsonProcess:
    """Its pipes have their own threads, so a process that stops reading cannot hold us past a deadline."""

    def __init__(self, command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        self._cleanup = cleanup = ExitStack()
        self._errors = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=self._errors, cwd=cwd, env=env, start_new_session=True
        )
        cleanup.enter_context(ending_group_if_we_die(self._process.pid))
        self._outbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._inbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        threading.Thread(target=self._write, daemon=True).start()
        threading.Thread(target=self._read, daemon=True).start()

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def send(self, message: Message) -> None:
        self._outbox.put(message)

    def read_until(self, is_last: Callable[[Message], bool], deadline: float) -> list[Message]:
        """`deadline` is on the monotonic clock. Raises `TimeoutError` or `ProcessEndedError`."""
        messages: list[Message] = []
        while not messages or not is_last(messages[-1]):
            try:
                message = self._inbox.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                raise TimeoutError from None
            if message is None:
                raise ProcessEndedError(self._last_words())
            if time.monotonic() > deadline:
                raise TimeoutError
            messages.append(message)
        return messages

    def end(self) -> None:
        """Returns at once, since ending it gently can take seconds."""
        self._outbox.put(None)
        threading.Thread(target=self._end, daemon=True).start()

    def _end(self) -> None:
        with self._cleanup:
            end_group(self._process)

    def _last_words(self) -> str:
        self._errors.seek(max(self._errors.seek(0, 2) - ERROR_BYTES, 0))
        return self._errors.read().decode("utf-8", "replace").strip() or "it ended without a word"

    def _write(self) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:  # `_read` reports its end.
            for message in iter(self._outbox.get, None):
                pipe.write(json.dumps(message).encode() + b"\n")
                pipe.flush()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            for line in iter(partial(pipe.readline, OUTPUT_BYTES), b""):
                with suppress(ValueError):  # A wrapper script may print a banner.
                    if isinstance(message := json.loads(line), dict):
                        self._inbox.put(message)
        self._inbox.put(None)
