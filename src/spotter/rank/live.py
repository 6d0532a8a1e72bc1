"""Keeps an index current while a conversation runs, without making a prompt wait long for it."""

import threading

from spotter.model import Tool
from spotter.rank.index import Index
from spotter.support.jobs import Jobs
from spotter.support.memory import release_freed_memory

QUICK_TOOLS = 600
WAIT_SECONDS = 2.5


class LiveIndex:
    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._index: Index | None = None
        self._wanted: tuple[Tool, ...] | None = None
        self._was_waited_for = False
        self._changed = threading.Condition()

    def prepare(self, tools: tuple[Tool, ...]) -> None:
        with self._changed:
            if tools is self._wanted:
                return
            self._wanted = tools
        self._jobs.start(lambda: self._build(tools))

    def for_hook(self, tools: tuple[Tool, ...], at_most: float) -> Index | None:
        """A large catalog is waited for only once. Until it is ready it has its previous index, or none."""
        self.prepare(tools)
        with self._changed:
            if len(tools) <= QUICK_TOOLS or not self._was_waited_for:
                self._was_waited_for = True
                self._changed.wait_for(self._is_settled, min(WAIT_SECONDS, at_most))
            return self._index

    def finished(self, tools: tuple[Tool, ...]) -> Index | None:
        index = self._index
        return index if index and index.tools is tools else None

    def _is_settled(self) -> bool:
        """The catalog may move on during a wait."""
        return self._wanted is None or self.finished(self._wanted) is not None

    def _build(self, tools: tuple[Tool, ...]) -> None:
        index = None
        try:
            index = Index(tools)
        finally:
            with self._changed:
                if tools is self._wanted:
                    self._index = index
                    self._wanted = tools if index else None  # After a failure, the next hook tries again.
                    self._changed.notify_all()
        release_freed_memory()
