"""One project on one host. Hooks, the MCP tools and the CLI all work through it."""

import threading
from collections.abc import Callable, Sequence
from pathlib import Path

from spotter.catalog import refresh
from spotter.catalog.catalog import Catalog
from spotter.catalog.checkouts import all_checkouts
from spotter.events import Call
from spotter.guidance.files import GuidanceFiles
from spotter.hosts.base import Host
from spotter.judges.owner import GuardedJudge, Judges
from spotter.model import Tool, project_root
from spotter.rank.index import Index
from spotter.rank.live import LiveIndex
from spotter.settings import Settings, load_settings
from spotter.store import rules
from spotter.store.database import Database
from spotter.store.rules import Rule
from spotter.support.jobs import Jobs


class Project:
    def __init__(self, folder: Path, host: Host, db: Database, judges: Judges, jobs: Jobs) -> None:
        self._judges, self.couriers = judges, judges.couriers
        self.host, self.db, self.jobs = host, db, jobs
        self.folder = folder
        """Where the host was started, which decides the catalog."""
        self.root = str(project_root(folder))
        """The checkout around that folder. Findings belong to it."""
        self.checkouts = [str(checkout) for checkout in all_checkouts(Path(self.root))]
        """That one and the other worktrees of its repository, which share mutes, pauses and learning."""
        self.repository = self.checkouts[0]
        self.guidance = GuidanceFiles(host, Path(self.root), folder)
        self.catalog = Catalog(db, host, folder)
        self.index = LiveIndex(jobs)
        self._probing = threading.Lock()

    @property
    def home(self) -> Path:
        return self.db.home

    @property
    def settings(self) -> Settings:
        """As they are now."""
        return load_settings(self.home).settings

    def rules(self) -> list[Rule]:
        """The mutes and pauses in force."""
        return rules.in_force(self.db, self.checkouts)

    @property
    def is_paused(self) -> bool:
        return any(rule.action == "pause" for rule in self.rules())

    def typed_command(self, prompt: str, tools: Sequence[Tool] = ()) -> str:
        """The command that this prompt runs, if any. `tools` are those of a catalog that is not the project's."""

        def is_installed(name: str) -> bool:
            return self.catalog.has_command(name) or self.host.resolve(Call("skill", name), tools) is not None

        return self.host.typed_command(prompt, is_installed)

    def judge(self, choice: str | None = None) -> GuardedJudge | None:
        return self._judges.get(self.settings, choice)

    def settled_index(self) -> Index | None:
        """None while a server is yet to be listed, or the tools are being indexed."""
        snapshot = self.catalog.last_snapshot()
        if snapshot.awaits_lists(self.settings.no_probe):
            return None
        return self.index.finished(snapshot.tools)

    def full_index(self) -> Index:
        """Of the catalog as it is now, which may take a while."""
        tools = self.catalog.snapshot().tools
        return self.index.finished(tools) or Index(tools)

    def at(self, folder: Path) -> "Project":
        """Another project on this host, for a passing look."""
        return Project(folder, self.host, self.db, self._judges, self.jobs)

    def refresh(self) -> None:
        """Index the tools, and probe servers unless the host describes them. It is slow, so no hook waits for it."""
        snapshot = self.catalog.snapshot_from_files()
        self.index.prepare(snapshot.tools)
        if snapshot.needs_slow_work:
            self.index.prepare(self.catalog.snapshot().tools)
        if not self.couriers.wait_for_first():
            self._probe()

    def take_live_tools(self, tools: tuple[Tool, ...], is_after_turn: bool) -> None:
        """A server that the host has not described by the end of a turn is probed, if only to learn what ails it."""
        self.catalog.take_live(tools)
        self.index.prepare(self.catalog.last_snapshot().tools)
        if is_after_turn:
            self._probe()

    def _probe(self) -> None:
        with self._probing:
            no_probe = self.settings.no_probe
            if self.catalog.seems_due(no_probe) and (due := self.catalog.due(no_probe)):
                refresh.run(self.db, due)
                self.index.prepare(self.catalog.snapshot().tools)


class Projects:
    """They share one database. It opens late, so that a failure is tried again."""

    def __init__(self, host: Host, home: Path, judges: Judges, jobs: Jobs, tell: Callable[[str], None]) -> None:
        self._host, self._home, self._judges, self._jobs, self._tell = host, home, judges, jobs, tell
        self._lock = threading.Lock()
        self._db: Database | None = None
        self._by_folder: dict[Path, Project] = {}

    def get(self, folder: Path) -> Project:
        with self._lock:
            if self._db is None:
                self._db = Database(self._home, self._tell)
            if folder not in self._by_folder:
                self._by_folder[folder] = Project(folder, self._host, self._db, self._judges, self._jobs)
            return self._by_folder[folder]
