"""The slow steps of `spotter history`, with their progress."""

import time
from collections.abc import Sequence

from spotter.admin.history import confirming
from spotter.admin.history.scan import Scan, Scanner
from spotter.audit.learning import seed
from spotter.cli import projects
from spotter.cli.output import Counting, inform, warn
from spotter.hosts import HOSTS
from spotter.project import Project
from spotter.store.retention import DAY
from spotter.support.errors import SpotterError
from spotter.support.text import count


async def scan_hosts(usual: Project, host: str | None, days: int, everywhere: bool) -> list[Scan]:
    """With no host named, each that has had a conversation here."""
    names = [host] if host else [name for name in HOSTS if _has_past(name, usual, days, everywhere)]
    scans = []
    for name in names or [usual.host.name]:
        project = usual if name == usual.host.name else Project(usual.folder, HOSTS[name], usual.services)
        await projects.current_tools(project)  # Other projects' servers are not started.
        scans.append(await scan(project, days, everywhere))
    return scans


async def scan(project: Project, days: int, everywhere: bool) -> Scan:
    with Counting("Reading conversations") as progress:
        scanner = await Scanner.open(project, days, everywhere)
        await scanner.read(progress)
    found = scanner.scan
    for path, why in found.damage.items():
        warn(f"{path}: {why}.")
    return found


async def confirm(scans: Sequence[Scan]) -> bool:
    """Return whether the judge answered every call."""
    for found in scans:
        judge, calls = confirming.required_judge(found.project), len(confirming.unjudged(found))
        if not calls:
            inform("No candidate is left for the judge.")
            continue
        inform(f"Making {count(calls, 'call')} to the {judge.name} judge. Ctrl-C stops, and keeps its verdicts.")
        try:
            with Counting("Asking the judge") as progress:
                await confirming.confirm(found, progress)
        except SpotterError as error:
            warn(str(error))
            return False
    return True


async def seed_learning(scans: Sequence[Scan]) -> None:
    for found in scans:
        await seed(found.project)


def _has_past(host: str, project: Project, days: int, everywhere: bool) -> bool:
    checkouts = () if everywhere else project.checkouts
    conversations = HOSTS[host].past_conversations(time.time() - days * DAY, checkouts)
    return any(everywhere or conversation.is_within(checkouts) for conversation in conversations)
