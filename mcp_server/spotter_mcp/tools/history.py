"""The tool for past transcripts. It reads only this host's, since its answer goes to this host's model."""

from functools import partial
from typing import Annotated

from pydantic import Field

from spotter.admin.history import confirming
from spotter.admin.history.page import HistoryPage, page_of
from spotter.admin.history.scan import Scanner
from spotter.app import App
from spotter.features.audit.seeding import seed
from spotter.support.deadline import Deadline
from spotter_mcp.tools.common import CURRENT_CALL, MAY_ASK_THE_JUDGE

LISTED = {"history": ("History of tool use", MAY_ASK_THE_JUDGE)}
WORK_SECONDS = 35  # Hosts give a tool a minute or more, and one verdict may take 15 s.


class Tools:
    def __init__(self, app: App) -> None:
        self._app = app

    def history(
        self,
        days: Annotated[int, Field(ge=1, le=90)] = 30,
        everywhere: bool = False,
        judge: Annotated[bool, Field(description="Confirm the candidates. Only if the user agreed.")] = False,
    ) -> HistoryPage:
        """From past conversations: which installed tools were used, what they cost, and which were missed."""
        project, deadline = self._app.current_project(), Deadline(WORK_SECONDS)
        call = CURRENT_CALL.get()

        def should_stop() -> bool:
            return deadline.has_passed or call.has_passed

        project.refresh()
        scan = Scanner(project, days, lambda done, total: None, should_stop).scan(everywhere)
        if judge and not should_stop():
            for _ in confirming.confirm(scan):
                if should_stop():
                    break
        project.jobs.start_after_reply([partial(seed, project)])
        return page_of(scan, days, everywhere)
