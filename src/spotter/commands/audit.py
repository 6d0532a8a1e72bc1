"""`spotter audit`."""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from anyio import to_thread

from spotter.audit.explain import Explanation, explain
from spotter.audit.learning import Learner, with_lesson
from spotter.audit.pipeline import Auditor, Judged, JudgeFailed, Outcome, Skipped, request_from_text
from spotter.audit.reasons import Reason
from spotter.commands.cases import Case
from spotter.commands.common import (
    AsJson,
    CatalogFile,
    HostAgent,
    JudgeChoice,
    ProjectFolder,
    bad_input,
    build_index,
    on_event_loop,
    open_project,
)
from spotter.commands.output import print_json, print_table, warn
from spotter.model import Request
from spotter.project import Project
from spotter.rank.index import Index
from spotter.support.text import one_line

LINE_REMEDY = 'Each line is one object, such as {"prompt": "..."}.'


@on_event_loop
async def run(
    prompt: Annotated[str | None, typer.Argument(help="The prompt to audit.", show_default=False)] = None,
    reply: Annotated[str | None, typer.Option(help="Audit this reply to the prompt instead.")] = None,
    batch: Annotated[bool, typer.Option("--batch", help="Read JSON lines and write one for each.")] = False,
    learn: Annotated[bool, typer.Option("--learn", help="With --batch, learn from each line's `called`.")] = False,
    explain: Annotated[bool, typer.Option("--explain", help="Show scores, matched words, needs and route.")] = False,
    catalog: CatalogFile = None,
    judge: JudgeChoice = None,
    folder: ProjectFolder = Path(),
    host_agent: HostAgent = None,
    as_json: AsJson = False,
) -> None:
    if batch == (prompt is not None):
        raise typer.BadParameter("give either a PROMPT or --batch")
    if learn and not batch:
        raise typer.BadParameter("--learn goes with --batch")

    async with open_project(folder, host_agent) as project:
        session = AuditSession(project, await build_index(project, catalog), catalog, judge, explain)
        if prompt is None:
            await session.run_batch(learn)
        else:
            await session.run_one(request_from_text(prompt, reply), as_json)
        raise typer.Exit(1 if session.has_failed else 0)


class AuditSession:
    def __init__(
        self, project: Project, index: Index, catalog_file: Path | None, judge: str | None, explain: bool
    ) -> None:
        self.has_failed = False
        self._project = project
        self._explain = explain
        self._judge = project.judge(judge)
        self._judge_is_required = (judge or project.settings.judge) != "auto"
        self._auditor = Auditor.of(project, index)
        self._is_projects_own = catalog_file is None
        self._warned: set[str] = set()

    async def run_one(self, request: Request, as_json: bool) -> None:
        if self._is_projects_own:
            self._auditor = replace(self._auditor, experience=await Learner(self._project).experience())
        outcome = await self._audit(request)
        if as_json:
            print_json(self._as_json(request, outcome))
            return
        print("\n".join(advice_in_words(outcome)))
        if self._explain:
            _print_explanation(explain(request, outcome, self._auditor))

    async def run_batch(self, learns: bool) -> None:
        number = 0
        while raw := await to_thread.run_sync(sys.stdin.buffer.readline):
            number += 1
            line = raw.decode("utf-8-sig", "replace")
            if line.strip():
                print(json.dumps(await self._answer_line(line, number, learns)), flush=True)

    async def _answer_line(self, line: str, number: int, learns: bool) -> dict[str, object]:
        try:
            case = Case.model_validate(json.loads(line))
        except (ValueError, RecursionError) as error:
            message = str(bad_input(f"line {number}", error, LINE_REMEDY))
            self.has_failed = True
            warn(message)
            return {"advice": [], "shortlist": [], "route": "skip", "error": message}
        request = case.request()
        outcome = await self._audit(request)
        output = self._as_json(request, outcome)
        if learns and request.reply is None:
            experience = with_lesson(self._auditor.experience, outcome, case.called)
            self._auditor = replace(self._auditor, experience=experience)
        return output

    async def _audit(self, request: Request) -> Outcome:
        outcome = await self._auditor.audit(request, self._judge)
        if isinstance(outcome, JudgeFailed):
            self.has_failed |= self._judge_is_required
            if outcome.error.failure not in self._warned:
                self._warned.add(outcome.error.failure)
                warn(f"{outcome.error} The advice is from local ranking alone.")
        return outcome

    def _as_json(self, request: Request, outcome: Outcome) -> dict[str, object]:
        output: dict[str, object] = {
            "advice": [tool.id for advice in outcome.advice for tool in advice.steps],
            "shortlist": [tool.id for tool in outcome.ranking.tools],
            "route": outcome.route,
            "ranking": "semantic",
        }
        if self._explain:
            output["explanation"] = explain(request, outcome, self._auditor).model_dump()
        if isinstance(outcome, JudgeFailed):
            output["error"] = str(outcome.error)
        return output


def advice_in_words(outcome: Outcome) -> list[str]:
    lines = []
    for advice in outcome.advice:
        tools = " then ".join(tool.id for tool in advice.steps)
        lines.append(one_line(f"{tools} ({advice.tool.kind}, {advice.source}): {advice.reason}"))
    return lines or [f"No advice: {_why_silent(outcome)}."]


def _why_silent(outcome: Outcome) -> str:
    if isinstance(outcome, Skipped):
        return outcome.why
    if isinstance(outcome, Judged):
        return "the judge chose nothing"
    if outcome.ranking.quietened:
        return one_line(f"{outcome.ranking.quietened.id} fits, but {Reason.unwanted_before.value}")
    if outcome.route == "wait":
        return one_line(f"{outcome.ranking.tools[0].id} may fit, but only a judge could confirm it")
    return "no installed tool clearly fits"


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
