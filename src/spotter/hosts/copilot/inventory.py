"""Asks Copilot which skills, agents, servers and hooks it has in a folder. That starts none of them, or any model."""

import json
import os
import subprocess
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import anyio

from spotter.catalog.disk import Disk
from spotter.hosts.copilot.launch import copilot_home, current_flags, require_copilot
from spotter.model import project_root
from spotter.support.errors import SpotterError
from spotter.support.json_values import parse_object, table, tables
from spotter.support.processes import OUTPUT_BYTES, JsonProcess, Message, ProcessEndedError, run_process

COMMAND_SECONDS = 30
RETRY_SECONDS = 60
# Offline, Copilot makes no login, update or telemetry request. It then insists on a provider, which it never calls.
OFFLINE = {"COPILOT_OFFLINE": "true", "COPILOT_PROVIDER_BASE_URL": "http://unused.invalid", "COPILOT_MODEL": "unused"}

Entry = dict[str, Any]
_PERSONAL_FILES = ("settings.json", "config.json", "mcp-config.json", "hooks", "installed-plugins")
_PROJECT_FILES = (".mcp.json", ".github/mcp.json", ".github/hooks", ".claude/commands")


@dataclass(repr=False)  # The servers' entries hold secrets in the clear, so they are never stored or logged.
class Inventory:
    skills: list[Entry] = field(default_factory=list)
    agents: list[Entry] = field(default_factory=list)
    hooks: list[Entry] = field(default_factory=list)
    servers: dict[str, Entry] = field(default_factory=dict)
    failure: str = ""
    asked_at: float = field(default_factory=time.monotonic)
    sources: Disk = field(default_factory=Disk)
    """Watches the files that the answers came from."""

    @property
    def is_outdated(self) -> bool:
        return time.monotonic() - self.asked_at > RETRY_SECONDS if self.failure else self.sources.changed()


known: dict[Path, Inventory] = {}
"""The latest inventory of each folder."""
_asking: defaultdict[Path, anyio.Lock] = defaultdict(anyio.Lock)


async def current_inventory(folder: Path) -> Inventory:
    async with _asking[folder]:
        if folder not in known or known[folder].is_outdated:
            latest = await _take_inventory(folder)
            if folder in known and not known[folder].failure:  # A running Copilot does not load new ones.
                latest.skills = _also_in(known[folder].skills, latest.skills)
                latest.agents = _also_in(known[folder].agents, latest.agents)
            known[folder] = latest
        return known[folder]


def _also_in(earlier: list[Entry], entries: list[Entry]) -> list[Entry]:
    names = {entry.get("name") for entry in earlier}
    return [entry for entry in entries if entry.get("name") in names]


async def _take_inventory(folder: Path) -> Inventory:
    found = Inventory()
    files = [copilot_home() / name for name in _PERSONAL_FILES]
    files += [parent / name for parent in (folder, project_root(folder)) for name in _PROJECT_FILES]
    try:
        with anyio.fail_after(COMMAND_SECONDS):
            async with anyio.create_task_group() as group:
                group.start_soon(_list_servers, folder, found)
                files += await _discover(folder, found)
    except* SpotterError as errors:
        found = Inventory(failure=str(errors.exceptions[0]))
    except* (OSError, ValueError, subprocess.SubprocessError, ProcessEndedError):
        found = Inventory(failure="Copilot did not list its tools. Update it, or run `copilot mcp list` to see why.")
    for file in files:
        for child in found.sources.children(file):
            found.sources.is_file(child)
    return found


async def _list_servers(folder: Path, found: Inventory) -> None:
    flags = current_flags()
    done = await run_process([require_copilot(), "mcp", "list", "--json"], cwd=folder, env=os.environ | OFFLINE)
    done.check_returncode()
    configs = [table(json.loads(done.stdout))]
    if flags.trust_folder:  # The command knows only saved trust.
        configs.append(found.sources.json(folder / ".mcp.json") or found.sources.json(folder / ".github" / "mcp.json"))
    for given in flags.additional_mcp_config:  # It is JSON, or @ and a path. Its servers replace their namesakes.
        configs.append(found.sources.json(folder / given[1:]) if given.startswith("@") else parse_object(given))
    found.servers = {name: table(entry) for one in configs for name, entry in table(one.get("mcpServers")).items()}


async def _discover(folder: Path, found: Inventory) -> list[Path]:
    """Fill in the skills, agents and hooks. Return the files and folders in which a change would matter."""
    plugins = [f"--plugin-dir={plugin}" for plugin in current_flags().plugin_dir]  # Only their hooks are listed.
    server = await _RpcServer.start([require_copilot(), *plugins, "--server", "--stdio"], folder, os.environ | OFFLINE)

    async def ask(method: str, key: str) -> list[Entry]:
        return tables((await server.call(method, {"projectPaths": [str(folder)]})).get(key))

    try:
        found.skills = await ask("skills.discover", "skills")
        found.agents = await ask("agents.discover", "agents")
        found.hooks = await ask("hooks.discover", "hooks")
        folders = await ask("skills.getDiscoveryPaths", "paths") + await ask("agents.getDiscoveryPaths", "paths")
    finally:
        await server.end()
    return [Path(str(entry.get("path"))) for entry in folders + found.skills + found.agents]


class _RpcServer(JsonProcess):
    """`copilot --server`, whose messages each have a `Content-Length` header."""

    async def call(self, method: str, params: Message) -> Message:
        request = json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}).encode()
        await self.write(b"Content-Length: %d\r\n\r\n%b" % (len(request), request))
        response: Message = {}
        while response.get("id") != method:
            try:
                header = await self.output.receive_until(b"\r\n\r\n", OUTPUT_BYTES)
                response = table(json.loads(await self.output.receive_exactly(int(header.rpartition(b":")[2]))))
            except (anyio.IncompleteRead, anyio.DelimiterNotFound):
                raise ProcessEndedError(method) from None
        if "result" not in response:
            raise SpotterError(f"Copilot does not answer {method}. Update Copilot and Spotter.")
        return table(response["result"])
