"""Tools for the handoff's archive."""

from contextlib import closing
from typing import Annotated

from pydantic import Field

from spotter.app import App
from spotter.handoff import browse, conversations, filing
from spotter.handoff.archive import open_archive
from spotter.handoff.conversations import ArchivedConversation
from spotter.settings import require
from spotter.store.database import Database
from spotter_mcp.tools.common import READS, Limit, Offset

LISTED = {"archive_search": ("Search the archive", READS), "archive_read": ("Read from the archive", READS)}

Number = Annotated[int, Field(ge=0, le=10**15)]


class Tools:
    def __init__(self, app: App) -> None:
        self._app = app

    async def archive_search(
        self,
        query: Annotated[str, Field(description='Words or "phrases" that must all occur.')] = "",
        all_conversations: Annotated[bool, Field(description="Also this project's unrelated ones.")] = False,
        limit: Limit = 10,
        offset: Offset = 0,
    ) -> browse.Hits:
        """Search earlier turns and tool output, even from before /clear or compaction. No query lists the prompts."""
        with self._open() as archive:
            return browse.search(archive, await self._scope(archive, all_conversations), query, limit, offset)

    async def archive_read(
        self, turn: Number | None = None, call: Number | None = None, offset: Offset = 0
    ) -> browse.Page:
        """Read an earlier turn with a list of its calls, or one call's full input and output, in pages."""
        with self._open() as archive:
            return browse.read(archive, await self._scope(archive, whole_project=True), turn, call, offset)

    def _open(self) -> closing[Database]:
        require("handoff", self._app.home)
        return closing(open_archive(self._app.home, self._app.failures.tell))

    async def _scope(self, archive: Database, whole_project: bool) -> list[ArchivedConversation]:
        app, project = self._app, self._app.current_project()
        own = conversations.find(archive, app.host.name, app.conversations.latest_key)
        scope = conversations.lineage(archive, own.id) if own else []
        if whole_project or not own:
            scope += conversations.latest(archive, app.host.name, project.root)
        await filing.catch_up(archive, app.host, scope)
        return scope
