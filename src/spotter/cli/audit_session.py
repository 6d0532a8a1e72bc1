"""Runs the audits of one `spotter audit` command and prints them."""

import json
import sys
from pathlib import Path

from anyio import to_thread

from spotter.admin.evaluation.cases import Case, bad_input
from spotter.cli.output import print_json, print_table, warn
from spotter.features.audit.account import WENT_UNWANTED
from spotter.features.audit.explanation import Explanation, explain
from spotter.features.audit.learning import Learner
from spotter.features.audit.on_request import Result, audit_once
from spotter.features.audit.replay import with_lesson
from spotter.model import Request
from spotter.project import Project
from spotter.rank.experience import NO_EXPERIENCE, Experience
from spotter.rank.index import Index
from spotter.support.text import one_line

LINE_REMEDY = 'Each line is one object, such as {"prompt": "..."}.'


class AuditSession:
    def __init__(
        self, project: Project, index: Index, catalog_file: Path | None, judge: str | None, explain: bool
    ) -> None:
        self.has_failed = False
        self._project, self._explain = project, explain
        self._judge = project.judge(judge)
        self._judge_is_required = (judge or project.settings.judge) != "auto"
        self._index = index
        self._is_projects_own = catalog_file is None
        self._warned: set[str] = set()

    async def run_one(self, request: Request, as_json: bool) -> None:
        experience = await Learner(self._project).experience() if self._is_projects_own else NO_EXPERIENCE
        result = await self.audit(request, experience)
        if as_json:
            print_json(self._as_json(request, result))
            return
        for advice in result.advice:
            print(one_line(f"{advice.tool.id} ({advice.tool.kind}, {advice.source}): {advice.reason}"))
        if not result.advice:
            print(f"No advice: {self._why_silent(result)}.")
        if self._explain:
            _print_explanation(explain(request, result, self._index))

    async def run_batch(self, learns: bool) -> None:
        experience = NO_EXPERIENCE
        number = 0
        while raw := await to_thread.run_sync(sys.stdin.buffer.readline):
            number += 1
            if not (line := raw.decode("utf-8-sig", "replace")).strip():
                continue
            try:
                case = Case.model_validate(json.loads(line))
            except (ValueError, RecursionError) as error:
                message = str(bad_input(f"line {number}", error, LINE_REMEDY))
                self.has_failed = True
                warn(message)
                output: dict[str, object] = {"advice": [], "shortlist": [], "route": "skip", "error": message}
            else:
                request = case.request()
                result = await self.audit(request, experience)
                output = self._as_json(request, result)
                if learns and request.reply is None:
                    experience = with_lesson(experience, result.plan, result.advice, case.called)
            print(json.dumps(output), flush=True)

    async def audit(self, request: Request, experience: Experience = NO_EXPERIENCE) -> Result:
        result = await audit_once(request, self._index, self._judge, self._project, experience)
        if error := result.judge_error:
            self.has_failed |= self._judge_is_required
            if error.failure not in self._warned:
                self._warned.add(error.failure)
                warn(f"{error} The advice is from local ranking alone.")
        return result

    def _why_silent(self, result: Result) -> str:
        if result.plan.route == "skip":
            return result.plan.why
        if result.judge_ms is not None and not result.judge_error:
            return "the judge chose nothing"
        if result.plan.quietened:
            return one_line(f"{result.plan.quietened.id} fits, but {WENT_UNWANTED}")
        if result.plan.route == "wait":
            return one_line(f"{result.plan.tools[0].id} may fit, but only a judge could confirm it")
        return "no installed tool clearly fits"

    def _as_json(self, request: Request, result: Result) -> dict[str, object]:
        output: dict[str, object] = {
            "advice": [advice.tool.id for advice in result.advice],
            "shortlist": [tool.id for tool in result.plan.tools],
            "route": result.plan.route,
            "ranking": "semantic",
        }
        if self._explain:
            output["explanation"] = explain(request, result, self._index).model_dump()
        return output | ({"error": str(result.judge_error)} if result.judge_error else {})


def _print_explanation(explanation: Explanation) -> None:
    print(f"\nRoute: {explanation.route} ({explanation.why}).")
    if explanation.needs:
        print("Needs:", ", ".join(f"{need} {share:.2f}" for need, share in explanation.needs.items()))
    if explanation.learned:
        print("Learned:", *map(one_line, explanation.learned), sep="\n- ")
    if explanation.candidates:
        print("A score of 0.5 or more is sure enough to advise without the judge.\n")
        rows = (
            (c.id, f"{c.score:.2f}", c.similarity, c.bm25, c.basis, c.need, " ".join(c.matched))
            for c in explanation.candidates
        )
        print_table(("Tool", "Score", "Similarity", "BM25", "Basis", "Need", "Matched words"), rows)
