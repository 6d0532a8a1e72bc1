"""Who decides what: local ranking or the judge. Hooks, `spotter audit` and `spotter eval` all go by this."""

import time
from dataclasses import dataclass

from spotter.features.audit.plan import Plan
from spotter.judges.owner import GuardedJudge
from spotter.judges.protocol import JudgeError
from spotter.judges.verdict import Verdict
from spotter.model import Advice, Request


@dataclass(frozen=True)
class Judgement:
    result: Verdict | JudgeError
    milliseconds: float


def ask_judge(judge: GuardedJudge, request: Request, plan: Plan) -> Judgement:
    started = time.perf_counter()
    result: Verdict | JudgeError
    try:
        result = judge.consult(request, plan.tools)
    except JudgeError as error:
        result = error
    return Judgement(result, 1000 * (time.perf_counter() - started))


def advice_before_judge(request: Request, plan: Plan) -> list[Advice]:
    """Sure advice on a prompt goes out at once. After a reply there is time to let the judge decide."""
    if request.reply is None:
        return plan.advice
    return []


def advice_after_judge(request: Request, plan: Plan, judgement: Judgement) -> list[Advice]:
    """What the verdict adds. If the judge failed, local ranking has the word."""
    advice = plan.advice
    if isinstance(judgement.result, Verdict):
        scores = {match.tool: match.score for match in plan.shortlist}
        advice = [Advice(tool, scores[tool], "judge", reason) for tool, reason in judgement.result.picks.items()]
    already_given = {item.tool for item in advice_before_judge(request, plan)}
    return [item for item in advice if item.tool not in already_given]
