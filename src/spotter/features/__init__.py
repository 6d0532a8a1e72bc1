"""The registry of features. Each is imported only once it is on."""

import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from spotter.hook import Feature
from spotter.settings import Settings
from spotter.store.retention import ARCHIVE


class Registration(NamedTuple):
    path: str
    activity: str
    """Completes "Spotter skipped ..." when it fails."""
    is_on: Callable[[Settings, Path], bool] = lambda settings, home: True


# In the order that they run. A mute counts for the audit of the same hook, and the audit has first call on the budget.
FEATURES = (
    Registration("upkeep:Upkeep", "its housekeeping"),
    Registration("controls.feature:Controls", "a command"),
    Registration("standing.listening:Listening", "a look for standing instructions"),
    Registration("spotter.audit.hooks:Audit", "an audit"),
    Registration("welcome:Welcome", "its greeting"),
    Registration("notes.feature:Notes", "a look at your notes", lambda settings, home: settings.notes),
    Registration("handoff.feature:Handoff", "a step of the handoff", lambda settings, home: settings.handoff),
    Registration("standing.reminding:Reminding", "your standing instructions"),
    Registration(
        "handoff.expiry:ArchiveExpiry", "tidying its archive", lambda settings, home: (home / ARCHIVE).is_file()
    ),
    Registration("risk_check:RiskCheck", "a risk check", lambda settings, home: settings.codex_risk_check),
)


class Features:
    def __init__(self) -> None:
        self._made: dict[str, Feature] = {}

    def enabled(self, settings: Settings, home: Path) -> list[Registration]:
        return [entry for entry in FEATURES if entry.is_on(settings, home)]

    def get(self, entry: Registration) -> Feature:
        if entry.path not in self._made:
            self._made[entry.path] = pkgutil.resolve_name(
                entry.path if entry.path.startswith("spotter") else f"{__name__}.{entry.path}"
            )()
        return self._made[entry.path]
