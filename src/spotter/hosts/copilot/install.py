"""Installs, checks and removes the plugin in Copilot."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import AsyncIterator
from pathlib import Path

from spotter.catalog.disk import Disk
from spotter.command_line import command
from spotter.hosts import installing
from spotter.hosts.copilot.catalog import OWN_PLUGIN
from spotter.hosts.copilot.hooks import PROMPT_HOOK, CopilotHooks, is_own_hook
from spotter.hosts.copilot.inventory import COMMAND_SECONDS, OFFLINE, current_inventory
from spotter.hosts.copilot.launch import find_copilot, read_config, require_copilot
from spotter.hosts.installing import MARKETPLACE, PLUGIN_ID, Check, run_host
from spotter.support.errors import SpotterError
from spotter.support.files import bundle_root
from spotter.support.json_values import table, tables, text_field


class CopilotInstaller:
    title = "Copilot"
    find_binary = staticmethod(find_copilot)

    async def install(self, home: Path, folder: Path, user: bool) -> str:
        is_installed = self.is_enabled(home, folder)
        if not user and not is_installed:
            return "not installed, as Copilot has plugins only for all your projects. Add --user"
        source = _marketplace_folder()
        if source in (None, installing.local_marketplace(home, "copilot")):  # Keep a marketplace that the user added.
            marketplace = _write_local_marketplace(home)
            if source is None:
                await run_host([require_copilot(), "plugin", "marketplace", "add", str(marketplace)], folder)
        if is_installed:
            return "already installed"
        await run_host([require_copilot(), "plugin", "install", PLUGIN_ID], folder)
        return "installed. It starts with the next conversation"

    async def uninstall(self, home: Path, folder: Path, user: bool) -> str:
        if not self.is_enabled(home, folder):
            return "was not installed"
        if not user:
            return f"is installed for all your projects. Remove it with --user, or run {command('pause')} here"
        await run_host([require_copilot(), "plugin", "uninstall", PLUGIN_ID], folder)
        if _marketplace_folder() == installing.local_marketplace(home, "copilot"):
            await run_host([require_copilot(), "plugin", "marketplace", "remove", MARKETPLACE], folder)
        return "removed"

    def is_enabled(self, home: Path, folder: Path) -> bool:
        copilot = find_copilot()
        if copilot is None:
            return False
        try:
            listing = subprocess.check_output(
                [copilot, "plugin", "list", "--json"],
                cwd=folder,
                env=os.environ | OFFLINE,
                stdin=subprocess.DEVNULL,
                timeout=COMMAND_SECONDS,
            )
            plugins = tables(json.loads(listing))
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            raise SpotterError("`copilot plugin list --json` failed. Run it by hand to see why.") from error
        return any(plugin.get("name") == OWN_PLUGIN and plugin.get("enabled") for plugin in plugins)

    async def checks(self, home: Path, folder: Path) -> AsyncIterator[Check]:
        listed = await current_inventory(folder)
        if listed.failure:
            yield Check(self.title, "fault", listed.failure)
            return
        own_hooks = [hook for hook in listed.hooks if is_own_hook(hook)]
        if not own_hooks or not all(hook.get("enabled") for hook in own_hooks):
            remedy = "Remove them from disabledHooks in its settings, or update the plugin."
            yield Check("Hook settings", "fault", f"Copilot does not run all of Spotter's hooks. {remedy}")
        if not listed.servers.get(OWN_PLUGIN, {}).get("enabled"):
            yield Check("Server", "fault", f"Copilot does not start Spotter's server. Turn `{OWN_PLUGIN}` on in /mcp.")
        if await CopilotHooks().may_block_prompts(folder):
            effect = "So as not to erase its work, hints wait for the first tool call. Remove it to get them earlier."
            yield Check("Other hooks", "note", f"You have another {PROMPT_HOOK} hook. {effect}")

    def node_hook_files(self, folder: Path) -> list[Path]:
        return []


def _write_local_marketplace(home: Path) -> Path:
    """The copy holds no code, so its hooks are pointed at this package's."""
    marketplace = installing.write_local_marketplace(home, "copilot", ".plugin")
    file = marketplace / "hooks" / "copilot.json"
    content = json.loads(file.read_bytes())
    for event, (hook,) in content["hooks"].items():
        words = [sys.executable, "-I", "-S", str(bundle_root() / "mcp_server" / "launch.py"), "--copilot-hook", event]
        hook["bash"] = shlex.join(words)
        hook["powershell"] = "& " + " ".join("'" + word.replace("'", "''") + "'" for word in words)
        hook["env"] = {"SPOTTER_HOME": str(home)}
    file.write_text(json.dumps(content, indent=2), encoding="utf-8")
    return marketplace


def _marketplace_folder() -> Path | None:
    """The folder of the marketplace that has our name. It is None if there is none, and "." for one from a URL."""
    known = table(read_config("settings.json", Disk()).get("extraKnownMarketplaces")).get(MARKETPLACE)
    return Path(text_field(table(table(known).get("source")), "path")) if known else None
