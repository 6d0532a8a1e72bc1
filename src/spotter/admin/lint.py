"""Why a tool goes unused."""

import difflib
from collections.abc import Iterable, Iterator
from pathlib import Path

from anyio import to_thread

from spotter.admin.vagueness import is_vague
from spotter.catalog.disk import Disk, Problem
from spotter.catalog.sources import Discovery, Flaw
from spotter.guidance.shared_file import Mistake
from spotter.hosts.base import Host
from spotter.project import Project
from spotter.rank.index import Index
from spotter.store import findings, turns
from spotter.support.errors import SpotterError

OFTEN = 5
_SERVERS_OWN = "Its server writes the description, so tell its authors"
_VAGUE = 'Its description says neither what it does nor when to use it. Start with a verb, and add "Use when ...".'


async def lint(project: Project, index: Index, is_for_agent: bool = False) -> list[Flaw]:
    snapshot = project.catalog.snapshot
    flaws = await to_thread.run_sync(lint_definitions, snapshot.discovery, snapshot.problems, index)
    loaded = project.guidance.load(snapshot.tools)
    ids = [tool.id for tool in snapshot.tools]
    unknown_ids = [_with_likely_id(mistake, ids) for mistake in loaded.unknown_ids]
    for mistake in sorted(loaded.mistakes + unknown_ids):
        message = mistake.told(with_word=not is_for_agent)
        flaws.append(Flaw("project-rules", None, str(project.guidance.shared_path), message))
    for tool in snapshot.tools:
        probe = snapshot.probes.get(tool.server or "")
        if not tool.description.strip() and probe and any(listed.name == tool.name for listed in probe.tools):
            flaws.append(Flaw("no-description", tool.id, tool.source, f"It has no description. {_SERVERS_OWN}."))
    return flaws + list(_never_used(project))


def _with_likely_id(mistake: Mistake, ids: list[str]) -> Mistake:
    name = mistake.word
    meant = [known for known in ids if known.endswith(f":{name}")] or difflib.get_close_matches(name[:140], ids, n=1)
    if not meant:
        return mistake
    return mistake._replace(message=f"{mistake.message} Did you mean {' or '.join(meant[:3])}?")


def read_repository(host: Host, path: Path) -> tuple[Discovery, list[Problem]]:
    """Finding nothing is an error, so that a wrong path cannot pass a check."""
    disk, path = Disk(), path.resolve()
    discovery = host.read_repository(path.parent if path.name == "SKILL.md" else path, disk)
    if not (discovery.definitions or discovery.commands or disk.problems):
        remedy = "Name a folder with skills/, agents/ or commands/ in it, or one skill's own folder."
        raise SpotterError(f"{path} holds no skill, agent or command. {remedy}")
    return discovery, disk.problems


def lint_definitions(discovery: Discovery, problems: Iterable[Problem], index: Index) -> list[Flaw]:
    """What can be told from the tools alone."""
    flaws = [Flaw("broken", None, problem.path, problem.message) for problem in problems]
    flaws += discovery.flaws
    undescribed = {flaw.path for flaw in flaws if flaw.rule == "no-description"}
    for tool in discovery.definitions:
        if tool.source not in undescribed and is_vague(tool.description):
            flaws.append(Flaw("vague", tool.id, tool.source, _VAGUE))
    for tool, twin in index.twins():
        remedy = "Mute or remove one" if tool.server and twin.server else "Say in each what only it is for"
        message = f"It cannot be told from the {twin.kind} {twin.id} ({twin.source}). {remedy}."
        flaws.append(Flaw("indistinct", tool.id, tool.source, message))
    return flaws


def _never_used(project: Project) -> Iterator[Flaw]:
    ignored = findings.times_ignored(project.db, project.root)
    used = turns.used_since(project.db, 0, project.root) | findings.adopted_since(project.db, 0, project.root)
    for tool in project.catalog.snapshot.tools:
        if ignored.get(tool.label, 0) >= OFTEN and tool.label not in used:
            message = f"Suggested {ignored[tool.label]} times and never used. Narrow its description, or mute it."
            yield Flaw("never-used", tool.id, tool.source, message)
