"""What commands work on: settings, store, catalog and index."""

import sqlite3
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from spotter.catalog import refresh
from spotter.catalog.catalog import Catalog
from spotter.catalog.exchange import read_catalog
from spotter.catalog.sources import Server
from spotter.cli.output import warn
from spotter.errors import SpotterError
from spotter.hosts import HOSTS
from spotter.model import Tool
from spotter.project import Project
from spotter.settings import load_settings, spotter_home
from spotter.store import retention
from spotter.store.caches import Probe
from spotter.store.database import Database
from spotter.text import count, one_line

if TYPE_CHECKING:
    from spotter.rank.embedder import VectorCache
    from spotter.rank.index import Index


class Context(Project):
    @classmethod
    def open(cls, folder: Path = Path(), host: str = "claude", quiet: bool = False) -> "Context":
        """`quiet` is for commands that report faulty settings themselves."""
        loaded, db = load_settings(spotter_home()), Database(spotter_home(), warn)
        for problem in () if quiet else loaded.problems:
            warn(problem)
        with suppress(sqlite3.OperationalError):  # A locked or full database can still be read.
            retention.tidy(db)
        return cls(db, HOSTS[host], Catalog(db, HOSTS[host], folder.resolve()), loaded)

    def probe(self, jobs: Sequence[refresh.Job]) -> None:
        finished: list[Server] = []

        def show(server: Server, probe: Probe) -> None:
            finished.append(server)
            news = probe.failure or count(len(probe.tools), "tool")
            print(one_line(f"[{len(finished)}/{len(jobs)}] {server.name}: {news}"), file=sys.stderr)

        if jobs:
            print(f"Asking {count(len(jobs), 'MCP server')} for tools...", file=sys.stderr)
            refresh.run(self.db, jobs, show)

    def tools(self, catalog_file: Path | None) -> tuple[Tool, ...]:
        if catalog_file:
            return read_catalog(catalog_file)
        self.probe(self.catalog.due(self.settings.no_probe))
        return self.catalog.snapshot().tools

    def index(self, tools: tuple[Tool, ...]) -> "Index":
        from spotter.rank.index import Index

        return Index(tools, self.vectors())

    def vectors(self) -> "VectorCache | None":
        from spotter.rank import download
        from spotter.rank.embedder import Embedder, VectorCache

        if download.needs_download(self.db.home):
            print("Downloading the embedding model (23 MB, once)...", file=sys.stderr)
        try:
            return VectorCache(Embedder(download.ensure_model(self.db.home)), self.db)
        except SpotterError as error:
            warn(f"Ranking by words alone. {error}")
            return None
