"""One audit on request, outside any conversation: nothing is stored and no cooldown applies."""

import time
from dataclasses import dataclass

from anyio.lowlevel import checkpoint

from spotter.features.audit.decision import ask_judge, final_advice
from spotter.features.audit.plan import Plan, plan_audit
from spotter.judges.owner import GuardedJudge
from spotter.judges.protocol import JudgeError
from spotter.model import Advice, Request
from spotter.project import Project
from spotter.rank.experience import NO_EXPERIENCE, Experience
from spotter.rank.index import Index


@dataclass(frozen=True)
class Result:
    plan: Plan
    experience: Experience
    advice: list[Advice]
    local_ms: float
    judge_ms: float | None = None
    judge_error: JudgeError | None = None


async def audit_once(
    request: Request, index: Index, judge: GuardedJudge | None, project: Project, experience: Experience = NO_EXPERIENCE
) -> Result:
    settings = project.settings
    await checkpoint()  # So that Ctrl-C can stop a long series.
    started = time.perf_counter()
    plan = plan_audit(
        request,
        index,
        left_open=bool(request.earlier),
        is_command=bool(project.typed_command(request.prompt, index.tools)),
        short_reply_chars=settings.short_reply_chars,
        experience=experience,
        guidance=project.guidance.load(index.tools).guidance,
    )
    local_ms = 1000 * (time.perf_counter() - started)
    if judge is None or plan.route == "skip":
        return Result(plan, experience, plan.advice, local_ms)
    judgement = await ask_judge(judge, request, plan, project.host)
    error = judgement.result if isinstance(judgement.result, JudgeError) else None
    return Result(plan, experience, final_advice(plan, judgement), local_ms, judgement.milliseconds, error)
