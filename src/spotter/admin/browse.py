"""Pages of the catalog and of findings, small enough for a context window."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from spotter.admin.lint import lint
from spotter.admin.views import FindingView
from spotter.audit.reasons import worded
from spotter.catalog import health
from spotter.catalog.health import SourceHealth
from spotter.catalog.sources import Flaw
from spotter.model import Kind, Tool
from spotter.project import Project
from spotter.rank.index import Index
from spotter.store import audits, findings, second_passes
from spotter.store.audits import Audit
from spotter.store.database import Database
from spotter.support.text import clip, one_line

DESCRIPTION_CHARS = 300
MAX_ROWS = 40


class CatalogEntry(BaseModel):
    id: str
    kind: Kind
    description: str
    path: str
    flaws: list[str] = []


class Sources(BaseModel):
    tools: int
    sources: list[SourceHealth]
    sources_left_out: int


class CatalogPage(BaseModel):
    total: int
    next_offset: int | None
    tools: list[CatalogEntry]
    other_flaws: list[Flaw]
    health: Sources | None


class FindingsPage(BaseModel):
    next_offset: int | None
    findings: list[FindingView]


class FindingDetail(FindingView):
    audit: Audit
    second_passes: list[dict[str, Any]]


def sources(project: Project) -> Sources:
    snapshot = project.catalog.snapshot
    rows = sorted(health.sources(snapshot, project.settings.no_probe), key=lambda row: not row.is_ailing)
    shown = [replace(row, name=clip(row.name, 200), detail=clip(row.detail, 300)) for row in rows[:MAX_ROWS]]
    return Sources(tools=len(snapshot.tools), sources=shown, sources_left_out=len(rows) - len(shown))


async def catalog_page(
    project: Project, index: Index, query: str, kind: Kind | None, flawed_only: bool, limit: int, offset: int
) -> CatalogPage:
    flaws: dict[str | None, list[Flaw]] = defaultdict(list)
    for flaw in await lint(project, index, is_for_agent=True) if flawed_only else ():
        flaws[flaw.tool].append(flaw)
    ordered: Sequence[Tool] = index.search(query) if query.strip() else index.tools
    tools = [tool for tool in ordered if kind in (None, tool.kind) and (not flawed_only or tool.id in flaws)]
    entries = [
        CatalogEntry(
            id=clip(tool.id, 200),
            kind=tool.kind,
            description=clip(one_line(tool.description), DESCRIPTION_CHARS),
            path=tool.source,
            flaws=[flaw.message for flaw in flaws.get(tool.id, [])[:3]],
        )
        for tool in tools[offset : offset + limit]
    ]
    return CatalogPage(
        total=len(tools),
        next_offset=offset + limit if offset + limit < len(tools) else None,
        tools=entries,
        other_flaws=[] if offset else flaws[None][:MAX_ROWS],
        health=None if offset or query or flawed_only else sources(project),
    )


def findings_page(
    project: Project, conversation: str | None, tool: str | None, limit: int, offset: int
) -> FindingsPage:
    rows = findings.newest(
        project.db, project=project.root, conversation=conversation, tool=tool, limit=limit + 1, offset=offset
    )
    return FindingsPage(
        next_offset=offset + limit if rows[limit:] else None, findings=[*map(FindingView.of, rows[:limit])]
    )


def finding_detail(db: Database, finding_id: int) -> FindingDetail:
    finding = findings.get(db, finding_id)
    audit = audits.get(db, finding.audit)
    return FindingDetail(
        **FindingView.of(finding).model_dump(),
        audit=replace(audit, detail=audit.detail and worded(audit.detail)),
        second_passes=second_passes.of_finding(db, finding_id, 5),
    )
