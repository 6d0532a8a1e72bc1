"""Runs `spotter eval`: labelled cases through the same audit as the hooks."""

from collections.abc import Sequence
from pathlib import Path

from spotter.admin.evaluation import subject
from spotter.admin.evaluation.case_files import read_cases
from spotter.admin.evaluation.cases import LabelledCase
from spotter.admin.evaluation.scoring import Thresholds
from spotter.admin.evaluation.trials import trial_of
from spotter.audit.pipeline import Auditor, JudgeFailed
from spotter.cli import projects
from spotter.cli.evaluation_text import Run, print_as_json, print_as_text
from spotter.cli.output import Counting, inform, warn
from spotter.command_line import command
from spotter.judges.owner import GuardedJudge
from spotter.model import Tool
from spotter.project import Project
from spotter.rank.index import Index
from spotter.support.errors import SpotterError
from spotter.support.text import count

FAILURES_IN_A_ROW = 3

Catalogs = dict[str | None, tuple[Tool, ...]]
"""By the name that cases give."""


class Evaluation:
    def __init__(self, project: Project, path: Path, catalog: Path | None) -> None:
        self._project, self._path, self._catalog = project, path, catalog
        self._subject: Tool | None = None
        self._nearby = subject.tools_around(path, project.host)

    async def load(self, tool: str | None) -> None:
        project, path, catalog = self._project, self._path, self._catalog
        file = read_cases(path)
        if file.is_about_a_skill or tool:
            installed = await projects.current_tools(project, catalog)
            self._subject = subject.find_subject(path, tool or file.skill_name, self._nearby, installed)
            if catalog:  # The file was chosen, so its description counts.
                self._subject = next((one for one in installed if one.label == self._subject.label), self._subject)
        self._cases = file.labelled(self._subject.id if self._subject else "")
        self._catalogs: Catalogs = {
            name: await self._tools_for(name) for name in {case.catalog for case in self._cases}
        }
        self._check_labels()

    async def report(self, judge_name: str, description: str | None, thresholds: Thresholds, as_json: bool) -> bool:
        """Return whether every case got its answer and the thresholds hold: for the rewrite, if there is one."""
        versions = [self._catalogs]
        if description is not None:
            versions.append(self._with_description(description))
        judge = self._project.judge(judge_name)
        cost = f", in {count(len(versions) * len(self._cases), f'{judge.name} call')}" if judge else ""
        inform(f"Auditing {count(len(self._cases), 'case')}{cost}...")
        runs = [await self._run(catalogs, judge) for catalogs in versions]
        missed = thresholds.missed_by(runs[-1].trials)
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
        """The repository's own tools join in when the cases are about one that the catalog lacks."""
        file = self._catalog or _catalog_beside(self._path, name)
        tools = await projects.current_tools(self._project, file)
        ids = {tool.id for tool in tools}
        lacks_subject = self._subject and self._subject not in tools
        if lacks_subject or not all(_is_about_one_of(case, ids) for case in self._cases if case.catalog == name):
            return subject.joined(tools, self._nearby)
        return tools

    def _with_description(self, description: str) -> Catalogs:
        if self._subject is None:
            raise SpotterError("--description needs the tool that it describes. Name it with --tool.")
        label = self._subject.label
        return {name: subject.rewritten(tools, label, description) for name, tools in self._catalogs.items()}

    def _check_labels(self) -> None:
        """A label that names no tool would pass as a near miss, or fail as a hit, whatever Spotter did."""
        ids = {name: {tool.id for tool in tools} for name, tools in self._catalogs.items()}
        for number, case in enumerate(self._cases, start=1):
            if not _is_about_one_of(case, ids[case.catalog]):
                named = (case.expect or case.forbid)[0]
                remedy = f"{command('db list')} shows the ids here; --catalog and --project choose another catalog."
                raise SpotterError(f"Case {number} is about {named!r}, which is not in the catalog. {remedy}")

    async def _run(self, catalogs: Catalogs, judge: GuardedJudge | None) -> Run:
        auditors = {name: Auditor.of(self._project, Index(tools)) for name, tools in catalogs.items()}
        run, failures_in_a_row = Run(len(self._cases)), 0
        with Counting("Cases") as progress:
            for number, case in enumerate(self._cases, start=1):
                auditor = auditors[case.catalog]
                outcome = await auditor.audit(case.request(), judge)
                run.outcomes.append(outcome)
                progress(number, len(self._cases))
                if not isinstance(outcome, JudgeFailed):
                    run.trials.append(trial_of(case, outcome, auditor.index))
                    failures_in_a_row = 0
                    continue
                warn(f"case {number}: {outcome.error}")
                failures_in_a_row += 1
                if failures_in_a_row == FAILURES_IN_A_ROW:
                    break
        return run


def _is_about_one_of(case: LabelledCase, ids: set[str]) -> bool:
    named: Sequence[str] = case.expect or case.forbid
    return not named or not ids.isdisjoint(named)


def _catalog_beside(cases: Path, name: str | None) -> Path | None:
    """The benchmark keeps `catalogs/` next to `cases/`."""
    file = cases.resolve().parent.parent / "catalogs" / f"{name}.json"
    return file if name and file.is_file() else None
