"""`spotter eval`: labelled cases through the hooks' own audit. It also scores a rewritten description."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated

import typer
from anyio import to_thread
from pydantic import BaseModel

from spotter.audit.pipeline import Auditor, Judged, JudgeFailed, Outcome
from spotter.command_line import command
from spotter.commands.cases import (
    LabelledCase,
    TriggerCase,
    files_of_cases,
    find_subject,
    read_cases,
    rewritten,
    tools_around,
    with_own_tools,
)
from spotter.commands.common import (
    AsJson,
    CatalogFile,
    HostAgent,
    JudgeChoice,
    ProjectFolder,
    current_tools,
    on_event_loop,
    open_project,
)
from spotter.commands.diagnostics import Percentiles
from spotter.commands.output import Counting, inform, print_json, print_table, warn
from spotter.commands.scoring import Failure, Share, Thresholds, Trial, confusions, failures, figures, trial_of
from spotter.judges.registry import GuardedJudge
from spotter.model import Tool
from spotter.project import Project
from spotter.rank.index import Index
from spotter.support.errors import SpotterError
from spotter.support.files import short_path
from spotter.support.text import clip, count, one_line

WORST = 10
PROMPT_CHARS = 110
SCOPE = "This measures Spotter's audit, not the host's own triggering."
# By a figure's name in the JSON, its title and its meaning.
FIGURES = {
    "first": ("Ranks first", "cases whose right tool has the best description for the prompt"),
    "hit": ("Advised", "cases whose right tool was advised. With no judge, only a sure one is."),
    "precision": ("Right when it speaks", "the same, among those that drew advice"),
    "in_time": ("Could come with the prompt", "advised, or waits for the judge with a right tool on the shortlist"),
    "reach": ("Within the judge's reach", "advised, or a right tool is on the judge's shortlist"),
    "near_miss": ("Forbidden tool advised", "cases that drew the tool they forbid"),
    "false_alarm": ("False alarms", "cases that need nothing and drew advice"),
    "waits": ("Needless waits", "cases that need nothing and would wait for the judge"),
}

FAILURES_IN_A_ROW = 3

Catalogs = dict[str | None, tuple[Tool, ...]]
"""By the name that cases give."""

MAX_CASES = 200
MAX_FAILURES = 5


def _checked_share(value: float | None) -> float | None:
    if value is not None and not 0 <= value <= 1:
        raise typer.BadParameter("it is a share from 0 to 1, such as 0.8")
    return value


@on_event_loop
async def run(
    cases: Annotated[
        Path, typer.Argument(help="Labelled cases: JSON lines, or a skill's file of them, or its folder.")
    ],
    tool: Annotated[str | None, typer.Option(help="The skill that the file tests, if it cannot be told.")] = None,
    description: Annotated[str | None, typer.Option(help="Score this rewrite beside the present one.")] = None,
    min_first: Annotated[
        float | None, typer.Option(callback=_checked_share, help="Fail if the skill ranks first for a smaller share.")
    ] = None,
    min_hit: Annotated[
        float | None, typer.Option(callback=_checked_share, help="Fail below this share of hits.")
    ] = None,
    max_false_alarm: Annotated[
        float | None, typer.Option(callback=_checked_share, help="Fail above this share of unwanted advice.")
    ] = None,
    catalog: CatalogFile = None,
    judge: JudgeChoice = "none",
    folder: ProjectFolder = Path(),
    host_agent: HostAgent = None,
    as_json: AsJson = False,
) -> None:
    if description is not None and not description.strip():
        raise typer.BadParameter("--description is empty")

    async with open_project(folder, host_agent) as project:
        run = Evaluation(project, cases, catalog)
        await run.load(tool)
        has_passed = await run.report(
            judge or "none", description, Thresholds(min_first, min_hit, max_false_alarm), as_json
        )
        raise typer.Exit(0 if has_passed else 1)


@dataclass
class Run:
    """All the cases, against one description. The first run is the present one's, and a second the rewrite's."""

    cases: int
    outcomes: list[Outcome] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    """Without the cases on which the judge failed."""

    @property
    def unscored(self) -> int:
        return self.cases - len(self.trials)

    def latency(self) -> dict[str, Percentiles]:
        times = {
            "ranking": [outcome.ranking_ms for outcome in self.outcomes],
            "judge": [outcome.judge_ms for outcome in self.outcomes if isinstance(outcome, Judged)],
        }
        return {name: found for name, values in times.items() if (found := Percentiles.of(values))}


def print_as_json(runs: Sequence[Run], judge: str, subject: Tool | None, missed: Sequence[str]) -> None:
    present, *rewrites = runs
    about = {"cases": present.cases, "judge": judge, "tool": subject and subject.id, "measures": SCOPE}
    rewrite = _as_json(rewrites[0]) if rewrites else None
    print_json({**about, **_as_json(present), "rewrite": rewrite, "thresholds_missed": missed})


def _as_json(run: Run) -> dict[str, object]:
    shares = {name: {"value": round(share.value, 3), **asdict(share)} for name, share in figures(run.trials).items()}
    return {
        "unscored": run.unscored,
        "figures": shares,
        "latency_ms": run.latency(),
        "confusions": confusions(run.trials, WORST),
        "failures": failures(run.trials),
    }


def print_as_text(runs: Sequence[Run], judge: str, subject: Tool | None, catalog_size: int) -> None:
    if subject:
        source = f" ({short_path(subject.source)})" if subject.source else ""
        print(one_line(f"{subject.id}{source}, in a catalog of {count(catalog_size, 'tool')}") + "\n")
    _print_figures(runs)
    if len(runs) == 1:
        _print_failures("Failures", runs[0].trials, judge)
    else:
        _print_failures("Failures of the present description", runs[0].trials, judge)
        _print_failures("Failures of the rewrite", runs[1].trials, judge)
    if not subject and (worst := confusions(runs[0].trials, WORST)):
        print("\nWorst confusions")
        lines = ((c.count, c.expected or "(not this)", c.advised or "(silence)") for c in worst)
        print_table(("Times", "Expected", "Advised"), lines)
    print()
    for name, times in runs[0].latency().items():
        print(f"Time for {name}: median {times.median:g} ms, 95th percentile {times.p95:g} ms.")
    if judge == "none":
        print("No judge was asked. Add --judge auto for the real figure; that makes a model call per case.")
    print(SCOPE)


def _print_figures(runs: Sequence[Run]) -> None:
    columns = [figures(run.trials) for run in runs]
    headings = ["Share"] if len(runs) == 1 else ["Present", "Rewrite"]
    rows = []
    for name, (title, meaning) in FIGURES.items():
        if any(name in column for column in columns):
            rows.append((title, *(column.get(name, "-") for column in columns), meaning))
    print_table(("Figure", *headings, "Meaning"), rows)


def _print_failures(heading: str, trials: Sequence[Trial], judge: str) -> None:
    failed = failures(trials)
    if judge == "none":  # A tool that ranks first needs only a judge, not more keywords.
        failed = [failure for failure in failed if failure.won or not failure.ranks_first]
    if failed:
        print(f"\n{heading} ({len(failed)})")
    for failure in failed:
        kind = "Missed" if failure.expected else "False alarm"
        print(f"- {kind}: {clip(one_line(failure.prompt), PROMPT_CHARS)}")
        print(f"    {one_line(failure.why)}")


class Evaluation:
    def __init__(self, project: Project, path: Path, catalog: Path | None) -> None:
        self._project = project
        self._path = path
        self._catalog = catalog
        self._subject: Tool | None = None
        self._nearby = tools_around(path, project.host)

    @property
    def _subject_id(self) -> str:
        return self._subject.id if self._subject else ""

    async def load(self, tool: str | None) -> None:
        project = self._project
        path = self._path
        catalog = self._catalog
        file = read_cases(path)
        installed: Sequence[Tool] = ()
        if file.is_about_a_skill or tool:
            installed = await current_tools(project, catalog)
            try:
                subject = find_subject(path, tool or file.skill_name, self._nearby, installed)
            except SpotterError:
                if tool or file.skill_name or not file.names_each_skill:
                    raise
            else:  # If a catalog was chosen, its description counts.
                chosen = (one for one in installed if catalog and one.label == subject.label)
                self._subject = next(chosen, subject)
        known = [*self._nearby, *installed]
        self._cases = file.labelled(self._subject_id, known)
        for given, case in zip(file.cases, self._cases, strict=True):
            if isinstance(given, TriggerCase) and given.should_trigger and not case.expect:
                warn(f"No skill here is called {given.expected_skill!r}, so its case counts as a near miss.")
        self._catalogs: Catalogs = {
            name: await self._tools_for(name) for name in {case.catalog for case in self._cases}
        }
        self._check_labels()

    async def report(self, judge_name: str, description: str | None, thresholds: Thresholds, as_json: bool) -> bool:
        """Print the results. Return whether every case was answered and the thresholds hold, for the rewrite if any."""
        versions = [self._catalogs]
        if description is not None:
            versions.append(self._with_description(description))
        judge = self._project.judge(judge_name)
        cost = f", in {count(len(versions) * len(self._cases), f'{judge.name} call')}" if judge else ""
        inform(f"Auditing {count(len(self._cases), 'case')}{cost}...")
        runs = [await self._run(catalogs, judge) for catalogs in versions]
        missed = thresholds.missed_by(runs[-1].trials, self._subject_id)
        if as_json:
            print_as_json(runs, judge_name, self._subject, missed)
        else:
            print_as_text(runs, judge_name, self._subject, max(map(len, self._catalogs.values())))
        if unscored := max(run.unscored for run in runs):
            warn(f"{unscored} of {len(self._cases)} cases got no verdict and are left out of the figures.")
        for threshold in missed:
            warn(threshold)
        return not unscored and not missed

    async def _tools_for(self, name: str | None) -> tuple[Tool, ...]:
        """The tools to score against.

        The repository's own join in if the cases are about one that the catalog lacks.
        """
        file = self._catalog or _catalog_beside(self._path, name)
        tools = await current_tools(self._project, file)
        ids = {tool.id for tool in tools}
        lacks_subject = self._subject and self._subject not in tools
        if lacks_subject or not all(_is_about_one_of(case, ids) for case in self._cases if case.catalog == name):
            return with_own_tools(tools, self._nearby)
        return tools

    def _with_description(self, description: str) -> Catalogs:
        if self._subject is None:
            raise SpotterError("--description needs the tool that it describes. Name it with --tool.")
        label = self._subject.label
        return {name: rewritten(tools, label, description) for name, tools in self._catalogs.items()}

    def _check_labels(self) -> None:
        """Refuse a label that names no tool, since its case would come out the same whatever Spotter did."""
        ids = {name: {tool.id for tool in tools} for name, tools in self._catalogs.items()}
        for number, case in enumerate(self._cases, start=1):
            if not _is_about_one_of(case, ids[case.catalog]):
                named = (case.expect or case.forbid)[0]
                remedy = f"{command('db list')} shows the ids here; --catalog and --project choose another catalog."
                raise SpotterError(f"Case {number} is about {named!r}, which is not in the catalog. {remedy}")

    async def _run(self, catalogs: Catalogs, judge: GuardedJudge | None) -> Run:
        auditors = {name: Auditor.of(self._project, Index(tools)) for name, tools in catalogs.items()}
        rivals = {name: with_rivals(self._project, auditor.index) for name, auditor in auditors.items()}
        run = Run(len(self._cases))
        failures_in_a_row = 0
        with Counting("Cases") as progress:
            for number, case in enumerate(self._cases, start=1):
                auditor = auditors[case.catalog]
                outcome = await auditor.audit(case.request(), judge)
                run.outcomes.append(outcome)
                progress(number, len(self._cases))
                if not isinstance(outcome, JudgeFailed):
                    run.trials.append(trial_of(case, outcome, auditor.index, rivals[case.catalog], self._subject_id))
                    failures_in_a_row = 0
                    continue
                warn(f"case {number}: {outcome.error}")
                failures_in_a_row += 1
                if failures_in_a_row == FAILURES_IN_A_ROW:
                    break
        return run


def with_rivals(project: Project, index: Index) -> Index:
    """The host's own skills and agents compete too. Without them, a lone skill would always rank first."""
    ids = {tool.id for tool in index.tools}
    built_in = tuple(tool for tool in project.host.built_in_tools if tool.id not in ids)
    return Index(index.tools + built_in) if built_in else index


