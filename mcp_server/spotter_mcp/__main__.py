import logging
import os
import sys

from spotter.hosts import HOSTS
from spotter.settings import spotter_home
from spotter.watcher import Watcher
from spotter_mcp.server import SpotterServer

FINISH_SECONDS = 19

logging.basicConfig(format="%(asctime)s %(process)d %(levelname)s %(name)s: %(message)s")
watcher = Watcher(HOSTS[sys.argv[1]], spotter_home())
watcher.warm_up()
try:
    SpotterServer(watcher).run()
except Exception:
    logging.exception("the server stopped")
finally:
    watcher.background.finish(FINISH_SECONDS)
    os._exit(0)  # A download or a long indexing job resumes next time; it must not keep us alive.
