"""Reports the state of each server, folder and file that a catalog was built from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from spotter.catalog.catalog import Snapshot, why_not_probed
from spotter.catalog.sources import Server, folder_of
from spotter.command_line import command
from spotter.store.caches import Probe

State = Literal["ok", "stale", "failed", "unprobed", "by-name", "disabled", "unapproved", "broken"]


@dataclass(frozen=True)
class SourceHealth:
    name: str
    kind: Literal["mcp", "skill", "agent", "file"]
    state: State
    tools: int = 0
    detail: str = ""
    path: str = ""
    listed_at: float | None = None

    @property
    def has_problem(self) -> bool:
        return self.state in ("broken", "failed", "stale", "unprobed")


def sources(snapshot: Snapshot, no_probe: Sequence[str]) -> list[SourceHealth]:
    counts = Counter(tool.server for tool in snapshot.tools if tool.server)
    rows = []
    for server in snapshot.discovery.servers:
        probe = snapshot.probes[server.name]
        state, detail = _server_state(server, probe, no_probe)
        listed_at = probe.listed_at if probe else None
        if server.name in snapshot.described_by_host:
            state = "ok"
            detail = "described by the host"
            listed_at = None
        rows.append(
            SourceHealth(server.name, "mcp", state, counts.pop(server.name, 0), detail, server.source, listed_at)
        )
    rows += [SourceHealth(name, "mcp", "by-name", count, "seen in a conversation") for name, count in counts.items()]
    rows += [SourceHealth(s.name, "mcp", s.state, 0, s.detail, s.source) for s in snapshot.discovery.idle_servers]
    folders = Counter((tool.kind, folder_of(tool.source)) for tool in snapshot.tools if tool.kind != "mcp")
    rows += [SourceHealth(path, kind, "ok", count, path=path) for (kind, path), count in folders.items()]
    for problem in snapshot.problems:
        # Only a plugin's author can fix a problem inside it, so such problems are left to `spotter lint`.
        if not any(plugin.holds(problem.path) for plugin in snapshot.discovery.plugins):
            rows.append(SourceHealth(problem.path, "file", "broken", 0, problem.message, problem.path))
    return rows


def _server_state(server: Server, probe: Probe | None, no_probe: Sequence[str]) -> tuple[State, str]:
    if probe and probe.failure:
        return "stale" if probe.listed_at else "failed", probe.failure
    if probe:
        return "ok", ""
    if reason := server.why_never_probed or why_not_probed(server, no_probe):
        return "by-name", f"not probed: {reason}"
    return "unprobed", f"run {command('db refresh')}, or start a conversation"
