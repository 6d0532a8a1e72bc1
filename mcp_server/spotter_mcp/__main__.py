import gc
import logging
import os
import sys
from typing import BinaryIO

import anyio

from spotter.app import open_app
from spotter.hosts import load_host
from spotter.settings import spotter_home
from spotter_mcp.dispatch import Dispatcher


async def serve(from_relay: BinaryIO, to_relay: BinaryIO) -> None:
    async with open_app(load_host(sys.argv[1]), spotter_home()) as app:
        try:
            await Dispatcher(app, to_relay).serve(from_relay)
        except Exception:
            logging.exception("the server stopped")
        await app.resources.close()
        os._exit(0)  # A thread in a long scan must not keep us alive. The scan starts again next time.


logging.basicConfig(format="%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s")
# Move the relay's pipes off stdin and stdout, so that neither a library's print nor a child process can touch them.
wire = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
gc.freeze()  # The modules stay for good, so no collection needs to walk them.
anyio.run(serve, *wire)
