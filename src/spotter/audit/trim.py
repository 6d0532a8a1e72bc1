"""`trim = true`: which skills the host lists by their first few words. Spotter still has their whole descriptions."""

import time
from collections.abc import Iterable

from spotter.audit.pipeline import is_nameable
from spotter.model import Tool
from spotter.project import Project
from spotter.store import audits, caches, turns, verdicts
from spotter.store.retention import DAY

UNUSED_SECONDS = 30 * DAY
NEW_DAYS = 14
"""Until a tool has been installed for this long, it proves nothing that it went unused."""


def descriptions_to_list(project: Project) -> dict[str, str]:
    """Return the shortened descriptions by skill id, or none if Spotter cannot be relied on to suggest the skills."""
    settings = project.settings
    judge = project.judge()
    if not settings.trim or not settings.shows_every_hint or project.is_paused:
        return {}
    if judge is None or audits.has_just_failed(project.db, judge.name):
        return {}
    shorter = shorter_descriptions(project, project.catalog.snapshot.tools)
    return {label.partition(":")[2]: description for label, description in shorter.items()}


def shorter_descriptions(project: Project, tools: Iterable[Tool]) -> dict[str, str]:
    """Return shortened descriptions by label, for tools that may be suggested but were not used or suggested lately.

    A skill that is new, or was edited lately, stays whole.
    """
    db = project.db
    since = time.time() - UNUSED_SECONDS
    kept = turns.used_since(db, since, project.checkouts) | verdicts.suggested(db, since, project.checkouts)
    kept |= caches.past_uses(db, since, project.checkouts)
    kept |= project.guidance.load(project.catalog.snapshot.tools).guidance.muted
    controls = project.controls()
    installed_at = project.catalog.snapshot.discovery.installed_at
    shorter = {}
    for tool in tools:
        may_be_named = is_nameable(tool) and not any(control.mutes(tool) for control in controls)
        description = project.host.catalog.trimmed(tool) if may_be_named and tool.label not in kept else None
        if description and time.time() - installed_at(tool) >= NEW_DAYS * DAY:
            shorter[tool.label] = description
    return shorter
