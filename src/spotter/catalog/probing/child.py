"""The probing process. It reads connections from its parent, and stops when that pipe closes."""

import os
import pickle
import sys
import tempfile
import threading
from pathlib import Path

import anyio

from spotter.catalog.probing.browsers import without_browser
from spotter.catalog.probing.client import probe
from spotter.catalog.sources import Connection

AT_ONCE = 16
POLL_SECONDS = 0.1


async def serve(connections: list[Connection], parent_is_gone: threading.Event) -> None:
    limiter = anyio.Semaphore(AT_ONCE)

    async def attend(number: int, connection: Connection) -> None:
        async with limiter:
            result = await probe(connection)
        try:
            pickle.dump((number, result), sys.stdout.buffer)
            sys.stdout.buffer.flush()
        except OSError:
            parent_is_gone.set()

    async with anyio.create_task_group() as group:
        for number, connection in enumerate(connections):
            group.start_soon(attend, number, connection)
        while not parent_is_gone.is_set():
            await anyio.sleep(POLL_SECONDS)
        group.cancel_scope.cancel()


def _watch_parent(is_gone: threading.Event) -> None:
    os.read(sys.stdin.fileno(), 1)
    is_gone.set()


def main() -> None:
    connections: list[Connection] = pickle.load(sys.stdin.buffer)
    parent_is_gone = threading.Event()
    threading.Thread(target=_watch_parent, args=(parent_is_gone,), daemon=True).start()
    with tempfile.TemporaryDirectory(prefix="spotter-probe-") as scratch:
        anyio.run(serve, without_browser(connections, Path(scratch)), parent_is_gone)
    os._exit(0)  # Output that nobody reads any more need not be flushed.


if __name__ == "__main__":
    main()
