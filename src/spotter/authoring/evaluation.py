"""Runs labelled cases through the hooks' own audit, for `spotter eval` and the `description_eval` tool."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from anyio import to_thread
from pydantic import BaseModel

from spotter.audit.pipeline import Auditor, Judged, JudgeFailed, Outcome
from spotter.authoring.cases import (
    LabelledCase,
    TriggerCase,
    files_of_cases,
    find_subject,
    place_of_cases,
    read_cases,
    tools_around,
    with_own_tools,
)
from spotter.authoring.scoring import Failure, Share, Trial, failures, figures, trial_of
from spotter.catalog.skill_files import SKILL_FILE
from spotter.command_line import command
from spotter.judges.registry import GuardedJudge
from spotter.model import Tool
from spotter.project import Project
from spotter.rank.index import Index
from spotter.store.tallies import Percentiles, percentiles_of
from spotter.support.errors import SpotterError
from spotter.support.tasks import Progress

FAILURES_IN_A_ROW = 3
MAX_CASES = 200
MAX_FAILURES = 5


@dataclass
class Run:
    """The results of auditing all the cases with one version of the description."""

    cases: int
    outcomes: list[Outcome] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    """There is a trial for each case on which the judge did not fail."""
    judge_errors: list[str] = field(default_factory=list)

    @property
    def unscored(self) -> int:
        return self.cases - len(self.trials)

    def latency(self) -> dict[str, Percentiles]:
        rankings = [outcome.ranking_ms for outcome in self.outcomes]
        verdicts = [outcome.judge_ms for outcome in self.outcomes if isinstance(outcome, Judged)]
        return percentiles_of({"ranking": rankings, "judge": verdicts})


@dataclass(frozen=True)
class Evaluation:
    cases: Sequence[LabelledCase]
    catalogs: dict[str | None, tuple[Tool, ...]]
    """The tools to score against, keyed by the `catalog` field of the cases."""
    subject: Tool | None
    """The tool that the cases are about, if they are about just one."""

    @property
    def subject_id(self) -> str:
        return self.subject.id if self.subject else ""

    def with_description(self, description: str) -> "Evaluation":
        if self.subject is None:
            raise SpotterError("--description needs the tool that it describes. Name it with --tool.")
        label = self.subject.label
        catalogs = {
            name: tuple(replace(tool, description=description) if tool.label == label else tool for tool in tools)
            for name, tools in self.catalogs.items()
        }
        return replace(self, catalogs=catalogs)

    async def run(self, project: Project, judge: GuardedJudge | None, progress: Progress) -> Run:
        indexes = {name: await _index_of(project, tools) for name, tools in self.catalogs.items()}
        rivals = {name: await to_thread.run_sync(_with_rivals, project, index) for name, index in indexes.items()}
        auditors = {name: Auditor.of(project, index) for name, index in indexes.items()}
        run = Run(len(self.cases))
        failures_in_a_row = 0
        for number, case in enumerate(self.cases, start=1):
            outcome = await auditors[case.catalog].audit(case.request(), judge)
            run.outcomes.append(outcome)
            progress(number, len(self.cases))
            if isinstance(outcome, JudgeFailed):
                run.judge_errors.append(f"case {number}: {outcome.error}")
                failures_in_a_row += 1
            else:
                run.trials.append(trial_of(case, outcome, indexes[case.catalog], rivals[case.catalog], self.subject_id))
                failures_in_a_row = 0
            if failures_in_a_row == FAILURES_IN_A_ROW:
                break
        return run


async def load_evaluation(
    project: Project,
    path: Path,
    tool_name: str | None,
    catalog_file: Path | None,
    read_tools: Callable[[Path | None], Awaitable[tuple[Tool, ...]]],
    warn: Callable[[str], None],
) -> Evaluation:
    """Read a file of cases. `read_tools` gives the tools in a catalog's file, or with no file, the installed ones."""
    path = place_of_cases(path)
    file = read_cases(path)
    nearby = tools_around(path, project.host)
    installed: Sequence[Tool] = ()
    subject = None
    if file.is_about_a_skill or tool_name:
        installed = await read_tools(catalog_file)
        try:
            found = find_subject(path, tool_name or file.skill_name, nearby, installed)
        except SpotterError:
            if tool_name or file.skill_name or not file.names_each_skill:
                raise
        else:  # With --catalog, the description in that file is the one to score.
            subject = next((tool for tool in installed if catalog_file and tool.label == found.label), found)
    cases = file.labelled(subject.id if subject else "", [*nearby, *installed])
    for given, case in zip(file.cases, cases, strict=True):
        if isinstance(given, TriggerCase) and given.should_trigger and not case.expect:
            warn(f"No skill here is called {given.expected_skill!r}, so its case counts as a near miss.")
    catalogs = {}
    for name in {case.catalog for case in cases}:
        tools = await read_tools(catalog_file or _catalog_beside(path, name))
        ids = {tool.id for tool in tools}
        has_all = all(_is_about_one_of(case, ids) for case in cases if case.catalog == name)
        catalogs[name] = tools if has_all and (not subject or subject in tools) else with_own_tools(tools, nearby)
    _check_labels(cases, catalogs)
    return Evaluation(cases, catalogs, subject)


