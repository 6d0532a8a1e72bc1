"""Work that no hook waits for."""

import threading
import time
from collections.abc import Callable

# Work that a hook sets off takes a core, which the host needs first to send its request.
HOST_FIRST_SECONDS = 0.06


class Background:
    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self._on_error = on_error
        self._threads: set[threading.Thread] = set()

    def start(self, job: Callable[[], object], after: float = 0) -> threading.Thread:
        def run() -> None:
            try:
                time.sleep(after)
                job()
            except Exception as error:  # A thread has no caller to raise to.
                self._on_error(error)
            finally:
                self._threads.discard(thread)

        thread = threading.Thread(target=run, daemon=True)
        self._threads.add(thread)
        thread.start()
        return thread

    def finish(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._threads and time.monotonic() < deadline:
            time.sleep(0.01)
