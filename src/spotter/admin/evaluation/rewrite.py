"""Scores a new description beside the present one, by local ranking, for the catalog doctor."""

from collections.abc import Sequence
from pathlib import Path

from anyio import to_thread
from pydantic import BaseModel

from spotter.admin.evaluation.case_files import read_cases
from spotter.admin.evaluation.cases import LabelledCase, TriggerCase
from spotter.admin.evaluation.scoring import Failure, Share, failures, figures
from spotter.admin.evaluation.subject import rewritten
from spotter.admin.evaluation.trials import trial_of
from spotter.audit.pipeline import Auditor
from spotter.model import Tool
from spotter.project import Project
from spotter.rank.index import Index
from spotter.support.errors import SpotterError

MAX_CASES = 200
MAX_FAILURES = 5


class Score(BaseModel):
    figures: dict[str, Share]
    failures: list[Failure]


class Comparison(BaseModel):
    case_files: list[str]
    before: Score
    after: Score


async def compare(project: Project, tool_id: str, description: str, given: Sequence[TriggerCase]) -> Comparison:
    """With no cases given, on those in the skill's own `evals` folder."""
    index = await project.full_index()
    tool = next((tool for tool in index.tools if tool.id == tool_id), None)
    if tool is None:
        raise SpotterError(f"{tool_id!r} is not in the catalog. `catalog_search` gives the ids.")
    files = [] if given else _case_files(tool)
    cases = [case.about(tool.id) for case in given]
    cases += [case for file in files for case in read_cases(file).labelled(tool.id)]
    if not cases:
        raise SpotterError(f"{tool.id} has no cases of its own. Give should_trigger and should_not_trigger.")
    new_index = await to_thread.run_sync(Index, rewritten(index.tools, tool.label, description))
    before = await _score(project, index, cases[:MAX_CASES])
    after = await _score(project, new_index, cases[:MAX_CASES])
    return Comparison(case_files=[str(file) for file in files], before=before, after=after)


def _case_files(tool: Tool) -> list[Path]:
    source = Path(tool.source)
    if source.name != "SKILL.md":
        return []
    return sorted(source.parent.glob("evals/*.json"))


async def _score(project: Project, index: Index, cases: Sequence[LabelledCase]) -> Score:
    auditor = Auditor.of(project, index)
    trials = [trial_of(case, await auditor.audit(case.request(), None), index) for case in cases]
    return Score(figures=figures(trials), failures=failures(trials)[:MAX_FAILURES])
