"""Tools for the handoff's archive."""

from typing import Annotated

from pydantic import Field

from spotter.handoff import browse, conversations, filing
from spotter.handoff.conversations import Conversation
from spotter.settings import require
from spotter.store.database import Database
from spotter.watcher import Watcher
from spotter_mcp.tools.common import READS, Limit, Offset

ANNOTATIONS = {"archive_search": READS, "archive_read": READS}

Number = Annotated[int, Field(ge=0, le=10**15)]


class Tools:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    def archive_search(
        self,
        query: Annotated[str, Field(description='Words or "phrases" that must all occur.')] = "",
        all_conversations: Annotated[bool, Field(description="Also this project's unrelated ones.")] = False,
        limit: Limit = 10,
        offset: Offset = 0,
    ) -> browse.Hits:
        """Search earlier turns and tool output, even from before /clear or compaction. No query lists the prompts."""
        return browse.search(*self._scope(all_conversations), query, limit, offset)

    def archive_read(self, turn: Number | None = None, call: Number | None = None, offset: Offset = 0) -> browse.Page:
        """Read an earlier turn with a list of its calls, or one call's full input and output, in pages."""
        return browse.read(*self._scope(whole_project=True), turn, call, offset)

    def _scope(self, whole_project: bool) -> tuple[Database, list[Conversation]]:
        watcher = self._watcher
        require("handoff", watcher.home)
        project, archive = watcher.current()[0], watcher.keeper.archive
        archive.follow_replacement()
        own = conversations.find(archive, watcher.host.name, watcher.conversations.latest_key)
        scope = conversations.lineage(archive, own.id) if own else []
        if whole_project or not own:
            scope += conversations.latest(archive, watcher.host.name, project.root)
        filing.catch_up(archive, watcher.host, scope)
        return archive, scope
