"""Tools for the catalog, the audit and its findings."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from spotter.app import App
from spotter.audit import controls
from spotter.audit.explain import Explanation, explain
from spotter.audit.learning import Learner
from spotter.audit.pipeline import Auditor, JudgeFailed, request_from_text
from spotter.catalog import refresh
from spotter.commands.cases import TriggerCase
from spotter.commands.catalog import CatalogPage, Sources, catalog_page, sources_of
from spotter.commands.eval import Comparison, compare_descriptions
from spotter.commands.findings import FindingDetail, FindingsPage, finding_detail, findings_page
from spotter.commands.status import Status, status_of
from spotter.model import Kind
from spotter.store import findings
from spotter_mcp.tools.common import CHANGES, MAY_ASK_THE_JUDGE, READS, Limit, Offset

LISTED = {
    "catalog_search": ("Search the catalog", READS),
    "catalog_refresh": ("Refresh the catalog", CHANGES),
    "audit_run": ("Audit a prompt", MAY_ASK_THE_JUDGE),
    "description_eval": ("Score a description", READS),
    "findings_list": ("List findings", READS),
    "findings_get": ("Show a finding", READS),
    "findings_feedback": ("Mark a finding", CHANGES),
    "status": ("Spotter's status", READS),
}

Prompts = Annotated[tuple[str, ...], Field(max_length=50)]


class Advised(BaseModel):
    tool: str
    source: str
    reason: str


class AuditResult(Explanation):
    advice: list[Advised]
    judge_error: str | None


class Done(BaseModel):
    result: str


class Tools:
    def __init__(self, app: App) -> None:
        self._app = app

    async def catalog_search(
        self,
        query: str = "",
        kind: Kind | None = None,
        flawed_only: Annotated[bool, Field(description="Give the lint results.")] = False,
        limit: Limit = 20,
        offset: Offset = 0,
    ) -> CatalogPage:
        """Search the installed skills, agents and MCP tools. With no query, list them with each source's health."""
        project = self._app.current_project()
        index = await project.full_index()
        return await catalog_page(project, index, query, kind, flawed_only, limit, offset)

    async def catalog_refresh(
        self, force: Annotated[bool, Field(description="Also restart servers whose list is current.")] = False
    ) -> Sources:
        """Ask new, changed and failed MCP servers for their tools."""
        project = self._app.current_project()
        await project.catalog.update()
        jobs = project.catalog.jobs(project.settings.no_probe)
        await refresh.run(project.db, [job for job in jobs if force or job.is_worth_asking_for])
        await project.catalog.scan()
        return sources_of(project)

    async def audit_run(
        self,
        prompt: str,
        reply: Annotated[str | None, Field(description="Audit this reply to the prompt instead.")] = None,
        judge: Annotated[bool, Field(description="Also make one judge call.")] = False,
    ) -> AuditResult:
        """Say which installed tool a prompt or reply calls for, with scores and reasons. Stores nothing."""
        project = self._app.current_project()
        request = request_from_text(prompt, reply)
        auditor = Auditor.of(project, await project.full_index(), await Learner(project).experience())
        outcome = await auditor.audit(request, project.judge() if judge else None)
        return AuditResult(
            **explain(request, outcome, auditor).model_dump(),
            advice=[Advised(tool=item.tool.id, source=item.source, reason=item.reason) for item in outcome.advice],
            judge_error=str(outcome.error) if isinstance(outcome, JudgeFailed) else None,
        )

    async def description_eval(
        self,
        tool: str,
        description: Annotated[str, Field(min_length=1, max_length=8000)],
        should_trigger: Prompts = (),
        should_not_trigger: Prompts = (),
    ) -> Comparison:
        """Score a rewritten description beside the present one. With no prompts, on the skill's own cases."""
        cases = [TriggerCase(prompt=prompt, should_trigger=True) for prompt in should_trigger]
        cases += [TriggerCase(prompt=prompt, should_trigger=False) for prompt in should_not_trigger]
        return await compare_descriptions(self._app.current_project(), tool, description, cases)

    async def findings_list(
        self, this_conversation: bool = False, tool: str | None = None, limit: Limit = 10, offset: Offset = 0
    ) -> FindingsPage:
        """List what Spotter has suggested in this project, newest first, and what came of it."""
        conversation = self._app.conversations.latest_key if this_conversation else None
        return findings_page(self._app.current_project(), conversation, tool, limit, offset)

    async def findings_get(self, id: int) -> FindingDetail:
        """Show one finding, why it was made, and the audit that made it."""
        return finding_detail(self._app.current_project().db, id)

    async def findings_feedback(self, id: int, verdict: Literal["useful", "wrong", "mute"]) -> Done:
        """Record the user's word on a finding: useful, wrong, or mute its tool in that project."""
        project = self._app.current_project()
        finding = findings.get(project.db, id)
        if verdict == "mute":
            its_project = self._app.project(Path(finding.project))
            snapshot = await project.catalog.update()
            return Done(result=controls.mute(its_project, finding.tool, snapshot.tools))
        return Done(result=controls.mark(project.db, id, verdict))

    async def status(self) -> Status:
        """Spotter's judge, calls used, latency and catalog age, and each problem with its remedy."""
        return await status_of(self._app.current_project())
