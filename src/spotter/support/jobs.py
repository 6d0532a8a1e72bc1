"""Work on other threads."""

import threading
import time
from collections.abc import Callable, Sequence

Job = Callable[[], object]

# Work that a hook sets off takes a core, which the host needs first to send its request.
HOST_FIRST_SECONDS = 0.06


class Jobs:
    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self._on_error = on_error
        self._threads: set[threading.Thread] = set()
        self._finishing = threading.Event()

    def start(self, job: Job, after: float = 0) -> threading.Thread:
        return self._start_in_order([job], after)

    def start_after_reply(self, jobs: Sequence[Job]) -> None:
        """One after another, once the host has had a moment with the reply. A failure does not stop the next."""
        if jobs:
            self._start_in_order(jobs, HOST_FIRST_SECONDS)

    def announce_end(self) -> None:
        self._finishing.set()

    def is_finishing_within(self, seconds: float) -> bool:
        """Wait that long to see whether the process is told to end."""
        return self._finishing.wait(seconds)

    def finish(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while self._threads and time.monotonic() < deadline:
            time.sleep(0.01)

    def _start_in_order(self, jobs: Sequence[Job], after: float) -> threading.Thread:
        def run() -> None:
            time.sleep(after)
            for job in jobs:
                try:
                    job()
                except Exception as error:  # A thread has no caller to raise to.
                    self._on_error(error)
            self._threads.discard(thread)

        thread = threading.Thread(target=run, daemon=True)
        self._threads.add(thread)
        thread.start()
        return thread
