"""Asks Codex which MCP servers it would start. That starts none, but may take seconds on the network."""

import json
import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spotter.catalog.disk import table, tables
from spotter.hosts.codex.binary import current_launch, require_codex
from spotter.support.errors import SpotterError
from spotter.support.processes import run_bounded

OWN_SERVER = "spotter"
COMMAND_SECONDS = 30
RETRY_SECONDS = 60


@dataclass(frozen=True, repr=False)  # It holds secrets in the clear, so it stays in memory.
class ServerList:
    configuration: str
    """What Codex's files said when it was asked."""
    asked_at: float
    entries: dict[str, dict[str, Any]]
    failure: str = ""


_lists: dict[Path, ServerList] = {}
_asking = threading.Lock()


def known_list(folder: Path, configuration: str) -> ServerList | None:
    known = _lists.get(folder)
    if known is None or known.configuration != configuration:
        return None
    if known.failure and time.monotonic() - known.asked_at > RETRY_SECONDS:
        return None
    return known


def fetch_list(folder: Path, configuration: str) -> None:
    with _asking:
        if known_list(folder, configuration):
            return
        entries, failure = {}, ""
        try:
            entries = _entries(folder)
        except SpotterError as error:
            failure = str(error)
        _lists[folder] = ServerList(configuration, time.monotonic(), entries, failure)


def list_servers(folder: Path, *flags: str) -> list[dict[str, Any]]:
    return tables(_ask(folder, "list", *flags))


def _entries(folder: Path) -> dict[str, dict[str, Any]]:
    listed = {str(entry.get("name")): entry for entry in list_servers(folder)}
    listed.pop(OWN_SERVER, None)
    enabled = [name for name, entry in listed.items() if entry.get("enabled")]
    with ThreadPoolExecutor(4) as pool:  # Only `get` has the tool filters.
        details = pool.map(lambda name: table(_ask(folder, "get", "--", name)), enabled)
        return listed | dict(zip(enabled, details, strict=True))


def _ask(folder: Path, subcommand: str, *arguments: str) -> object:
    launch = current_launch()
    overrides = [f"--config={override}" for override in launch.overrides]
    command = [require_codex(), *launch.profile_flags, "mcp", subcommand, "--json", *overrides, *arguments]
    try:
        done = run_bounded(command, seconds=COMMAND_SECONDS, cwd=folder, env=os.environ)
        done.check_returncode()
        return json.loads(done.stdout)
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise SpotterError(f"`codex mcp {subcommand} --json` failed. Run it by hand to see why.") from error
