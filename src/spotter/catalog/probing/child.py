"""The probing process. It reads connections from its parent, and stops when that pipe closes."""

import os
import pickle
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import anyio
from anyio import to_thread

from spotter.catalog.probing import SIZE_BYTES
from spotter.catalog.probing.browsers import without_browser
from spotter.catalog.probing.client import probe
from spotter.catalog.sources import Connection

AT_ONCE = 16


async def serve(connections: list[Connection]) -> None:
    limiter = anyio.Semaphore(AT_ONCE)

    async def attend(number: int, connection: Connection) -> None:
        async with limiter:
            result = pickle.dumps((number, await probe(connection)))
        with suppress(OSError):  # The parent has gone, and our input ends next.
            sys.stdout.buffer.write(len(result).to_bytes(SIZE_BYTES) + result)
            sys.stdout.buffer.flush()

    async with anyio.create_task_group() as group:
        for number, connection in enumerate(connections):
            group.start_soon(attend, number, connection)
        await to_thread.run_sync(os.read, sys.stdin.fileno(), 1)
        group.cancel()


def main() -> None:
    connections: list[Connection] = pickle.load(sys.stdin.buffer)
    with tempfile.TemporaryDirectory(prefix="spotter-probe-") as scratch:
        anyio.run(serve, without_browser(connections, Path(scratch)))
    os._exit(0)  # Output that nobody reads any more need not be flushed.


if __name__ == "__main__":
    main()
