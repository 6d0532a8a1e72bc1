"""What the CLI's commands and the MCP tools both work on."""

from dataclasses import dataclass

from spotter.catalog.catalog import Catalog
from spotter.hosts.base import Host
from spotter.judge import choose_judge
from spotter.judge.protocol import Judge
from spotter.model import project_root
from spotter.settings import Loaded, Settings
from spotter.store.database import Database


@dataclass(frozen=True)
class Project:
    db: Database
    host: Host
    catalog: Catalog
    loaded: Loaded

    @property
    def root(self) -> str:
        return str(project_root(self.catalog.folder))

    @property
    def settings(self) -> Settings:
        return self.loaded.settings

    def judge(self, choice: str | None = None) -> Judge | None:
        return choose_judge(self.settings, self.host.own_judge, choice)
