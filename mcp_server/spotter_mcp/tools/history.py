"""The tool for past transcripts. It reads only this host's, since its answer goes to this host's model."""

from typing import Annotated

import anyio
from pydantic import Field

from spotter.app import App
from spotter.audit.learning import seed
from spotter.commands.history_scan import Scanner, confirm
from spotter.commands.history_summary import HistoryPage, page_of
from spotter.support.tasks import HOST_FIRST_SECONDS
from spotter_mcp.tools.common import MAY_ASK_THE_JUDGE

LISTED = {"history": ("History of tool use", MAY_ASK_THE_JUDGE)}
WORK_SECONDS = 35  # Hosts give a tool a minute or more.


class Tools:
    def __init__(self, app: App) -> None:
        self._app = app

    async def history(
        self,
        days: Annotated[int, Field(ge=1, le=90)] = 30,
        everywhere: bool = False,
        judge: Annotated[bool, Field(description="Confirm the candidates. Only if the user agreed.")] = False,
    ) -> HistoryPage:
        """From past conversations: which installed tools were used, what they cost, and which were missed."""
        project = self._app.current_project()
        deadline = anyio.current_time() + WORK_SECONDS
        await project.refresh()
        scanner = await Scanner.open(project, days, everywhere)
        with anyio.move_on_at(deadline):
            await scanner.read(lambda done, total: None)
            if judge:
                await confirm(scanner.scan, lambda done, total: None)
        project.tasks.start(seed, project, after=HOST_FIRST_SECONDS)
        return page_of(scanner.scan, days, everywhere)
