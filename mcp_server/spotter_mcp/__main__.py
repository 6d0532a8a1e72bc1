import logging
import os
import sys

from spotter.app import App
from spotter.hosts import HOSTS
from spotter.settings import spotter_home
from spotter_mcp.dispatch import Dispatcher

FINISH_SECONDS = 19

logging.basicConfig(format="%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s")
# Neither a library's print nor a child process may touch the wire.
from_relay, to_relay = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.dup2(2, 1)
app = App(HOSTS[sys.argv[1]], spotter_home())
app.warm_up()
try:
    Dispatcher(app, to_relay).serve(from_relay)
except Exception:
    logging.exception("the server stopped")
finally:
    app.close(FINISH_SECONDS)
    os._exit(0)  # A probe or a long scan starts again next time; it must not keep us alive.