def _is_about_one_of(case: LabelledCase, ids: set[str]) -> bool:
    named: Sequence[str] = case.expect or case.forbid
    return not named or not ids.isdisjoint(named)


def _catalog_beside(cases: Path, name: str | None) -> Path | None:
    """The catalog that a case names, from `catalogs/` next to `cases/`."""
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
    """Score a rewrite beside the present description: on these cases, or else on the skill's own."""
    index = await project.full_index()
    tool = next((tool for tool in index.tools if tool.id == tool_id), None)
    if tool is None:
        raise SpotterError(f"{tool_id!r} is not in the catalog. `catalog_search` gives the ids.")
    files = [] if given else _case_files(tool)
    cases = [case.about(tool.id) for case in given]
    cases += [case for file in files for case in read_cases(file).labelled(tool.id, index.tools)]
    if not cases:
        raise SpotterError(f"{tool.id} has no cases of its own. Give should_trigger and should_not_trigger.")
    new_index = await to_thread.run_sync(Index, rewritten(index.tools, tool.label, description))
    before = await _score(project, index, tool, cases[:MAX_CASES])
    after = await _score(project, new_index, tool, cases[:MAX_CASES])
    return Comparison(case_files=[str(file) for file in files], before=before, after=after)


def _case_files(tool: Tool) -> list[Path]:
    source = Path(tool.source)
    return files_of_cases(source.parent) if source.name == "SKILL.md" else []


async def _score(project: Project, index: Index, subject: Tool, cases: Sequence[LabelledCase]) -> Score:
    auditor = Auditor.of(project, index)
    rivals = await to_thread.run_sync(with_rivals, project, index)
    trials = [trial_of(case, await auditor.audit(case.request(), None), index, rivals, subject.id) for case in cases]
    return Score(figures=figures(trials), failures=failures(trials)[:MAX_FAILURES])
