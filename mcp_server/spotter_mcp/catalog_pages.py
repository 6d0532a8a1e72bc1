"""The catalog, in pages that are small enough for the agent's context."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel

from spotter.authoring.lint import lint_project
from spotter.catalog import health
from spotter.catalog.health import SourceHealth
from spotter.catalog.sources import Flaw
from spotter.model import Kind, Tool
from spotter.project import Project
from spotter.rank.index import Index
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


def sources_of(project: Project) -> Sources:
    snapshot = project.catalog.snapshot
    rows = sorted(health.sources(snapshot, project.settings.no_probe), key=lambda row: not row.has_problem)
    shown = [replace(row, name=clip(row.name, 200), detail=clip(row.detail, 300)) for row in rows[:MAX_ROWS]]
    return Sources(tools=len(snapshot.tools), sources=shown, sources_left_out=len(rows) - len(shown))


async def catalog_page(
    project: Project, index: Index, query: str, kind: Kind | None, flawed_only: bool, limit: int, offset: int
) -> CatalogPage:
    flaws: dict[str | None, list[Flaw]] = defaultdict(list)
    for flaw in await lint_project(project, index, is_for_agent=True) if flawed_only else ():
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
        health=None if offset or query or flawed_only else sources_of(project),
    )
