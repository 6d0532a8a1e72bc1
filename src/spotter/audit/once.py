"""One audit on request, outside any conversation: nothing is stored and no cooldown applies."""

import time
from dataclasses import dataclass

from spotter.audit.plan import Plan, plan_audit
from spotter.judge.protocol import Judge, JudgeError
from spotter.judge.verdict import consult
from spotter.model import Advice, Request
from spotter.rank.index import Index
from spotter.settings import Settings


@dataclass(frozen=True)
class Result:
    plan: Plan
    advice: list[Advice]
    local_ms: float
    judge_ms: float | None = None
    judge_error: JudgeError | None = None


def audit_once(request: Request, index: Index, judge: Judge | None, settings: Settings) -> Result:
    started = time.perf_counter()
    plan = plan_audit(request, index, left_open=bool(request.earlier), short_reply_chars=settings.short_reply_chars)
    planned = time.perf_counter()
    local_ms = 1000 * (planned - started)
    if judge is None or plan.route == "skip":
        return Result(plan, plan.advice, local_ms)
    try:
        judged = plan.advice_from(consult(judge, request, plan.tools, settings.judge_timeout))
    except JudgeError as error:
        return Result(plan, plan.advice, local_ms, 1000 * (time.perf_counter() - planned), error)
    # As in a conversation: sure advice on a prompt is out before the judge answers; on a reply it is not.
    said = plan.advice if request.reply is None else []
    advice = said + [item for item in judged if item.tool not in [earlier.tool for earlier in said]]
    return Result(plan, advice, local_ms, 1000 * (time.perf_counter() - planned))
