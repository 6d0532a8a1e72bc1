"""Registers the plugin through Codex's own commands, which keep the rest of `config.toml` as it is."""

import json
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

from spotter.catalog.disk import Disk
from spotter.command_line import command
from spotter.hosts import installing
from spotter.hosts.codex import scope
from spotter.hosts.codex.config import SYSTEM_DIR, CodexConfig, custom_provider, read_toml
from spotter.hosts.codex.launch import codex_home, find_codex, require_codex
from spotter.hosts.codex.other_hooks import list_hooks
from spotter.hosts.codex.servers import OWN_SERVER, list_servers
from spotter.hosts.installing import MARKETPLACE, PLUGIN_ID, Check
from spotter.model import project_root
from spotter.settings import load_settings, spotter_home
from spotter.support.errors import SpotterError
from spotter.support.files import path_key
from spotter.support.json_values import strings, table

HOW_TO_TRUST = "Codex skips hooks until you trust them: start it, and approve Spotter's under /hooks"


class CodexInstaller:
    title = "Codex"
    find_binary = staticmethod(find_codex)

    async def install(self, home: Path, folder: Path, user: bool) -> str:
        codex = require_codex()
        source = _marketplace_source()
        chosen = scope.projects(home)
        is_everywhere = user or (_is_installed() and chosen is None)
        # The list is written first, so that no other project is audited even for a moment.
        scope.set_projects(home, None if is_everywhere else [*(chosen or ()), str(project_root(folder))])
        try:
            if source in (None, path_key(installing.local_marketplace(home, "codex"))):
                marketplace = installing.write_local_marketplace(home, "codex", ".codex-plugin")
                if source is None:
                    await installing.run_host([codex, "plugin", "marketplace", "add", str(marketplace)], folder)
            await installing.run_host([codex, "plugin", "add", PLUGIN_ID], folder)
            if installed := CodexConfig(folder, Disk()).plugins().get(OWN_SERVER):
                _forward_provider_key(installed / ".codex-plugin" / "plugin.json")
        except (SpotterError, OSError):
            scope.set_projects(home, chosen)
            raise
        return f"installed for {'all your projects' if is_everywhere else 'this project'}. {HOW_TO_TRUST}"

    async def uninstall(self, home: Path, folder: Path, user: bool) -> str:
        if not _is_installed():
            return "was not installed"
        chosen = scope.projects(home)
        if chosen is None and not user:
            return f"is installed for all your projects. Remove it with --user, or run {command('pause')} here"
        others = [project for project in chosen or () if project != str(project_root(folder))]
        if others and not user:
            scope.set_projects(home, others)
            return "removed from this project"
        await installing.run_host([require_codex(), "plugin", "remove", PLUGIN_ID], folder)
        if _marketplace_source() == path_key(installing.local_marketplace(home, "codex")):
            await installing.run_host([require_codex(), "plugin", "marketplace", "remove", MARKETPLACE], folder)
        scope.set_projects(home, None)
        return "removed"

    def is_enabled(self, home: Path, folder: Path) -> bool:
        return _is_installed() and OWN_SERVER in CodexConfig(folder, Disk()).plugins() and scope.covers(home, folder)

    async def checks(self, home: Path, folder: Path) -> AsyncIterator[Check]:
        try:
            trust = await _hook_trust(folder)
            servers = await list_servers(folder)
        except SpotterError as error:
            yield Check("Codex", "fault", str(error))
            return
        own: dict[str, Any] = next((server for server in servers if server.get("name") == OWN_SERVER), {})
        if not trust:
            yield Check("Hook trust", "fault", _why_no_hooks(CodexConfig(folder, Disk()), has_server=bool(own)))
        for event, state in trust.items():
            if state == "trusted":
                yield Check(f"Hook {event}", "ok", state)
            else:
                yield Check(f"Hook {event}", "fault", f"{state}. {HOW_TO_TRUST}.")
        if not own:
            return
        if not own.get("enabled"):
            reason = own.get("disabled_reason") or "its configuration"
            detail = (
                f"Codex does not start Spotter's server, because of {reason}. Allow the server `{OWN_SERVER}` there."
            )
            yield Check("Server", "fault", detail)
        key = custom_provider().get("env_key")
        if key and key not in strings(table(own.get("transport")).get("env_vars")):
            remedy = f"Run {command('codex-hook install')}, which passes it on."
            detail = f"Codex hides {key} from the plugin, so the judge cannot use your provider. {remedy}"
            yield Check("Provider", "fault", detail)

    def node_hook_files(self, folder: Path) -> list[Path]:
        return [codex_home() / "hooks.json"]


async def _hook_trust(folder: Path) -> dict[str, str]:
    """The state of Spotter's hook for each event: `trusted`, `untrusted`, `modified` or `disabled`.

    Spotter only reads the state, and never grants trust itself.
    """
    hooks = [hook for hook in await list_hooks(folder) if hook.get("pluginId") == PLUGIN_ID]
    states: dict[str, str] = {}
    for hook in hooks:
        if states.get(hook["eventName"], "trusted") == "trusted":  # One event may have several hooks.
            states[hook["eventName"]] = hook["trustStatus"] if hook["enabled"] else "disabled"
    return states


def _why_no_hooks(config: CodexConfig, has_server: bool) -> str:
    if table(config.settings.get("features")).get("hooks") is False:
        return "Codex's hooks are turned off. Set features.hooks = true."
    if read_toml(config.disk, SYSTEM_DIR / "requirements.toml").get("allow_managed_hooks_only"):
        return "Codex runs only an administrator's hooks (allow_managed_hooks_only). Ask them to allow Spotter's."
    if not has_server:
        return (
            f"Codex has Spotter's files in {config.plugins().get(OWN_SERVER)}, but loads neither its hooks nor its "
            f"server. Update the marketplace, then run `codex plugin add {PLUGIN_ID}` again."
        )
    return "Codex loads Spotter's server but none of its hooks. Type /hooks in Codex to see why."


def _read_user_config() -> dict[str, Any]:
    """Read `config.toml`. Raise if it is unreadable, so that it is not mistaken for a file without Spotter in it."""
    disk = Disk()
    config = read_toml(disk, codex_home() / "config.toml")
    for problem in disk.problems:
        raise SpotterError(f"{problem.path} {problem.message}")
    return config


def _is_installed() -> bool:
    return PLUGIN_ID in table(_read_user_config().get("plugins"))


def _marketplace_source() -> str | None:
    known = table(table(_read_user_config().get("marketplaces")).get(MARKETPLACE))
    return path_key(str(known.get("source"))) if known else None


def _forward_provider_key(manifest: Path) -> None:
    """Add the variables that hold the judge's keys to the manifest. Codex passes a server only those listed there."""
    provider = custom_provider()
    content = json.loads(manifest.read_bytes())
    names = strings(provider.get("env_key")) + strings(list(table(provider.get("env_http_headers")).values()))
    names += filter(None, [load_settings(spotter_home()).settings.judge_key_variable])
    server = content["mcpServers"][OWN_SERVER]
    server["env_vars"] = list(dict.fromkeys(server["env_vars"] + names))
    manifest.write_text(json.dumps(content, indent=2), encoding="utf-8")
