"""Joins files on disk, stored tool lists, the transcript and the host's live list into the tools on offer now."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

import anyio
from anyio import to_thread

from spotter.catalog.disk import Disk, Problem
from spotter.catalog.probes import ProbeJob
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
    """The stored probe of each server, by the server's name."""
    problems: tuple[Problem, ...]
    described_by_host: frozenset[str]
    """Names of the servers whose descriptions came from the host, so that they need no probe."""

    @property
    def has_unknown_servers(self) -> bool:
        return any(self._is_unknown(server) for server in self.discovery.servers)

    @property
    def needs_slow_work(self) -> bool:
        busy_file = self.discovery.busy_file
        return bool(self.discovery.ask_host or (busy_file and busy_file.is_overdue))

    def awaits_lists(self, no_probe: Sequence[str]) -> bool:
        """Whether the host or a probe is about to add tools to the catalog."""
        if self.discovery.ask_host:
            return True
        unknown = filter(self._is_unknown, self.discovery.servers)
        return any(not server.why_never_probed and not why_not_probed(server, no_probe) for server in unknown)

    def _is_unknown(self, server: Server) -> bool:
        return self.probes[server.name] is None and server.name not in self.described_by_host


def why_not_probed(server: Server, no_probe: Iterable[str]) -> str:
    """The reason why a server is probed only when the user names it, or "" if there is none."""
    if any(fnmatchcase(server.name, pattern) for pattern in no_probe):
        return "it is on the no_probe list"
    return "a second copy of a messaging server can harm the first" if server.messaging else ""


