"""Probes each MCP server once, however many conversations want it. Probes run in a child process, to save memory."""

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

LENGTH_PREFIX_BYTES = 8
"""The child process sends each result as its length, followed by a pickle."""


@dataclass(frozen=True)
class ProbeJob:
    server: Server
    last: Probe | None
    missing_tools_digest: str
    """A digest of the tools that the transcript shows and the last probe did not list. Empty if there are none."""

    @property
    def is_due(self) -> bool:
        if self.last is None:
            return True
        age = time.time() - self.last.attempted_at
        if self.missing_tools_digest and self.missing_tools_digest != self.last.sought:
            return True
        lacks_tools = self.last.failure and (self.missing_tools_digest or not self.last.listed_at)
        return age > (DAY if lacks_tools else MAX_AGE_SECONDS)

    @property
    def is_worth_asking_for(self) -> bool:
        """Whether a refresh that the user asks for probes this server. One that failed gets another try."""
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
                with suppress(Timeout):  # Another process holds the lock, at most until its probe times out.
                    held.enter_context(FileLock(locks / fingerprint[:24], timeout=0))
                    ours.append(waiting.pop(fingerprint))
            await _probe_locked(db, ours, progress)
        if waiting:
            await anyio.sleep(0.1)


async def _probe_locked(db: Database, jobs: list[ProbeJob], progress: Progress) -> None:
    pending = []
    for job in jobs:
        stored = caches.load_probe(db, job.server.fingerprint)
        if stored is None or stored == job.last:
            pending.append(job)
        else:  # Another process probed this server while we waited for the lock.
            progress(job.server, stored)

    def save(job: ProbeJob, probe: Probe) -> None:
        if probe.failure and job.last:  # Keep the tools from the last probe that worked.
            probe = replace(job.last, attempted_at=probe.attempted_at, failure=probe.failure)
        result = replace(probe, sought=job.missing_tools_digest)
        caches.save_probe(db, job.server.fingerprint, result)
        progress(job.server, result)

    if direct := [job for job in pending if not job.server.list_through_host]:
        await probe_all([job.server.connection for job in direct], lambda number, probe: save(direct[number], probe))
    for job in pending:
        if job.server.list_through_host:
            save(job, await job.server.list_through_host())


async def probe_all(connections: Sequence[Connection], on_result: Callable[[int, Probe], None]) -> None:
    """Probe the servers, and call `on_result` with each result as it arrives and its index in `connections`."""
    unanswered = set(range(len(connections)))
    # The child has its own session, so a signal that kills us spares it. Its stdin then closes and it ends its servers.
    child = await anyio.open_process(own_module("spotter.catalog.probe_client"), stderr=None, start_new_session=True)
    assert child.stdin
    assert child.stdout
    results = BufferedByteReceiveStream(child.stdout)
    try:
        with suppress(anyio.BrokenResourceError, anyio.IncompleteRead):  # The child died; the rest count as failed.
            await child.stdin.send(pickle.dumps(list(connections)))
            while unanswered:
                size = int.from_bytes(await results.receive_exactly(LENGTH_PREFIX_BYTES))
                number, probe = pickle.loads(await results.receive_exactly(size))
                unanswered.remove(number)
                on_result(number, probe)
    finally:
        with anyio.CancelScope(shield=True):
            await child.aclose()
    for number in unanswered:
        failure = f"Spotter's own probe stopped. Run {command('db refresh')} to see why"
        on_result(number, Probe(time.time(), failure=failure))
