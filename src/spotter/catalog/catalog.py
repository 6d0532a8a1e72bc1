"""Joins files on disk, stored tool lists and the transcript into the tools on offer now."""

import hashlib
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from spotter.catalog import refresh
from spotter.catalog.disk import Disk, Problem
from spotter.catalog.sources import Discoverer, Discovery, Offered, Server
from spotter.model import Tool
from spotter.store import caches
from spotter.store.caches import Probe
from spotter.store.database import Database


@dataclass(frozen=True)
class Snapshot:
    tools: tuple[Tool, ...]
    discovery: Discovery
    probes: dict[str, Probe | None]
    """By server name."""
    problems: tuple[Problem, ...]


def why_held(server: Server, no_probe: Iterable[str]) -> str:
    """Why this server is not probed unless the user names it."""
    if any(fnmatchcase(server.name, pattern) for pattern in no_probe):
        return "it is on the no_probe list"
    return "a second copy of a messaging server can harm the first" if server.messaging else ""


class Catalog:
    def __init__(self, db: Database, host: Discoverer, folder: Path) -> None:
        self.folder = folder
        self._db, self._host = db, host
        self._place = host.name, str(folder)
        self._lock = threading.RLock()
        self._disk = Disk()
        self._found_on_disk: set[str] = set()
        self._offered: Offered | None = None
        self._revision: object = None
        self._snapshot: Snapshot | None = None

    def snapshot(self) -> Snapshot:
        """Runs the host's own command where its word is needed, so no hook may call this."""
        if ask_host := self.snapshot_from_files().discovery.ask_host:
            ask_host()
            return self.snapshot_from_files(rescan=True)
        return self.last_snapshot()

    def snapshot_from_files(self, rescan: bool = False) -> Snapshot:
        """While nothing changes this costs one `stat` per file, and `tools` is the very same tuple."""
        with self._lock:
            last = self._snapshot
            revision = caches.revision(self._db, *self._place), self._offered
            if last is None or rescan or self._disk.changed():
                disk = Disk()
                discovery = self._host.discover(self.folder, disk)
                self._disk = disk
                self._found_on_disk.update(tool.label for tool in discovery.definitions + discovery.conditional)
            elif revision != self._revision:
                discovery = last.discovery
            else:
                return last
            probes = {server.name: caches.load_probe(self._db, server.fingerprint) for server in discovery.servers}
            tools = self._assemble(discovery, probes)
            if last and last.tools == tools:
                tools = last.tools
            self._snapshot = Snapshot(tools, discovery, probes, tuple(self._disk.problems))
            self._revision = revision
            return self._snapshot

    def last_snapshot(self) -> Snapshot:
        """For hooks that fire on every tool call."""
        return self._snapshot or self.snapshot_from_files()

    def has_command(self, name: str) -> bool:
        offered = self._offered or Offered()
        return name in offered.skills or name in self.last_snapshot().discovery.commands

    def reconcile(self, offered: Offered | None) -> None:
        """Take the transcript's word, and remember the tools that are known from nowhere else."""
        with self._lock:
            if offered is None or offered == self._offered:
                return
            self._offered = offered
            snapshot = self.snapshot_from_files()
            lasting = (
                *snapshot.discovery.lasting_prefixes,
                *(s.id_prefix for s in snapshot.discovery.servers),
            )
            listed = {t.id for s in snapshot.discovery.servers for t in self._listed(s, snapshot.probes[s.name])}
            seen = [tool for tool in self._seen() if tool.id.startswith(lasting) and tool.id not in listed]
            if seen != caches.load_seen(self._db, *self._place):
                caches.save_seen(self._db, *self._place, seen)

    def jobs(self, no_probe: Sequence[str], named: Sequence[str] = ()) -> list[refresh.Job]:
        """The servers that may be probed. Naming servers picks those alone, held or not."""
        snapshot = self.snapshot()
        return [
            refresh.Job(server, snapshot.probes[server.name], self._missing_tools_digest(server, snapshot))
            for server in snapshot.discovery.servers
            if not server.hold and (server.name in named if named else not why_held(server, no_probe))
        ]

    def due(self, no_probe: Sequence[str]) -> list[refresh.Job]:
        return [job for job in self.jobs(no_probe) if job.is_due]

    def forget(self) -> None:
        """Drop everything derived for this project."""
        servers = self.snapshot().discovery.servers
        with self._db.transaction():
            caches.forget_probes(self._db, (server.fingerprint for server in servers))
            caches.save_seen(self._db, *self._place, [])
            caches.forget_vectors(self._db)

    def _assemble(self, discovery: Discovery, probes: dict[str, Probe | None]) -> tuple[Tool, ...]:
        offered = self._offered or Offered()
        shown = {tool.id for tool in offered.tools}
        servers = discovery.servers
        mcp: dict[str, Tool] = {}
        for server in servers:
            listed = self._listed(server, probes[server.name])
            # Where the host shows part of a stored list, the rest is out of date.
            outdated = any(tool.id in shown for tool in listed)
            mcp |= {t.id: t for t in listed if not (outdated and t.deferred and t.id not in shown)}
        for tool in self._seen():
            if owner := _owner(tool, servers):
                mcp.setdefault(tool.id, replace(tool, server=owner.name, source=owner.source))
            elif tool.id in shown or tool.id.startswith(discovery.lasting_prefixes):
                mcp.setdefault(tool.id, tool)
        usable = [
            tool
            for tool in mcp.values()
            if tool.id not in offered.withdrawn and tool.server not in offered.unavailable_servers
        ]
        activated = [tool for tool in discovery.conditional if tool.id in offered.skills]
        # The transcript never takes a skill back, so one whose file we once saw stands or falls with that file.
        reported = [tool for tool in offered.described_skills if tool.label not in self._found_on_disk]
        tools = (*discovery.definitions, *activated, *reported, *usable)
        return tuple(tool for tool in tools if not discovery.hides(tool))

    def _listed(self, server: Server, probe: Probe | None) -> list[Tool]:
        if probe is None:
            return []
        return [
            Tool(
                id=self._host.mcp_tool_id(server, tool.name),
                kind="mcp",
                name=tool.name,
                description=tool.description,
                server=server.name,
                source=server.source,
                background=probe.instructions,
                deferred=not (server.always_loaded or tool.always_loaded),
            )
            for tool in probe.tools
            if not (tool.is_untyped and server.drops_untyped_tools)
        ]

    def _seen(self) -> list[Tool]:
        remembered = {tool.id: tool for tool in caches.load_seen(self._db, *self._place)}
        if self._offered is None:
            return list(remembered.values())
        awaited = {key: tool for key, tool in remembered.items() if key.startswith(self._offered.pending_prefixes)}
        now = {tool.id: tool if tool.description else remembered.get(tool.id, tool) for tool in self._offered.tools}
        return list((awaited | now).values())

    def _missing_tools_digest(self, server: Server, snapshot: Snapshot) -> str:
        listed = {tool.id for tool in self._listed(server, snapshot.probes[server.name])}
        missing = sorted(tool.id for tool in snapshot.tools if tool.server == server.name and tool.id not in listed)
        return hashlib.sha256(" ".join(missing).encode()).hexdigest()[:16] if missing else ""


def _owner(tool: Tool, servers: Sequence[Server]) -> Server | None:
    matches = (server for server in servers if tool.id.startswith(server.id_prefix))
    return max(matches, key=lambda server: len(server.id_prefix), default=None)
