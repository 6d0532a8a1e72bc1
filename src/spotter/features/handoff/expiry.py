"""The archive expires even when the handoff is off again."""

import time
from contextlib import closing

from spotter.events import Reply
from spotter.features.handoff import archive
from spotter.hook import Feature, Hook
from spotter.project import Project
from spotter.support.budget import Budget

TIDY_SECONDS = 3600


class ArchiveExpiry(Feature):
    def __init__(self) -> None:
        self._due = 0.0

    async def prepare(self, project: Project) -> None:
        if time.monotonic() > self._due:
            self._due = time.monotonic() + TIDY_SECONDS
            project.tasks.start(_tidy, project)

    async def handle(self, hook: Hook, budget: Budget) -> Reply:
        await self.prepare(hook.project)
        return Reply()


async def _tidy(project: Project) -> None:
    with closing(archive.open_archive(project.home, project.db.tell)) as opened:
        await archive.tidy(opened)
