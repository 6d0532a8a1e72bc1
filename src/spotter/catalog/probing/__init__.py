"""Asks MCP servers for their tools, in a child process: a server can cost it memory, but not us."""

import pickle
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from spotter.catalog.sources import Connection
from spotter.command_line import command
from spotter.store.caches import Probe
from spotter.support.processes import own_module

SIZE_BYTES = 8
"""Each result comes as its size, and then a pickle."""


async def probe_all(connections: Sequence[Connection], on_result: Callable[[int, Probe], None]) -> None:
    """Reports each result as it comes, with its place in `connections`."""
    unanswered = set(range(len(connections)))
    # In a session of its own, so that it outlives a signal to us. Its input closes then, and it ends its servers.
    child = await anyio.open_process(own_module("spotter.catalog.probing.child"), stderr=None, start_new_session=True)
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
