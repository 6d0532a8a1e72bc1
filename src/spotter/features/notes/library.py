"""Keeps a matcher current with the folders, without making a hook wait for slow work."""

import threading

from spotter.features.notes.matcher import Matcher
from spotter.features.notes.shelf import Places, Shelf
from spotter.support.jobs import Jobs


class Library:
    def __init__(self, jobs: Jobs) -> None:
        self.shelf: Shelf | None = None
        self._jobs = jobs
        self._matcher = Matcher(())
        self._lock = threading.Lock()
        self._building: threading.Thread | None = None
        self._was_waited_for = False

    def prepare(self, places: Places) -> threading.Thread | None:
        """The rebuild that is under way, if any."""
        with self._lock:
            if self._building and self._building.is_alive():
                return self._building
            if self.shelf and self.shelf.is_current(places):
                return None
            self._was_waited_for = False
            self._building = self._jobs.start(lambda: self._build(places))
            return self._building

    def matcher(self, places: Places, seconds: float) -> Matcher:
        """Only one hook waits for each rebuild. Until it ends, notes are matched as they were."""
        if (building := self.prepare(places)) and not self._was_waited_for:
            self._was_waited_for = True
            building.join(seconds)
        return self._matcher

    def _build(self, places: Places) -> None:
        shelf = Shelf(places)
        self._matcher, self.shelf = Matcher(shelf.notes), shelf
