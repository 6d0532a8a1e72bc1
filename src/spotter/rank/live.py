"""Keeps an index current while a conversation runs, without making a prompt wait for slow work."""

import threading
import time

from spotter.background import Background
from spotter.errors import SpotterError
from spotter.model import Tool
from spotter.rank import download
from spotter.rank.embedder import Embedder, VectorCache
from spotter.rank.index import Index
from spotter.rank.signals import texts_to_embed
from spotter.store.database import Database

QUICK_TEXTS = 150
QUICK_SECONDS = 1.5
RETRY_SECONDS = 300
DOWNLOADING = "The embedding model is downloading."


class LiveIndex:
    def __init__(self, db: Database, background: Background) -> None:
        self.why_lexical = ""
        """Set while the embedding model is missing."""
        self._db, self._background = db, background
        self._cache: VectorCache | None = None
        self._index: Index | None = None
        self._wanted: tuple[Tool, ...] | None = None
        self._retry_at: float | None = None
        self._lock = threading.Lock()
        self._building = threading.Lock()
        self._stop_waiting = threading.Event()

    def prepare(self, tools: tuple[Tool, ...]) -> None:
        with self._lock:
            retry = self._retry_at is not None and time.monotonic() > self._retry_at
            if tools is self._wanted and not retry:
                return
            self._wanted, self._retry_at = tools, None
            signal = self._stop_waiting = threading.Event()
            if self._building.locked() and self._is_slow():
                signal.set()
        self._background.start(lambda: self._build(tools, signal))

    def get(self, tools: tuple[Tool, ...]) -> Index:
        """The full index if it is ready or nearly so, and otherwise one that ranks by words alone."""
        self.prepare(tools)
        signal = self._stop_waiting
        signal.wait(QUICK_SECONDS)
        signal.set()
        with self._lock:
            if self._index and self._index.tools is tools:
                return self._index
            by_words = Index(tools, None)
            if tools is self._wanted:  # Otherwise it would displace the index of a newer catalog.
                self._index = by_words
            return by_words

    def _is_slow(self) -> bool:
        return self.why_lexical == DOWNLOADING or (self._index is not None and not self._index.is_semantic)

    def _build(self, tools: tuple[Tool, ...], signal: threading.Event) -> None:
        try:
            with self._building:
                if tools is not self._wanted:
                    return
                cache = self._cache = self._cache or self._load_model(signal)
                if cache.count_missing(texts_to_embed(tools)) > QUICK_TEXTS:
                    signal.set()
                index = Index(tools, cache)
                with self._lock:
                    if tools is self._wanted:
                        self._index = index
        except SpotterError as error:
            self.why_lexical, self._retry_at = str(error), time.monotonic() + RETRY_SECONDS
        finally:
            signal.set()

    def _load_model(self, signal: threading.Event) -> VectorCache:
        if download.needs_download(self._db.home):
            self.why_lexical = self.why_lexical or DOWNLOADING
            signal.set()
        cache = VectorCache(Embedder(download.ensure_model(self._db.home)), self._db)
        self.why_lexical = ""
        return cache
