"""One project's catalog and index, kept current while a conversation runs."""

import threading
from pathlib import Path

from spotter.background import HOST_FIRST_SECONDS, Background
from spotter.catalog import refresh
from spotter.catalog.catalog import Catalog
from spotter.hosts.base import Host, Listing
from spotter.model import Tool, project_root
from spotter.rank.live import LiveIndex
from spotter.rank.shared_model import SharedModel
from spotter.settings import load_settings
from spotter.store.database import Database

SMALL_TRANSCRIPT_BYTES = 2_000_000


class Workspace:
    def __init__(self, db: Database, host: Host, folder: Path, model: SharedModel, background: Background) -> None:
        self.project = str(project_root(folder))
        self.catalog = Catalog(db, host, folder)
        self.index = LiveIndex(model, background)
        self._db, self._host, self._background = db, host, background
        self._transcript: Path | None = None
        self._growing: Path | None = None
        self._listing: Listing | None = None
        self._reading = threading.Lock()
        self._refreshing = threading.Lock()

    def tools_for_prompt(self, transcript: Path | None) -> tuple[Tool, ...]:
        # A transcript that we have not seen grow may be long, and tells of the servers of an earlier run.
        if transcript and transcript == self._growing and self._is_quick_to_read(transcript):
            self._reconcile(transcript)
        before, now = self.catalog.last_snapshot(), self.catalog.snapshot_from_files()
        if now is not before:
            self.catch_up(None)
        return now.tools

    def follows(self, transcript: Path | None) -> bool:
        return transcript in (None, self._growing)

    def catch_up(self, transcript: Path | None) -> None:
        """In the background: read the transcript, probe the servers that are due, and index the result."""
        self._growing = transcript or self._growing

        def job() -> None:
            if transcript:
                self._reconcile(transcript)
            self.index.prepare(self.catalog.snapshot_from_files().tools)
            self.index.prepare(self.catalog.snapshot().tools)
            with self._refreshing:
                if jobs := self.catalog.due(load_settings(self._db.home).settings.no_probe):
                    refresh.run(self._db, jobs)
                    self.index.prepare(self.catalog.snapshot().tools)

        self._background.start(job, after=HOST_FIRST_SECONDS if transcript else 0)

    def _is_quick_to_read(self, transcript: Path) -> bool:
        """A queued prompt can arrive before the background job has read the turn that it follows."""
        if transcript == self._transcript and not self._reading.locked():
            return True
        return transcript.is_file() and transcript.stat().st_size < SMALL_TRANSCRIPT_BYTES

    def _reconcile(self, transcript: Path) -> None:
        with self._reading:
            if transcript != self._transcript:
                self._transcript, self._listing = transcript, self._host.listing(transcript)
            if self._listing:
                self.catalog.reconcile(self._listing.read())
