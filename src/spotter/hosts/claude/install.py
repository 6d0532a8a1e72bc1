"""Installs the plugin through Claude Code's own commands, and checks that it can run."""

import os
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from spotter.catalog.disk import Disk
from spotter.hosts import installing
from spotter.hosts.claude.config import ClaudeConfig, config_dir, repository_root
from spotter.hosts.claude.launch import find_claude
from spotter.hosts.claude.plugins import installed_plugins
from spotter.hosts.claude.policy import why_plugin_is_blocked
from spotter.hosts.claude.servers import MANAGED_SERVERS, find_servers
from spotter.hosts.installing import MARKETPLACE, PLUGIN_ID, Check
from spotter.support.errors import SpotterError
from spotter.support.json_values import strings, table, tables

SERVER = "plugin:spotter:spotter"
LOCK_OUT_SECONDS = 15 * 60


class ClaudeInstaller:
    title = "Claude Code"
    find_binary = staticmethod(find_claude)

    async def install(self, home: Path, folder: Path, user: bool) -> str:
        source = _marketplace_folder()
        if source in (None, installing.local_marketplace(home, "claude")):  # Keep a marketplace that the user added.
            marketplace = installing.write_local_marketplace(home, "claude", ".claude-plugin")
            if source is None:
                await _plugin(folder, "marketplace", "add", str(marketplace))
        was_there = _is_installed(folder, user) and self.is_enabled(home, folder)
        await _plugin(folder, "update" if was_there else "install", PLUGIN_ID, "--scope", _scope(user))
        if not self.is_enabled(home, folder):
            await _plugin(folder, "enable", PLUGIN_ID, "--scope", _scope(user))
        return "already installed, and up to date" if was_there else "installed. It starts with the next conversation"

    async def uninstall(self, home: Path, folder: Path, user: bool) -> str:
        was_there = _is_installed(folder, user)
        if was_there:
            await _plugin(folder, "uninstall", PLUGIN_ID, "--scope", _scope(user))
        if not _installs() and _marketplace_folder() == installing.local_marketplace(home, "claude"):
            await _plugin(folder, "marketplace", "remove", MARKETPLACE)
        news = "removed" if was_there else "was not installed at this scope"
        if self.is_enabled(home, folder):
            return f"{news}, but it is still enabled here at another scope. `claude plugin list` shows which"
        return news

    def is_enabled(self, home: Path, folder: Path) -> bool:
        """Whether the user has turned the plugin on. It counts as on when policy forbids it, so `checks` says why."""
        config = ClaudeConfig(folder, Disk())
        is_forbidden = table(config.managed.get("enabledPlugins")).get(PLUGIN_ID) is False
        return bool(_installs() and (is_forbidden or config.merged("enabledPlugins").get(PLUGIN_ID)))

    async def checks(self, home: Path, folder: Path) -> AsyncIterator[Check]:
        config = ClaudeConfig(folder, Disk())
        if True in config.values("disableAllHooks")[-1:]:
            yield Check("Hook settings", "fault", "disableAllHooks is set. Remove it from Claude Code's settings.")
        if SERVER in strings(config.project_state.get("disabledMcpServers")):
            yield Check("Server", "fault", f"{SERVER} is turned off here. Turn it on in /mcp.")
        elif why := _why_policy_excludes_us(config):
            detail = f"Claude Code does not run Spotter: {why}. Ask whoever manages its settings to allow Spotter."
            yield Check("Policy", "fault", detail)
        failed_at = table(Disk().json(config_dir() / "mcp-needs-auth-cache.json").get(SERVER)).get("timestamp")
        left = failed_at / 1000 + LOCK_OUT_SECONDS - time.time() if isinstance(failed_at, int | float) else 0
        if left > 0:
            detail = (
                f"Spotter's server failed to start, and Claude Code will not try again for {left / 60:.0f} minutes. "
                f"Check that Python runs, then type /mcp reconnect {SERVER}."
            )
            yield Check("Server", "fault", detail)
        else:
            yield Check("Server", "ok", "no failed start holds it back")
        if "CLAUDE_CODE_OAUTH_TOKEN" in os.environ and "CLAUDE_CODE_OAUTH_TOKEN" not in config.merged("env"):
            detail = "Claude Code hides a shell's CLAUDE_CODE_OAUTH_TOKEN from the judge. Put it in the settings' env."
            yield Check("Token", "note", detail)

    def node_hook_files(self, folder: Path) -> list[Path]:
        folders = (config_dir(), folder / ".claude", repository_root(folder) / ".claude")
        return [parent / name for parent in folders for name in ("settings.json", "settings.local.json")]


def _why_policy_excludes_us(config: ClaudeConfig) -> str:
    if config.disk.is_file(MANAGED_SERVERS):
        return f"{MANAGED_SERVERS} lists the only MCP servers that may run"
    for policy in config.policies:
        if policy.get("allowManagedHooksOnly") and not table(policy.get("enabledPlugins")).get(PLUGIN_ID):
            return "allowManagedHooksOnly turns its hooks off"
    for plugin in installed_plugins(config):
        if plugin.id != PLUGIN_ID:
            continue
        if why := why_plugin_is_blocked(config, plugin.id, plugin.marketplace_source):
            return why
        for idle in find_servers(config, [plugin])[1]:
            if idle.name == SERVER:
                return f"its MCP server is blocked, as {idle.detail}"
    return ""


def _scope(user: bool) -> str:
    """The scope to install in. Never `project`: that file is shared with people who may not have Spotter."""
    return "user" if user else "local"


async def _plugin(folder: Path, *arguments: str) -> None:
    claude = find_claude()
    if claude is None:
        raise SpotterError("`claude` was not found. Install Claude Code, or put it on PATH.")
    # From a subfolder, the host would record the install under that subfolder.
    await installing.run_host([claude, "plugin", *arguments], repository_root(folder))


def _installs() -> list[dict[str, Any]]:
    installed = Disk().json(config_dir() / "plugins" / "installed_plugins.json")
    return tables(table(installed.get("plugins")).get(PLUGIN_ID))


def _is_installed(folder: Path, user: bool) -> bool:
    project = None if user else str(repository_root(folder))
    return any(
        install.get("scope") == _scope(user) and install.get("projectPath") == project for install in _installs()
    )


def _marketplace_folder() -> Path | None:
    known = table(Disk().json(config_dir() / "plugins" / "known_marketplaces.json").get(MARKETPLACE))
    return Path(str(known.get("installLocation"))) if known else None
