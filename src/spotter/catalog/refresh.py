"""Decides which servers to probe, and probes each once however many conversations want it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from filelock import FileLock, Timeout

from spotter.catalog.sources import Server
from spotter.store import caches
from spotter.store.caches import Probe
from spotter.store.database import Database
from spotter.store.retention import DAY

MAX_AGE_SECONDS = 7 * DAY
AT_ONCE = 16

Progress = Callable[[Server, Probe], None]


@dataclass(frozen=True)
class Job:
    server: Server
    last: Probe | None
    sought: str
    """Identifies the tools that the transcript shows and the last list lacks."""

    @property
    def is_due(self) -> bool:
        if self.last is None:
            return True
        age = time.time() - self.last.attempted_at
        if self.sought and self.sought != self.last.sought:
            return True
        lacks_tools = self.last.failure and (self.sought or not self.last.listed_at)
        return age > (DAY if lacks_tools else MAX_AGE_SECONDS)

    @property
    def is_worth_asking_for(self) -> bool:
        """When the user asks for a refresh, a server that failed gets another try."""
        return self.is_due or bool(self.last and self.last.failure)


def run(db: Database, jobs: Sequence[Job], progress: Progress | None = None) -> None:
    import anyio

    from spotter.catalog.probe import probe  # The SDK's client is slow to import and rarely needed.

    locks = db.home / "locks"
    locks.mkdir(mode=0o700, exist_ok=True)

    async def attend(job: Job, limiter: anyio.Semaphore) -> None:
        fingerprint = job.server.fingerprint
        lock = FileLock(locks / fingerprint[:24], timeout=0)
        async with limiter:
            while not _try_acquire(lock):  # Its holder is bounded by the probe's own deadline.
                await anyio.sleep(0.1)
            try:
                result = caches.load_probe(db, fingerprint)
                if result is None or result == job.last:  # Nobody else did the work while we waited.
                    result = _keep_last_list(await probe(job.server.connection), job)
                    caches.save_probe(db, fingerprint, result)
            finally:
                lock.release()
        if progress:
            progress(job.server, result)

    async def attend_all() -> None:
        limiter = anyio.Semaphore(AT_ONCE)
        async with anyio.create_task_group() as group:
            for job in {job.server.fingerprint: job for job in jobs}.values():
                group.start_soon(attend, job, limiter)

    anyio.run(attend_all)


def _try_acquire(lock: FileLock) -> bool:
    try:
        lock.acquire()
    except Timeout:
        return False
    return True


def _keep_last_list(result: Probe, job: Job) -> Probe:
    if result.failure and job.last:
        result = replace(job.last, attempted_at=result.attempted_at, failure=result.failure)
    return replace(result, sought=job.sought)
