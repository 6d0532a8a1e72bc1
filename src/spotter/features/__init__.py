"""The registry of features. Each is imported only once it is on."""

import pkgutil
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from spotter.hook import Feature
from spotter.settings import Settings
from spotter.store.retention import ARCHIVE


class Registration(NamedTuple):
    path: str
    is_on: Callable[[Settings, Path], bool] = lambda settings, home: True


# In the order that they run. A mute counts for the audit of the same hook, and the audit has first call on the budget.
FEATURES = (
    Registration("upkeep:Upkeep"),
    Registration("controls.feature:Controls"),
    Registration("audit.feature:Audit"),
    Registration("notes.feature:Notes", lambda settings, home: settings.notes),
    Registration("handoff.feature:Handoff", lambda settings, home: settings.handoff),
    Registration("handoff.expiry:ArchiveExpiry", lambda settings, home: (home / ARCHIVE).is_file()),
    Registration("risk_check:RiskCheck", lambda settings, home: settings.codex_risk_check),
)


class Features:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._made: dict[str, Feature] = {}

    def enabled(self, settings: Settings, home: Path) -> Iterator[Feature]:
        for registration in FEATURES:
            if registration.is_on(settings, home):
                yield self._get(registration.path)

    def _get(self, path: str) -> Feature:
        with self._lock:
            if path not in self._made:
                self._made[path] = pkgutil.resolve_name(f"{__name__}.{path}")()
            return self._made[path]
