"""Keeps an index current while a conversation runs, without making a prompt wait for slow work."""

import threading
import time

from spotter.model import Tool
from spotter.rank.embedder import VectorCache
from spotter.rank.index import Index
from spotter.rank.shared_model import SharedModel
from spotter.rank.signals import texts_to_embed
from spotter.support.errors import SpotterError
from spotter.support.jobs import Jobs
from spotter.support.memory import release_freed_memory

QUICK_TEXTS = 150
QUICK_TOOLS = 600
QUICK_SECONDS = 2.5
RETRY_SECONDS = 300
DOWNLOADING = "The embedding model is downloading."


class LiveIndex:
    def __init__(self, model: SharedModel, jobs: Jobs) -> None:
        self.why_lexical = ""
        """Set while the embedding model is missing."""
        self._model, self._jobs = model, jobs
        self._index: Index | None = None
        self._wanted: tuple[Tool, ...] | None = None
        self._retry_at: float | None = None
        self._start_seconds = 1.0
        self._changed = threading.Condition()
        self._embedding = threading.Lock()

    def prepare(self, tools: tuple[Tool, ...]) -> None:
        with self._changed:
            if tools is self._wanted and (self._retry_at is None or time.monotonic() < self._retry_at):
                return
            self._wanted, self._retry_at = tools, None
        self._jobs.start(lambda: self._build(tools))

    def for_hook(self, tools: tuple[Tool, ...], at_most: float) -> Index | None:
        """A large catalog is waited for only at the start. Until it is ready it has its previous index, or none."""
        if len(tools) <= QUICK_TOOLS:
            return self.get(tools, min(QUICK_SECONDS, at_most))
        seconds, self._start_seconds = self._start_seconds, 0.0
        return self._wait(tools, min(seconds, at_most)) or self._index

    def get(self, tools: tuple[Tool, ...], seconds: float = 60) -> Index:
        return self._wait(tools, seconds) or Index(tools, None)

    def finished(self, tools: tuple[Tool, ...]) -> Index | None:
        """The index of these tools, unless a better one is on its way."""
        index = self._index
        if index is None or index.tools is not tools:
            return None
        return index if index.is_semantic or self._retry_at is not None else None

    def vectors(self, seconds: float) -> VectorCache | None:
        """The embedding model, once the first index shows whether there is one."""
        with self._changed:
            self._changed.wait_for(lambda: self._model.loaded or self._index, seconds)
            return self._model.loaded

    def _wait(self, tools: tuple[Tool, ...], seconds: float) -> Index | None:
        """The index of these tools, or of a catalog that took their place meanwhile. None if time runs out."""
        self.prepare(tools)
        with self._changed:
            is_ready = self._changed.wait_for(lambda: self._index and self._index.tools is self._wanted, seconds)
            return self._index if is_ready else None

    def _build(self, tools: tuple[Tool, ...]) -> None:
        """Before anything slow, an index that ranks by words alone is put in place."""
        try:
            if self._model.needs_download:
                self.why_lexical = self.why_lexical or DOWNLOADING
                self._publish(tools, None)
            cache = self._model.load()
            self.why_lexical = ""
            if cache.count_missing(texts_to_embed(tools)) <= QUICK_TEXTS:
                self._publish(tools, cache)
                return
            self._publish(tools, None)
            with self._embedding:
                self._publish(tools, cache)
        except Exception as error:
            self._retry_at = time.monotonic() + RETRY_SECONDS
            if isinstance(error, SpotterError):
                self.why_lexical = str(error)
            self._publish(tools, None)
            if not isinstance(error, SpotterError):
                raise

    def _publish(self, tools: tuple[Tool, ...], cache: VectorCache | None) -> None:
        if tools is not self._wanted or (cache is None and self._index and self._index.tools is tools):
            return
        index = Index(tools, cache)
        with self._changed:
            if tools is self._wanted:
                self._index = index
                self._changed.notify_all()
        release_freed_memory()
