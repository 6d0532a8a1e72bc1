"""Who decides what: local ranking or the judge. Hooks, `spotter audit` and `spotter eval` all go by this."""

import time
from dataclasses import dataclass

from spotter.features.audit.plan import Plan
from spotter.hosts.base import Host
from spotter.judges.owner import GuardedJudge
from spotter.judges.protocol import CalledOffError, JudgeError
from spotter.judges.verdict import Verdict
from spotter.model import Advice, Candidates, Request

AFTER_RULES = "the judge chose it, having read the project's rules"
"""Its own reason could quote them, and the agent can look a reason up."""


@dataclass(frozen=True)
class Judgement:
    result: Verdict | JudgeError | CalledOffError
    milliseconds: float


async def ask_judge(judge: GuardedJudge, request: Request, plan: Plan, host: Host) -> Judgement:
    started = time.perf_counter()
    result: Verdict | JudgeError | CalledOffError
    try:
        candidates = Candidates(plan.tools, plan.others(), _built_ins(host), plan.rules, plan.instructions)
        result = await judge.consult(request, candidates)
    except (JudgeError, CalledOffError) as error:
        result = error
    return Judgement(result, 1000 * (time.perf_counter() - started))


def final_advice(plan: Plan, judgement: Judgement) -> list[Advice]:
    """The judge has the last word. If it failed, local ranking has."""
    match judgement.result:
        case Verdict(picks):
            scores = {match.tool: match.score for match in plan.shortlist}
            asked_for = {advice.tool for advice in plan.advice if advice.is_asked_for}
            reasons = dict.fromkeys(picks, AFTER_RULES) if plan.rules else picks
            return [Advice(tool, scores.get(tool, 0), "judge", reasons[tool], tool in asked_for) for tool in picks]
        case JudgeError():
            return plan.advice
    return []


def _built_ins(host: Host) -> str:
    if not host.built_in_tools:
        return host.built_in_abilities
    names = ", ".join(tool.id for tool in host.built_in_tools)
    return f"{host.built_in_abilities}; general skills and agents, which the user's own for a job would beat: {names}"
