"""Opens a project for a command. A command waits for slow work and shows its progress, where a hook would not."""

import atexit
import sys
from collections.abc import Sequence
from pathlib import Path

from spotter.catalog import refresh
from spotter.catalog.exchange import read_catalog
from spotter.catalog.sources import Server
from spotter.cli.output import warn
from spotter.features.controls.feature import carry_out_queued_pauses
from spotter.hosts import HOSTS
from spotter.judges.owner import Judges
from spotter.model import Tool
from spotter.project import Project, Projects
from spotter.rank.index import Index
from spotter.settings import load_settings, spotter_home
from spotter.store import presence, retention
from spotter.store.caches import Probe
from spotter.support.jobs import Jobs
from spotter.support.text import count, one_line

DEFAULT_HOST = "claude"


def open_project(folder: Path = Path(), host: str | None = None, quiet: bool = False) -> Project:
    """`quiet` is for commands that report faulty settings themselves."""
    project = _open(folder, host or DEFAULT_HOST)
    seen = presence.hosts_seen(project.db)
    if not host and seen and DEFAULT_HOST not in seen:
        project = _open(folder, seen[0])
    if not quiet:
        for problem in load_settings(project.home).problems:
            warn(problem)
    carry_out_queued_pauses(project)
    retention.tidy_if_writable(project.db)
    return project


def _open(folder: Path, host: str) -> Project:
    jobs = Jobs(on_error=lambda error: warn(str(error)))
    judges = Judges(HOSTS[host].own_judge)
    atexit.register(judges.close)
    return Projects(HOSTS[host], spotter_home(), judges, jobs, warn).get(folder.resolve())


def probe(project: Project, jobs: Sequence[refresh.Job]) -> None:
    finished: list[Server] = []

    def show(server: Server, result: Probe) -> None:
        finished.append(server)
        news = result.failure or count(len(result.tools), "tool")
        print(one_line(f"[{len(finished)}/{len(jobs)}] {server.name}: {news}"), file=sys.stderr)

    if jobs:
        print(f"Asking {count(len(jobs), 'MCP server')} for tools...", file=sys.stderr)
        refresh.run(project.db, jobs, show)


def current_tools(project: Project, catalog_file: Path | None = None) -> tuple[Tool, ...]:
    if catalog_file:
        return read_catalog(catalog_file)
    probe(project, project.catalog.due(project.settings.no_probe))
    return project.catalog.snapshot().tools


def build_index(project: Project, catalog_file: Path | None = None) -> Index:
    return Index(current_tools(project, catalog_file))
