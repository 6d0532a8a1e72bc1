"""Why a tool goes unused."""

from collections import Counter
from collections.abc import Iterator

from spotter.catalog.sources import Flaw
from spotter.project import Project
from spotter.rank.index import Index
from spotter.store import findings, turns

OFTEN = 5
_SERVERS_OWN = "Its server writes the description, so tell its authors"


def lint(project: Project, index: Index, is_for_agent: bool = False) -> list[Flaw]:
    snapshot = project.catalog.snapshot()
    flaws = [Flaw("broken", None, problem.path, problem.message) for problem in snapshot.problems]
    flaws += snapshot.discovery.flaws
    loaded = project.guidance.load(snapshot.tools)
    for mistake in sorted(loaded.mistakes + loaded.unknown_ids):
        message = mistake.told(with_word=not is_for_agent)
        flaws.append(Flaw("project-rules", None, str(project.guidance.shared_path), message))
    for tool in snapshot.tools:
        probe = snapshot.probes.get(tool.server or "")
        if not tool.description.strip() and probe and any(listed.name == tool.name for listed in probe.tools):
            flaws.append(Flaw("no-description", tool.id, tool.source, f"It has no description. {_SERVERS_OWN}."))
    for tool, twin in index.twins():
        remedy = "Mute or remove one" if tool.server and twin.server else "Say in each what only it is for"
        message = f"It cannot be told from the {twin.kind} {twin.id} ({twin.source}). {remedy}."
        flaws.append(Flaw("indistinct", tool.id, tool.source, message))
    return flaws + list(_never_used(project))


def _never_used(project: Project) -> Iterator[Flaw]:
    history = findings.newest(project.db, project=project.root)
    used = turns.used_since(project.db, 0, project.root) | {f.label for f in history if f.outcome == "adopted"}
    ignored = Counter(
        label for label, _ in {(f.label, f.turn) for f in history if (f.delivery, f.outcome) == ("shown", "ignored")}
    )
    for tool in project.catalog.snapshot().tools:
        if ignored[tool.label] >= OFTEN and tool.label not in used:
            message = f"Suggested {ignored[tool.label]} times and never used. Narrow its description, or mute it."
            yield Flaw("never-used", tool.id, tool.source, message)
