"""One project on one host. Hooks, the MCP tools and the CLI all work through it."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio import to_thread

from spotter.catalog.catalog import Catalog
from spotter.catalog.checkouts import all_checkouts
from spotter.catalog.probes import run_probes
from spotter.events import Call
from spotter.hosts.base import Host
from spotter.judges.registry import GuardedJudge, Judges
from spotter.model import Tool, project_root
from spotter.rules.guidance import GuidanceFiles
from spotter.settings import LoadedSettings, Settings, load_settings, overrides_by_variables
from spotter.store import mutes
from spotter.store.database import Database
from spotter.store.mutes import Control
from spotter.support.processes import release_freed_memory
from spotter.support.tasks import Tasks, open_tasks

if TYPE_CHECKING:
    from spotter.rank.index import Index

CLOSING_SECONDS = 19


class Resources:
    """What all the projects of one process share."""

    def __init__(self, home: Path, tasks: Tasks, tell: Callable[[str], None]) -> None:
        self.home = home
        self.tasks = tasks
        self.judges = Judges(tasks)
        self._tell = tell
        self._databases: dict[Callable[..., Database], Database] = {}

    @property
    def db(self) -> Database:
        return self.database(_open_store)

    def database(self, open_it: Callable[[Path, Callable[[str], None]], Database]) -> Database:
        """Return the database that `open_it` opens. It is opened at first use, and again next time if that fails."""
        if open_it not in self._databases:
            self._databases[open_it] = open_it(self.home, self._tell)
        return self._databases[open_it]

    def require_known_versions(self) -> None:
        for database in self._databases.values():
            database.require_known_version()

    async def checkpoint_if_due(self) -> None:
        for database in list(self._databases.values()):
            await database.checkpoint_if_due()

    async def close(self) -> None:
        """Give a verdict in flight time to be stored, then end the judges' processes and close the databases."""
        self.tasks.closing.set()
        self.judges.bridge.close()
        with anyio.move_on_after(CLOSING_SECONDS):
            await self.tasks.finish()
            self.judges.close()
            await self.tasks.finish()
            await self.tasks.start(self.checkpoint_if_due).wait()
        for database in self._databases.values():
            database.close()


def _open_store(home: Path, tell: Callable[[str], None]) -> Database:
    return Database(home, tell, on_open=mutes.restore_pauses)


@asynccontextmanager
async def open_resources(
    home: Path, report: Callable[[Exception], None], tell: Callable[[str], None]
) -> AsyncIterator[Resources]:
    """`report` is called with each background task's failure, and `tell` with any other message for the user."""
    async with open_tasks(report) as tasks:
        resources = Resources(home, tasks, tell)
        try:
            yield resources
        finally:
            with anyio.CancelScope(shield=True):
                await resources.close()


class Project:
    def __init__(self, folder: Path, host: Host, resources: Resources) -> None:
        self.host = host
        self.resources = resources
        self.home = resources.home
        self.db = resources.db
        self.tasks = resources.tasks
        self.bridge = resources.judges.bridge
        self.folder = folder
        """The folder that the host was started in, which decides what the catalog holds."""
        self.root = str(project_root(folder))
        """The checkout that contains `folder`. Findings are stored under it."""
        self.checkouts = [str(checkout) for checkout in all_checkouts(Path(self.root))]
        """All worktrees of the repository, including `root`. They share mutes, pauses and learning."""
        self.repository = self.checkouts[0]
        self._switches = host.hooks.plugin_switches(folder)
        self._overrides = overrides_by_variables()
        self.guidance = GuidanceFiles(host, Path(self.root), folder)
        self.catalog = Catalog(self.db, host.name, host.catalog, folder)
        self.index: Index | None = None
        """The index that was built last. The catalog may have changed since."""
        self._indexing = anyio.Lock()
        self._probing = anyio.Lock()

    @property
    def settings(self) -> Settings:
        return self.load_settings().settings

    def load_settings(self) -> LoadedSettings:
        return load_settings(self.home, self._switches, self._overrides)

    def controls(self) -> list[Control]:
        """The mutes and pauses in force."""
        return mutes.in_force(self.db, self.checkouts)

    @property
    def is_paused(self) -> bool:
        return any(control.action == "pause" for control in self.controls())

    @property
    def note_tool(self) -> Tool | None:
        """Spotter's own tool for writing a note, unless notes are off."""
        return self.host.catalog.own_tool("notes_record") if self.settings.notes is not False else None

    def typed_command(self, prompt: str, tools: Sequence[Tool] = ()) -> str:
        """The command that this prompt runs, if any. Skills are looked up in the project's catalog and in `tools`."""

        def is_installed(name: str) -> bool:
            return self.catalog.has_command(name) or self.host.catalog.resolve(Call("skill", name), tools) is not None

        return self.host.hooks.typed_command(prompt, is_installed)

    def judge(self, choice: str | None = None) -> GuardedJudge | None:
        """The chosen judge, if any. The default is the host's own, so no other vendor sees the conversation unasked."""
        settings = self.settings
        name = choice or settings.judge
        if name == "auto":
            name = self.host.own_judge
        return self.resources.judges.get(name, settings)

    def at(self, folder: Path) -> "Project":
        """Create a temporary `Project` for another folder on the same host."""
        return Project(folder, self.host, self.resources)

    @property
    def is_indexed(self) -> bool:
        return self.index is not None and self.index.tools is self.catalog.snapshot.tools

    async def build_index(self) -> "Index":
        """Return the index of the catalog as last scanned. It is rebuilt only if the tools have changed."""
        from spotter.rank.index import Index  # It imports NumPy, which most commands do not need.

        async with self._indexing:
            while self.index is None or not self.is_indexed:
                self.index = await to_thread.run_sync(Index, self.catalog.snapshot.tools)
                release_freed_memory()
            return self.index

    async def full_index(self) -> "Index":
        """Bring the catalog up to date, which may take a while, and return its index."""
        await self.catalog.update()
        return await self.build_index()

    async def refresh(self) -> None:
        """Index the tools, and probe servers unless the host describes them. It is slow, so no hook waits for it."""
        snapshot = await self.catalog.scan()
        self.tasks.start(self.build_index)
        if snapshot.needs_slow_work:
            await self.full_index()
        if not await self.bridge.has_module():
            await self._probe()

    async def take_live_tools(self, tools: tuple[Tool, ...], is_after_turn: bool) -> None:
        """Record the tools that the host reports. After a turn, probe any server that is missing, to learn why."""
        if not (is_after_turn and self.catalog.is_scanned):  # The turn's end has a scan of its own.
            await self.catalog.scan()
        self.catalog.take_live(tools)
        await self.build_index()
        if is_after_turn:
            await self._probe()

    async def _probe(self) -> None:
        async with self._probing:
            no_probe = self.settings.no_probe
            if not self.catalog.due(no_probe):
                return
            await self.catalog.update()  # A server that the user has just turned off must not be started.
            await run_probes(self.db, self.catalog.due(no_probe))
            await self.full_index()
