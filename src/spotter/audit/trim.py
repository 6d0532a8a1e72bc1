"""`trim = true`: which skills the host lists by their first few words. Spotter still has their whole descriptions."""

import time
from collections.abc import Iterable

from spotter.audit.pipeline import is_nameable
from spotter.model import Tool
from spotter.project import Project
from spotter.rank.history import MAX_LESSONS
from spotter.store import lessons, turns, verdicts
from spotter.store.retention import DAY

UNUSED_SECONDS = 30 * DAY


def descriptions_to_list(project: Project) -> dict[str, str]:
    """By a skill's id. It is empty whenever Spotter could not be counted on to name the skill."""
    settings = project.settings
    if not settings.trim or settings.mode != "advise" or not project.judge() or project.is_paused:
        return {}
    shorter = shorter_descriptions(project, project.catalog.snapshot.tools)
    return {label.partition(":")[2]: description for label, description in shorter.items()}


def shorter_descriptions(project: Project, tools: Iterable[Tool]) -> dict[str, str]:
    """By label, for those of the tools that were neither used nor suggested here lately, and may be suggested."""
    db = project.db
    since = time.time() - UNUSED_SECONDS
    kept = turns.used_since(db, since, project.checkouts) | verdicts.suggested(db, since, project.checkouts)
    for lesson in lessons.past_of_project(db, project.repository, MAX_LESSONS):
        kept.update(f"skill:{tool}" for tool in lesson.used)
    kept |= project.guidance.load(project.catalog.snapshot.tools).guidance.muted
    controls = project.controls()
    shorter = {}
    for tool in tools:
        may_be_named = is_nameable(tool) and not any(control.mutes(tool) for control in controls)
        if tool.label not in kept and may_be_named and (description := project.host.trimmed(tool)):
            shorter[tool.label] = description
    return shorter
