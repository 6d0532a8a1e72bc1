"""Checks and removes the plugin in Copilot, whose own commands install it."""

import json
import os
import subprocess
from collections.abc import AsyncIterator
from pathlib import Path

from spotter.command_line import command
from spotter.hosts.copilot.catalog import OWN_PLUGIN
from spotter.hosts.copilot.hooks import PROMPT_HOOK, CopilotHooks, is_own_hook
from spotter.hosts.copilot.inventory import COMMAND_SECONDS, OFFLINE, current_inventory
from spotter.hosts.copilot.launch import find_copilot, require_copilot
from spotter.hosts.installing import PLUGIN_ID, Check, run_host
from spotter.support.errors import SpotterError
from spotter.support.json_values import tables


class CopilotInstaller:
    title = "Copilot"
    find_binary = staticmethod(find_copilot)

    async def install(self, home: Path, folder: Path, user: bool) -> str:
        if self.is_enabled(home, folder):
            return "is installed already"
        lines = (
            f"`copilot plugin marketplace add` with Spotter's clone or URL, then `copilot plugin install {PLUGIN_ID}`"
        )
        return f"not installed, as only Copilot's own commands do that. Run {lines}"

    async def uninstall(self, home: Path, folder: Path, user: bool) -> str:
        if not self.is_enabled(home, folder):
            return "was not installed"
        if not user:
            return f"is installed for all your projects. Remove it with --user, or run {command('pause')} here"
        await run_host([require_copilot(), "plugin", "uninstall", PLUGIN_ID], folder)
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
