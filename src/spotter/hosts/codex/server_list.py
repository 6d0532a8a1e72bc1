"""Asks Codex which MCP servers it would start. That starts none, but may take seconds on the network."""

import json
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio

from spotter.catalog.disk import table, tables
from spotter.hosts.codex.binary import current_launch, require_codex
from spotter.support.errors import SpotterError
from spotter.support.processes import run_process

OWN_SERVER = "spotter"
COMMAND_SECONDS = 30
RETRY_SECONDS = 60
COMMANDS_AT_ONCE = 4


@dataclass(frozen=True, repr=False)  # It holds secrets in the clear, so it stays in memory.
class ServerList:
    configuration: str
    """What Codex's files said when it was asked."""
    asked_at: float
    entries: dict[str, dict[str, Any]]
    failure: str = ""


_lists: dict[Path, ServerList] = {}


def known_list(folder: Path, configuration: str) -> ServerList | None:
    known = _lists.get(folder)
    if known is None or known.configuration != configuration:
        return None
    if known.failure and time.monotonic() - known.asked_at > RETRY_SECONDS:
        return None
    return known


async def fetch_list(folder: Path, configuration: str) -> None:
    if known_list(folder, configuration):
        return
    entries: dict[str, dict[str, Any]] = {}
    failure = ""
    try:
        entries = await _entries(folder)
    except* SpotterError as errors:
        failure = str(errors.exceptions[0])
    _lists[folder] = ServerList(configuration, time.monotonic(), entries, failure)


async def list_servers(folder: Path, *flags: str) -> list[dict[str, Any]]:
    return tables(await _ask(folder, "list", *flags))


async def _entries(folder: Path) -> dict[str, dict[str, Any]]:
    entries = {str(entry.get("name")): entry for entry in await list_servers(folder)}
    entries.pop(OWN_SERVER, None)
    limiter = anyio.Semaphore(COMMANDS_AT_ONCE)

    async def add_details(name: str) -> None:
        async with limiter:  # Only `get` has the tool filters.
            entries[name] = table(await _ask(folder, "get", "--", name))

    async with anyio.create_task_group() as group:
        for name, entry in entries.items():
            if entry.get("enabled"):
                group.start_soon(add_details, name)
    return entries


async def _ask(folder: Path, subcommand: str, *arguments: str) -> object:
    launch = current_launch()
    overrides = [f"--config={override}" for override in launch.overrides]
    command = [require_codex(), *launch.profile_flags, "mcp", subcommand, "--json", *overrides, *arguments]
    try:
        with anyio.fail_after(COMMAND_SECONDS):
            done = await run_process(command, cwd=folder, env=os.environ)
        done.check_returncode()
        return json.loads(done.stdout)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise SpotterError(f"`codex mcp {subcommand} --json` failed. Run it by hand to see why.") from error
