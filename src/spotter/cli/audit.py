"""`spotter audit`."""

import json
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

import typer
from anyio import to_thread

from spotter.audit.explain import Explanation, advice_in_words, explain
from spotter.audit.learning import Learner, with_lesson
from spotter.audit.pipeline import Auditor, JudgeFailed, Outcome, request_from_text, shortlist_for_judge
from spotter.authoring.cases import Case
from spotter.cli.common import (
    AsJson,
    CatalogFile,
    HostAgent,
    JudgeChoice,
    ProjectFolder,
    current_tools,
    on_event_loop,
    open_project,
)
from spotter.cli.output import print_json, print_table, warn
from spotter.judges.registry import GuardedJudge
from spotter.model import Request
from spotter.rank.history import NO_EXPERIENCE
from spotter.rank.index import Index
from spotter.support.text import one_line
from spotter.support.user_files import bad_input

LINE_REMEDY = 'Each line is one object, such as {"prompt": "..."}.'


@on_event_loop
async def audit(
    prompt: Annotated[str | None, typer.Argument(help="The prompt to audit.")] = None,
    reply: Annotated[str | None, typer.Option(metavar="TEXT", help="Audit this reply to the prompt instead.")] = None,
    batch: Annotated[bool, typer.Option("--batch", help="Audit each JSON line on standard input.")] = False,
    learn: Annotated[bool, typer.Option("--learn", help="With --batch, learn from each `called` field.")] = False,
    explains: Annotated[bool, typer.Option("--explain", help="Show scores, matched words, needs and route.")] = False,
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
        index = Index(await current_tools(project, catalog))
        experience = NO_EXPERIENCE if batch or catalog else await Learner(project).experience()
        auditor = replace(Auditor.of(project, index, experience), note_tool=None if catalog else project.note_tool)
        run = _AuditRun(auditor, project.judge(judge), explains)
        if prompt is None:
            await run.answer_lines(learn)
        else:
            await run.answer_one(request_from_text(prompt, reply), as_json)
        is_judge_required = (judge or project.settings.judge) != "auto"
        raise typer.Exit(run.had_bad_line or (is_judge_required and bool(run.judge_failures)))


@dataclass
class _AuditRun:
    auditor: Auditor
    judge: GuardedJudge | None
    explains: bool
    had_bad_line: bool = False
    judge_failures: set[str] = field(default_factory=set)

    async def answer_one(self, request: Request, as_json: bool) -> None:
        outcome = await self._audit(request)
        if as_json:
            print_json(self._as_json(request, outcome))
            return
        print("\n".join(advice_in_words(outcome)))
        if self.explains:
            _print_explanation(explain(request, outcome, self.auditor))

    async def answer_lines(self, learns: bool) -> None:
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
            self.had_bad_line = True
            warn(message)
            return {"advice": [], "shortlist": [], "route": "skip", "error": message}
        request = case.request()
        outcome = await self._audit(request)
        output = self._as_json(request, outcome)
        if learns and request.reply is None:
            self.auditor = replace(self.auditor, experience=with_lesson(self.auditor.experience, outcome, case.called))
        return output

    async def _audit(self, request: Request) -> Outcome:
        outcome = await self.auditor.audit(request, self.judge)
        if isinstance(outcome, JudgeFailed) and outcome.error.failure not in self.judge_failures:
            self.judge_failures.add(outcome.error.failure)
            warn(f"{outcome.error} The advice is from local ranking alone.")
        return outcome

    def _as_json(self, request: Request, outcome: Outcome) -> dict[str, object]:
        output: dict[str, object] = {
            "advice": [tool.id for advice in outcome.advice for tool in advice.steps],
            "shortlist": shortlist_for_judge(request, outcome),
            "route": outcome.route,
            "ranking": "semantic",
        }
        if self.explains:
            output["explanation"] = explain(request, outcome, self.auditor).model_dump()
        if isinstance(outcome, JudgeFailed):
            output["error"] = str(outcome.error)
        return output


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