def _check_labels(cases: Sequence[LabelledCase], catalogs: dict[str | None, tuple[Tool, ...]]) -> None:
    """Refuse a label that names no tool, since its case would come out the same whatever Spotter did."""
    ids = {name: {tool.id for tool in tools} for name, tools in catalogs.items()}
    for number, case in enumerate(cases, start=1):
        if not _is_about_one_of(case, ids[case.catalog]):
            named = (case.expect or case.forbid)[0]
            remedy = f"{command('db list')} shows the ids here; --catalog and --project choose another catalog."
            raise SpotterError(f"Case {number} is about {named!r}, which is not in the catalog. {remedy}")


async def _index_of(project: Project, tools: tuple[Tool, ...]) -> Index:
    if project.index and project.index.tools is tools:
        return project.index
    return await to_thread.run_sync(Index, tools)


def _with_rivals(project: Project, index: Index) -> Index:
    """Add the host's own skills and agents. Without them, a lone skill would always rank first."""
    ids = {tool.id for tool in index.tools}
    built_in = tuple(tool for tool in project.host.catalog.built_in_tools if tool.id not in ids)
    return Index(index.tools + built_in) if built_in else index


def _is_about_one_of(case: LabelledCase, ids: set[str]) -> bool:
    named = case.expect or case.forbid
    return not named or not ids.isdisjoint(named)


def _catalog_beside(cases: Path, name: str | None) -> Path | None:
    """Find the file of the catalog that a case names, in the `catalogs/` folder next to `cases/`."""
    file = cases.resolve().parent.parent / "catalogs" / f"{name}.json"
    return file if name and file.is_file() else None


class Score(BaseModel):
    figures: dict[str, Share]
    failures: list[Failure]


class Comparison(BaseModel):
    case_files: list[str]
    before: Score
    after: Score


async def compare_descriptions(
    project: Project, tool_id: str, description: str, given: Sequence[TriggerCase]
) -> Comparison:
    """Score a rewrite beside the present description: on the given cases, or else on the skill's own."""
    tools = (await project.catalog.update()).tools
    tool = next((tool for tool in tools if tool.id == tool_id), None)
    if tool is None:
        raise SpotterError(f"{tool_id!r} is not in the catalog. `catalog_search` gives the ids.")
    source = Path(tool.source)
    files = files_of_cases(source.parent) if source.name == SKILL_FILE and not given else []
    cases = [case.about(tool.id) for case in given]
    cases += [case for file in files for case in read_cases(file).labelled(tool.id, tools)]
    if not cases:
        raise SpotterError(f"{tool.id} has no cases of its own. Give should_trigger and should_not_trigger.")
    present = Evaluation(cases[:MAX_CASES], {case.catalog: tools for case in cases}, tool)
    before = await _score(project, present)
    after = await _score(project, present.with_description(description))
    return Comparison(case_files=[str(file) for file in files], before=before, after=after)


async def _score(project: Project, evaluation: Evaluation) -> Score:
    run = await evaluation.run(project, None, lambda done, total: None)
    return Score(figures=figures(run.trials), failures=failures(run.trials)[:MAX_FAILURES])
