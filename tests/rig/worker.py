"""A worker inside the test's own process, with its event loop on another thread."""

import math
from functools import partial

from anyio.from_thread import start_blocking_portal

from spotter.app import open_app
from spotter.hosts.claude import CLAUDE
from spotter_mcp.tools import LISTED, Tools


class Worker:
    def __init__(self, box, host=CLAUDE):
        self.box = box
        self._portal = box.cleanup.enter_context(start_blocking_portal())
        opening = open_app(host, box.spotter_home)
        self.app = box.cleanup.enter_context(self._portal.wrap_async_context_manager(opening))
        self.tools = _Tools(self)

    def run(self, function, *arguments, **options):
        """Call it on the event loop."""
        return self._portal.call(partial(function, *arguments, **options))

    def start(self, function, *arguments):
        """The same, without waiting. Returns a future."""
        return self._portal.start_task_soon(function, *arguments)

    def handle(self, payload, seconds=math.inf):
        return self.run(self.app.handle, payload, seconds, lambda more: None)

    def project(self, folder):
        return self.run(self.app.project, folder)

    def settle(self):
        """Wait for all background work."""
        self.run(self.app.tasks.finish)


class _Tools:
    """The user's tools, as plain methods."""

    def __init__(self, worker):
        tools = Tools(worker.app)
        for name in LISTED:
            setattr(self, name, partial(_call_when_idle, worker, getattr(tools, name)))


def _call_when_idle(worker, tool, *arguments, **options):
    worker.box.settle()
    return worker.run(tool, *arguments, **options)
