"""What commands work on: settings, store, catalog and index."""

import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from spotter.catalog import refresh
from spotter.catalog.catalog import Catalog
from spotter.catalog.exchange import read_catalog
from spotter.catalog.sources import Server
from spotter.cli.output import warn
from spotter.errors import SpotterError
from spotter.hosts import HOSTS
from spotter.judge import choose_judge
from spotter.judge.protocol import Judge
from spotter.model import Tool, project_root
from spotter.settings import load_settings, spotter_home
from spotter.store import retention
from spotter.store.caches import Probe
from spotter.store.database import Database
from spotter.text import one_line

if TYPE_CHECKING:
    from spotter.rank.index import Index


class Context:
    def __init__(self, folder: Path = Path(), host: str = "claude") -> None:
        self.folder, self.host, self.home = folder.resolve(), HOSTS[host], spotter_home()
        self.project = str(project_root(self.folder))
        loaded = load_settings(self.home)
        self.settings = loaded.settings
        for problem in loaded.problems:
            warn(problem)

    @cached_property
    def db(self) -> Database:
        db = Database(self.home)
        retention.tidy(db)
        return db

    @cached_property
    def catalog(self) -> Catalog:
        return Catalog(self.db, self.host, self.folder)

    def judge(self, choice: str | None) -> Judge | None:
        # The home, not the project: we cannot tell that the user trusts the project's own settings.
        return choose_judge(choice or self.settings.judge, self.host.own_judge, self.db.home)

    def probe(self, jobs: Sequence[refresh.Job]) -> None:
        finished: list[Server] = []

        def show(server: Server, probe: Probe) -> None:
            finished.append(server)
            news = probe.failure or f"{len(probe.tools)} tools"
            print(one_line(f"[{len(finished)}/{len(jobs)}] {server.name}: {news}"), file=sys.stderr)

        if jobs:
            print(f"Asking {len(jobs)} MCP server{'s' * (len(jobs) > 1)} for tools...", file=sys.stderr)
            refresh.run(self.db, jobs, show)

    def tools(self, catalog_file: Path | None) -> tuple[Tool, ...]:
        if catalog_file:
            return read_catalog(catalog_file)
        self.probe(self.catalog.due(self.settings.no_probe))
        return self.catalog.snapshot().tools

    def index(self, tools: tuple[Tool, ...]) -> "Index":
        from spotter.rank import download
        from spotter.rank.embedder import Embedder, VectorCache
        from spotter.rank.index import Index

        if download.needs_download(self.home):
            print("Downloading the embedding model (23 MB, once)...", file=sys.stderr)
        try:
            cache = VectorCache(Embedder(download.ensure_model(self.home)), self.db)
        except SpotterError as error:
            warn(f"Ranking by words alone. {error}")
            cache = None
        return Index(tools, cache)
