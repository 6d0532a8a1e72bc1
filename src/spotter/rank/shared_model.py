"""The one embedding model of a process, which every project's index uses."""

import threading

from spotter.rank import download
from spotter.rank.embedder import Embedder, VectorCache
from spotter.store.database import Database
from spotter.support.memory import release_freed_memory


class SharedModel:
    def __init__(self, db: Database) -> None:
        self.loaded: VectorCache | None = None
        self._db = db
        self._loading = threading.Lock()

    @property
    def needs_download(self) -> bool:
        return self.loaded is None and download.needs_download(self._db.home)

    def load(self) -> VectorCache:
        """Downloads it if need be. Raises `SpotterError`."""
        with self._loading:
            if self.loaded is None:
                self.loaded = VectorCache(Embedder(download.ensure_model(self._db.home), self._db.home), self._db)
                release_freed_memory()
            return self.loaded
