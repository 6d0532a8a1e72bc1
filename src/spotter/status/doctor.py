"""Every check that can explain a silent or broken Spotter, for `spotter doctor`."""

from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from spotter.audit import controls
from spotter.catalog import health
from spotter.command_line import command
from spotter.hosts import installers, load_host
from spotter.hosts.installing import Check, node_spotter_checks
from spotter.project import Project, Resources
from spotter.settings import load_settings
from spotter.status.summary import judge_state
from spotter.store import presence
from spotter.support import shell
from spotter.support.errors import SpotterError
from spotter.support.text import count, local_time

_HOOK_NAMES = {"PromptSubmitted": "prompt", "ToolsCalled": "tool call", "TurnEnded": "end of turn"}


async def examine(resources: Resources, folder: Path) -> list[Check]:
    """Run every check. A host that is absent, or lacks Spotter, is no fault while another one works."""
    home = resources.home
    checks = [Check("Settings", "fault", problem) for problem in load_settings(home).problems]
    if not checks:
        checks.append(Check("Settings", "ok", "valid"))
    checks += _environment_checks(home)
    if not shell.has_parser():
        checks.append(Check("Shell", "note", f"Spotter does not see what a shell command does. {shell.NO_PARSER}"))
    hosts = {}
    for name, installer in installers().items():
        try:
            if installer.is_enabled(home, folder):
                hosts[name] = installer
        except SpotterError as error:
            checks.append(Check(installer.title, "fault", str(error)))
    if not hosts:
        checks.append(Check("Plugin", "fault", f"Spotter is not enabled for {folder}. Run {command('install')}."))
    for installer in installers().values():
        checks += node_spotter_checks(installer.node_hook_files(folder))
    try:
        checks += _store_checks(Project(folder, load_host(next(iter(hosts or installers()))), resources))
    except SpotterError as error:
        return [*checks, Check("Database", "fault", str(error))]
    for name, installer in hosts.items():
        checks.append(Check(installer.title, "ok", "the plugin is enabled here"))
        checks += [check async for check in installer.checks(home, folder)]
        checks += [check async for check in _project_checks(Project(folder, load_host(name), resources))]
    return checks


def _environment_checks(home: Path) -> Iterator[Check]:
    """Check the worker's newest Python environment. Only a plugin installed from the marketplace builds one."""
    for log in sorted(home.glob("envs/*.log"), key=lambda path: path.stat().st_mtime)[-1:]:
        if (log.with_suffix("") / "ready").exists():
            yield Check("Environment", "ok", str(log.with_suffix("")))
        else:
            yield Check("Environment", "note", f"The worker's environment is still being built, or failed. See {log}.")


def _store_checks(project: Project) -> Iterator[Check]:
    db = project.db
    if db.query("PRAGMA quick_check(1)")[0][0] == "ok":
        yield Check("Database", "ok", str(db.path))
    else:
        yield Check("Database", "fault", f"{db.path} is damaged. Move it away, and a new one is made.")
    for control in project.controls():
        if control.action == "pause":
            yield Check("Pause", "note", f"Paused {controls.describe(control)}. {command('resume')} ends that.")
    if project.settings.mode == "observe":
        yield Check("Mode", "note", 'It records and says nothing. Set mode = "advise" for hints.')


async def _project_checks(project: Project) -> AsyncIterator[Check]:
    seen = presence.hooks_seen(project.db, project.host.name, project.root)
    fired = [f"{name} {local_time(seen[hook]):%Y-%m-%d %H:%M}" for hook, name in _HOOK_NAMES.items() if hook in seen]
    if fired:
        yield Check("Hooks", "ok", f"seen firing: {', '.join(fired)}")
    else:
        yield Check("Hooks", "note", "Registered, but never seen firing here. Send a prompt in a new conversation.")
    credential, problems = await judge_state(project)
    judge = project.judge()
    for problem in problems:
        yield Check("Judge", "note" if credential else "fault", problem)
    if not problems:
        yield Check("Judge", "ok", f"{judge.name}, with {credential}" if judge else "turned off")
    snapshot = await project.catalog.update()
    if snapshot.tools:
        yield Check("Catalog", "ok", count(len(snapshot.tools), "tool"))
    else:
        yield Check("Catalog", "note", "Empty, so there is nothing to suggest. Install a skill, agent or MCP server.")
    for source in health.sources(snapshot, project.settings.no_probe):
        if source.has_problem:
            yield Check("Catalog", "note", f"{source.name}: {source.detail}")
