"""Puts the candidates to the judge, one call each."""

from dataclasses import replace

from anyio import to_thread

from spotter.admin.history.scan import PastMiss, Progress, Scan
from spotter.audit.pipeline import Auditor, JudgeFailed, request_from_text
from spotter.hosts.turns import TurnReader, last_exchanges
from spotter.judges.owner import GuardedJudge
from spotter.judges.protocol import NoVerdictError
from spotter.project import Project
from spotter.rank.index import Index
from spotter.store import history
from spotter.support.errors import SpotterError

MAX_CALLS = 100


def unjudged(scan: Scan) -> list[PastMiss]:
    """Those that one run would put to the judge: the latest, each project's together."""
    db = scan.project.db
    waiting = [miss for turn, miss in scan.misses.items() if history.verdict(db, turn, miss.tool.label) is None]
    latest = sorted(waiting, key=lambda miss: -miss.candidate.at)[:MAX_CALLS]
    return sorted(latest, key=lambda miss: miss.folder)


def required_judge(project: Project) -> GuardedJudge:
    if judge := project.judge():
        return judge
    raise SpotterError(f"The judge is turned off. Set `judge` in {project.home / 'config.toml'}, or go without it.")


async def confirm(scan: Scan, progress: Progress) -> None:
    """Stores each verdict as it comes. One that the judge declines stays a candidate. A failure is raised."""
    judge = required_judge(scan.project)
    project = scan.project
    index: Index | None = None
    misses = unjudged(scan)
    for done, miss in enumerate(misses, start=1):
        if miss.folder != project.folder:
            project, index = scan.project.at(miss.folder), None
        index = index or await project.full_index()
        prompt = TurnReader(project.host).prompt_at(miss.transcript, miss.candidate.offset)
        earlier = miss.pauses.exclude_from(
            await to_thread.run_sync(last_exchanges, project.host, miss.transcript, miss.candidate.offset)
        )
        request = replace(request_from_text(prompt), earlier=earlier, follows_open_work=bool(earlier))
        outcome = await Auditor.of(project, index).audit(request, judge)
        if isinstance(outcome, JudgeFailed):
            if isinstance(outcome.error, NoVerdictError):
                continue
            raise SpotterError(f"{outcome.error} The rest stay candidates.")
        is_confirmed = any(advice.tool.label == miss.tool.label for advice in outcome.advice)
        history.save_verdict(project.db, miss.candidate.turn, miss.tool.label, is_confirmed)
        progress(done, len(misses))
