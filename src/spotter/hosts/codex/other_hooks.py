"""Asks Codex which hooks it has, to learn whether another one could block a prompt."""

import os
from pathlib import Path
from typing import Any

import anyio

from spotter.catalog.disk import Disk
from spotter.hosts.codex.app_server import AppServer, UnusableServerError
from spotter.hosts.codex.config import CodexConfig
from spotter.hosts.codex.launch import current_launch, require_codex
from spotter.hosts.installing import PLUGIN_ID
from spotter.support.errors import SpotterError
from spotter.support.json_values import table, tables

LIST_SECONDS = 20

_without_blockers: dict[Path, Disk] = {}
"""The folders where Codex listed no other prompt hook, each with a `Disk` that notices when that may change."""
_with_blockers: set[Path] = set()


async def may_block_prompts(folder: Path) -> bool:
    """Whether another prompt hook is enabled. An untrusted one counts, since a flag can bypass trust."""
    if folder in _with_blockers:
        return True
    if folder in _without_blockers and not _without_blockers[folder].changed():
        return False
    disk = Disk()
    config = CodexConfig(folder, disk)
    for layer in config.layers:
        disk.is_file(layer.file.with_name("hooks.json"))  # This makes `disk` watch the file.
    # The app server takes no profile, so it would not list a hook that is set there.
    if "UserPromptSubmit" in table(config.settings.get("hooks")) or await _lists_a_blocker(folder):
        _with_blockers.add(folder)
        return True
    _without_blockers[folder] = disk
    return False


async def list_hooks(folder: Path) -> list[dict[str, Any]]:
    """All of Codex's hooks in a folder. Asking for them starts no MCP server."""
    server = await AppServer.start(require_codex(), current_launch().override_flags, folder, os.environ)
    try:
        with anyio.fail_after(LIST_SECONDS):
            listing = await server.call("hooks/list", cwds=[str(folder)])
        return tables(listing["data"][0]["hooks"])
    except (UnusableServerError, TimeoutError, LookupError, TypeError) as error:
        raise SpotterError("`codex app-server` did not list its hooks. Type /hooks in Codex to see them.") from error
    finally:
        await server.process.end()


async def _lists_a_blocker(folder: Path) -> bool:
    try:
        hooks = await list_hooks(folder)
    except (SpotterError, OSError):  # Assume that a hook could block. `doctor` reports the error.
        return True
    on_prompts = [hook for hook in hooks if hook.get("eventName") == "userPromptSubmit" and hook.get("enabled")]
    return any(hook.get("pluginId") != PLUGIN_ID and not hook.get("async") for hook in on_prompts)
