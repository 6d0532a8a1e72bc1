"""Probes each MCP server once, however many conversations want it. A child process bears the cost in memory."""

import pickle
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream
from filelock import FileLock, Timeout

from spotter.catalog.sources import Connection, Server
from spotter.command_line import command
from spotter.settings import empty_folder
from spotter.store import caches
from spotter.store.caches import Probe
from spotter.store.database import Database
from spotter.store.retention import DAY
from spotter.support.processes import own_module

MAX_AGE_SECONDS = 7 * DAY

Progress = Callable[[Server, Probe], None]

SIZE_BYTES = 8
"""Each result comes as its size, and then a pickle."""


@dataclass(frozen=True)
class ProbeJob:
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
        """Whether a refresh that the user asked for covers it. A server that failed gets another try."""
        return self.is_due or bool(self.last and self.last.failure)


async def run_probes(db: Database, jobs: Sequence[ProbeJob], progress: Progress = lambda server, probe: None) -> None:
    locks = db.home / "locks"
    locks.mkdir(mode=0o700, exist_ok=True)
    empty_folder(db.home).mkdir(mode=0o700, exist_ok=True)
    waiting = {job.server.fingerprint: job for job in jobs}
    while waiting:
        with ExitStack() as held:
            ours = []
            for fingerprint in list(waiting):
                with suppress(Timeout):  # Its holder is bounded by the probe's own deadline.
                    held.enter_context(FileLock(locks / fingerprint[:24], timeout=0))
                    ours.append(waiting.pop(fingerprint))
            await _attend(db, ours, progress)
        if waiting:
            await anyio.sleep(0.1)


async def _attend(db: Database, jobs: list[ProbeJob], progress: Progress) -> None:
    undone = []
    for job in jobs:
        stored = caches.load_probe(db, job.server.fingerprint)
        if stored is None or stored == job.last:
            undone.append(job)
        else:  # Someone else did the work while we waited.
            progress(job.server, stored)

    def save(number: int, probe: Probe) -> None:
        job = undone[number]
        result = _keep_last_list(probe, job)
        caches.save_probe(db, job.server.fingerprint, result)
        progress(job.server, result)

    if undone:
        await probe_all([job.server.connection for job in undone], save)


def _keep_last_list(result: Probe, job: ProbeJob) -> Probe:
    if result.failure and job.last:
        result = replace(job.last, attempted_at=result.attempted_at, failure=result.failure)
    return replace(result, sought=job.sought)


async def probe_all(connections: Sequence[Connection], on_result: Callable[[int, Probe], None]) -> None:
    """Probe the servers. Each result is reported as it comes, with its place in `connections`."""
    unanswered = set(range(len(connections)))
    # In a session of its own, so that it outlives a signal to us. Its input closes then, and it ends its servers.
    child = await anyio.open_process(own_module("spotter.catalog.probe_client"), stderr=None, start_new_session=True)
    assert child.stdin
    assert child.stdout
    results = BufferedByteReceiveStream(child.stdout)
    try:
        with suppress(anyio.BrokenResourceError, anyio.IncompleteRead):  # It died, and the rest are failures.
            await child.stdin.send(pickle.dumps(list(connections)))
            while unanswered:
                size = int.from_bytes(await results.receive_exactly(SIZE_BYTES))
                number, probe = pickle.loads(await results.receive_exactly(size))
                unanswered.remove(number)
                on_result(number, probe)
    finally:
        with anyio.CancelScope(shield=True):
            await child.aclose()
    for number in unanswered:
        failure = f"Spotter's own probe stopped. Run {command('db refresh')} to see why"
        on_result(number, Probe(time.time(), failure=failure))