class Catalog:
    """The tools of one project on one host. Await `scan` or `update` before anything else."""

    def __init__(self, db: Database, host_name: str, discoverer: Discoverer, folder: Path) -> None:
        self.folder = folder
        self._db = db
        self._discoverer = discoverer
        self._cache_key = host_name, str(folder)
        self._scanning = anyio.Lock(fast_acquire=True)
        self._asking_host = anyio.Lock()
        self._disk = Disk()
        self._found_on_disk: set[str] = set()
        self._offered: Offered | None = None
        self._live: dict[str, Tool] = {}
        self._has_live = anyio.Event()
        self._revision: object = None
        self._snapshot: Snapshot | None = None

    @property
    def is_scanned(self) -> bool:
        return self._snapshot is not None

    @property
    def snapshot(self) -> Snapshot:
        """The catalog as last scanned. While the tools stay the same, `tools` is the same tuple object."""
        assert self._snapshot, "the catalog has not been scanned"
        return self._snapshot

    async def scan(self, force: bool = False, is_thorough: bool = False) -> Snapshot:
        """Read the files again if one has changed. Only a thorough scan is sure to see an edit among hundreds."""
        async with self._scanning:
            if self._snapshot is None or force or self._disk.changed(is_thorough):
                disk = Disk()
                discovery = await to_thread.run_sync(self._discoverer.discover, self.folder, disk)
                self._found_on_disk.update(tool.label for tool in discovery.definitions + discovery.conditional)
                self._rebuild(discovery, disk)
            else:
                self._rebuild_if_revised()
        return self.snapshot

    async def update(self) -> Snapshot:
        """Scan, read large files again and run the host's own command. This is slow, so no hook may wait for it."""
        snapshot = self._snapshot or await self.scan()
        if snapshot.discovery.busy_file:
            await snapshot.discovery.busy_file.catch_up()
        snapshot = await self.scan(is_thorough=True)
        if snapshot.discovery.ask_host:
            async with self._asking_host:
                await snapshot.discovery.ask_host()
            await self.scan(force=True)
        return self.snapshot

    def has_command(self, name: str) -> bool:
        offered = self._offered or Offered()
        return name in offered.skills or name in self.snapshot.discovery.commands

    def reconcile(self, offered: Offered | None) -> None:
        """Add the tools that a transcript says the model was shown. The transcript takes precedence over the files."""
        if offered is not None and offered != self._offered:
            self._offered = offered
            self._remember_seen()

    def take_live(self, tools: Iterable[Tool]) -> None:
        """Store the host's own list of the MCP tools that are connected now. It takes precedence over probes."""
        live = {tool.id: tool for tool in tools}
        has_changed = live != self._live or not self._has_live.is_set()
        self._has_live.set()
        if has_changed:
            self._live = live
            self._forget_outdated_probes()
            self._remember_seen()

    async def wait_for_live(self) -> None:
        await self._has_live.wait()

    def jobs(self, no_probe: Sequence[str], named: Sequence[str] = ()) -> list[ProbeJob]:
        """A job for each server that may be probed. Call `update` first.

        If any servers are named, only they get a job, even those that `why_not_probed` would leave out.
        """
        snapshot = self.snapshot
        return [
            ProbeJob(server, snapshot.probes[server.name], self._missing_tools_digest(server, snapshot))
            for server in snapshot.discovery.servers
            if not server.why_never_probed and (server.name in named if named else not why_not_probed(server, no_probe))
        ]

    def due(self, no_probe: Sequence[str]) -> list[ProbeJob]:
        jobs = [job for job in self.jobs(no_probe) if job.is_due]
        described = self.snapshot.described_by_host
        # A server that the host is still connecting to needs no probe, as the host will describe it.
        awaited = self._offered.pending_prefixes if self._offered and self._has_live.is_set() else ()
        return [job for job in jobs if job.server.name not in described and job.server.id_prefix not in awaited]

    def forget(self) -> None:
        """Delete this project's stored probes and remembered tools."""
        with self._db.transaction():
            caches.forget_probes(self._db, (server.fingerprint for server in self.snapshot.discovery.servers))
            caches.save_seen(self._db, *self._cache_key, [])

    def _current_revision(self) -> object:
        return caches.revision(self._db, *self._cache_key), self._offered, self._live

    def _rebuild_if_revised(self) -> Snapshot:
        if self._current_revision() != self._revision:
            self._rebuild(self.snapshot.discovery, self._disk)
        return self.snapshot

    def _rebuild(self, discovery: Discovery, disk: Disk) -> None:
        revision = self._current_revision()
        probes = {server.name: caches.load_probe(self._db, server.fingerprint) for server in discovery.servers}
        tools = self._assemble(discovery, probes)
        if self._snapshot and self._snapshot.tools == tools:
            tools = self._snapshot.tools
        described = self._described_by_host(discovery.servers)
        self._snapshot = Snapshot(tools, discovery, probes, tuple(disk.problems), described)
        self._disk = disk
        self._revision = revision

    def _assemble(self, discovery: Discovery, probes: dict[str, Probe | None]) -> tuple[Tool, ...]:
        offered = self._offered or Offered()
        shown = {tool.id for tool in offered.tools}
        servers = discovery.servers
        mcp: dict[str, Tool] = {}
        for server in servers:
            listed = self._listed(server, probes[server.name])
            if any(tool_id.startswith(server.id_prefix) for tool_id in self._live):
                connected = [tool for tool in listed if tool.id in self._live]
                listed = [replace(tool, description=self._live[tool.id].description) for tool in connected]
            # If the transcript shows some of a server's stored tools, the deferred ones that it omits are gone.
            outdated = any(tool.id in shown for tool in listed)
            mcp |= {t.id: t for t in listed if not (outdated and t.deferred and t.id not in shown)}
        for tool in self._seen():
            if owner := _owner(tool, servers):
                background = offered.instructions.get(owner.name, tool.background)
                mcp.setdefault(tool.id, replace(tool, server=owner.name, source=owner.source, background=background))
            elif tool.id in shown or tool.id in self._live or tool.id.startswith(discovery.lasting_prefixes):
                mcp.setdefault(tool.id, tool)
        usable = [
            tool
            for tool in mcp.values()
            if tool.id not in offered.withdrawn and tool.server not in offered.unavailable_servers
        ]
        activated = [tool for tool in discovery.conditional if tool.id in offered.skills]
        # A transcript never reports that a skill was removed, so for a skill once found on disk, only its file counts.
        reported = [tool for tool in offered.described_skills if tool.label not in self._found_on_disk]
        tools = (*discovery.definitions, *activated, *reported, *usable)
        return tuple(tool for tool in tools if not discovery.hides(tool))

    def _listed(self, server: Server, probe: Probe | None) -> list[Tool]:
        if probe is None:
            return []
        return [
            Tool(
                id=self._discoverer.mcp_tool_id(server, tool.name),
                kind="mcp",
                name=tool.name,
                description=tool.description,
                server=server.name,
                source=server.source,
                background=probe.instructions,
                deferred=not (server.always_loaded or tool.always_loaded),
                plugin=server.plugin,
            )
            for tool in probe.tools
            if not (tool.is_untyped and server.drops_untyped_tools)
            and not (tool.is_past_empty_cursor and server.stops_at_empty_cursor)
        ]

    def _probed_ids(self, snapshot: Snapshot) -> set[str]:
        servers = snapshot.discovery.servers
        return {tool.id for server in servers for tool in self._listed(server, snapshot.probes[server.name])}

    def _seen(self) -> list[Tool]:
        """The MCP tools that the host has reported, in this conversation or an earlier one."""
        remembered = {tool.id: tool for tool in caches.load_seen(self._db, *self._cache_key)}
        offered = self._offered
        if offered is None:
            live_servers = {tool.server for tool in self._live.values()}
            unconnected = {key: tool for key, tool in remembered.items() if tool.server not in live_servers}
            return list((unconnected | self._live).values())
        awaited = {key: tool for key, tool in remembered.items() if key.startswith(offered.pending_prefixes)}
        shown = {tool.id: tool if tool.description else remembered.get(tool.id, tool) for tool in offered.tools}
        # A transcript names only deferred tools, so the others come from memory until the live list arrives.
        if not self._has_live.is_set():
            awaited |= {key: tool for key, tool in remembered.items() if not tool.deferred}
        live = {
            key: replace(tool, deferred=key in shown or key.startswith(offered.pending_prefixes))
            for key, tool in self._live.items()
        }
        return list((awaited | shown | live).values())

    def _remember_seen(self) -> None:
        """Store the tools that only the host has reported, for the next conversation and the `spotter` command."""
        snapshot = self._rebuild_if_revised()
        servers = snapshot.discovery.servers
        lasting = (*snapshot.discovery.lasting_prefixes, *(server.id_prefix for server in servers))
        probed = self._probed_ids(snapshot)
        kept = [tool for tool in self._seen() if tool.id.startswith(lasting) and not snapshot.discovery.hides(tool)]
        seen = [tool for tool in kept if tool.id not in probed]
        if seen != caches.load_seen(self._db, *self._cache_key):
            caches.save_seen(self._db, *self._cache_key, seen)

    def _forget_outdated_probes(self) -> None:
        snapshot = self._rebuild_if_revised()
        servers = snapshot.discovery.servers
        probed = self._probed_ids(snapshot)
        owners = [_owner(tool, servers) for tool in self._live.values() if tool.id not in probed]
        outdated = {owner.fingerprint for owner in owners if owner and snapshot.probes[owner.name]}
        caches.forget_probes(self._db, outdated)

    def _described_by_host(self, servers: Sequence[Server]) -> frozenset[str]:
        """The servers whose tools the host has all described. A transcript describes only tools that were loaded."""
        seen = set()
        incomplete = set()
        for tool in self._seen():
            if owner := _owner(tool, servers):
                seen.add(owner.name)
                if not tool.description and tool.id not in self._live:
                    incomplete.add(owner.name)
        return frozenset(seen - incomplete)

    def _missing_tools_digest(self, server: Server, snapshot: Snapshot) -> str:
        listed = {tool.id for tool in self._listed(server, snapshot.probes[server.name])}
        missing = sorted(tool.id for tool in snapshot.tools if tool.server == server.name and tool.id not in listed)
        return hashlib.sha256(" ".join(missing).encode()).hexdigest()[:16] if missing else ""


def _owner(tool: Tool, servers: Sequence[Server]) -> Server | None:
    matches = (server for server in servers if tool.id.startswith(server.id_prefix))
    return max(matches, key=lambda server: len(server.id_prefix), default=None)
