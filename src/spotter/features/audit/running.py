"""Carries out one audit in a conversation, and records it."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import anyio

from spotter.features.audit import decision
from spotter.features.audit.account import (
    HOST_LEFT,
    JUDGE_BUSY,
    JUDGE_DECLINED,
    JUDGE_SAID_NO,
    OWN_COMMAND,
    TOO_LATE,
    WENT_UNWANTED,
)
from spotter.features.audit.decision import Judgement
from spotter.features.audit.delivery import Delivery
from spotter.features.audit.pacing import Pacing
from spotter.features.audit.plan import SKIPS_FOR_WANT_OF_TOOLS, Plan, plan_audit
from spotter.hook import Hook
from spotter.hosts import prompts
from spotter.judges.owner import GuardedJudge
from spotter.judges.protocol import CalledOffError, JudgeError, NoVerdictError
from spotter.judges.verdict import Verdict
from spotter.model import Advice, Request, StandingAnswer, Tool
from spotter.rank.experience import NO_EXPERIENCE, Experience, Gist
from spotter.store import audits, findings, turns
from spotter.store.findings import Finding
from spotter.store.turns import Turn
from spotter.support.tasks import HOST_FIRST_SECONDS, Task

log = logging.getLogger(__name__)

INDEX_SECONDS = 2.5
QUICK_TOOLS = 600
IN_USE_TURNS = 3
# A run that ends with this reply has gone by then, and no call is spent on a verdict that nobody would read.
REPLY_DELAY_SECONDS = 0.4


class AuditRun:
    """Call `rank`, then `record` and `ask_judge`. `wait_for_findings` then gives what is ready in time."""

    def __init__(self, hook: Hook, request: Request, is_awaited: bool = False) -> None:
        """`is_awaited` is for a reply's audit that the turn waits for."""
        self._hook, self._db, self._delivery = hook, hook.db, Delivery(hook)
        self._request = request
        self._judge_to_ask = None if hook.event.agent else hook.project.judge()
        self._pacing = Pacing(hook, self._judge_to_ask.name if self._judge_to_ask else "")
        if hook.rider:
            self._request = replace(request, standing=hook.rider.question)
        self._plan = Plan("skip", "not started")
        self._local_ms = 0.0
        self._id = 0
        self._findings: list[Finding] = []
        self._judging: Task | None = None
        self._unspoken: list[Advice] = []
        """Local ranking's sure advice, while it waits for the judge's word. Change it in a transaction."""
        self._waits = is_awaited
        self._would_wait = False
        """In observe mode no prompt waits, so this verdict counts as having come with it."""

    async def rank(
        self,
        left_open: bool = False,
        allowed: Callable[[Tool], bool] = lambda tool: True,
        experience: Experience = NO_EXPERIENCE,
    ) -> None:
        started = time.perf_counter()
        self._plan = await self._rank(left_open, allowed, experience)
        self._local_ms = 1000 * (time.perf_counter() - started)

    def record(self, turn: Turn) -> None:
        self._turn = turn
        with self._db.transaction():
            self._judge_to_ask = self._record_start(self._judge_to_ask, self._local_ms)
            if not self._judge_to_ask:
                self._settle_rider(None)

    def ask_judge(self) -> None:
        if judge := self._judge_to_ask:
            delay = 0 if self._waits else HOST_FIRST_SECONDS
            self._judging = self._hook.project.tasks.start(self._judge, judge, after=delay)

    @property
    def gist(self) -> Gist:
        return self._plan.gist

    async def wait_for_findings(self) -> list[Finding]:
        """A later verdict's are held in the store, for the next hook to show."""
        if self._judging and self._waits:
            await self._wait_for_judge(self._judging)
        return list(self._findings)

    async def wait_to_end(self) -> None:
        """As a deferred job, this makes later features' jobs see the verdict."""
        if self._judging:
            await self._judging.wait()

    async def _wait_for_judge(self, judging: Task) -> None:
        settings, started = self._hook.settings, time.perf_counter()
        if self._request.reply is not None:
            with self._hook.wait_at_most(settings.judge_timeout + 1):
                await judging.wait()
            return
        self._hook.make_time_for(settings.wait_seconds)
        with self._hook.wait_at_most(settings.wait_seconds):
            await judging.wait()
        with self._db.transaction():
            audits.set_waited(self._db, self._id, 1000 * (time.perf_counter() - started))
            self._speak_locally()

    async def _rank(self, left_open: bool, allowed: Callable[[Tool], bool], experience: Experience) -> Plan:
        hook = self._hook
        command = hook.project.typed_command(self._request.prompt)
        if prompts.own_command(self._request.prompt) or command == "why":  # It may be typed without our prefix.
            return Plan("skip", OWN_COMMAND)
        if hook.is_paused:
            return Plan("skip", "paused")
        if not hook.project.is_indexed:
            building = hook.project.tasks.start(hook.project.build_index)
            if len(hook.tools) <= QUICK_TOOLS or not hook.project.was_index_waited_for:
                hook.project.was_index_waited_for = True
                with hook.wait_at_most(INDEX_SECONDS):
                    await building.wait()
        index = hook.project.index
        if index is None:
            return Plan("skip", "the catalog is being indexed")
        plan = plan_audit(
            self._request,
            index,
            left_open=left_open,
            is_command=bool(command),
            short_reply_chars=hook.settings.short_reply_chars,
            allowed=lambda tool: hook.may_advise(tool) and allowed(tool),
            experience=experience,
            guidance=hook.guidance,
        )
        if hook.rider and plan.why in SKIPS_FOR_WANT_OF_TOOLS:
            return replace(plan, route="background")
        return plan

    def _record_start(self, judge: GuardedJudge | None, local_ms: float) -> GuardedJudge | None:
        """Return the judge if it is to be asked."""
        db, plan = self._db, self._plan
        add = partial(audits.add, db, self._turn, stage=self._request.stage, local_ms=local_ms)
        why_unjudged = self._pacing.why_not_ask() if judge and plan.route != "skip" else ""
        self._unspoken = plan.advice
        if plan.route == "skip":
            self._id, judge = add(route="skip", outcome="skipped", detail=plan.why), None
        elif judge is None or why_unjudged:
            self._id, judge = add(route="local", outcome="pending"), None
            self._speak_locally()
            status, detail = self._status(bool(plan.advice), why_unjudged)
            audits.finish(db, self._id, status, detail=detail)
        else:
            self._record_judged_start(partial(add, outcome="pending", judge=judge.name))
        if plan.barred:
            audits.add_unsaid(db, self._id, {plan.barred.id: "muted"})
        if plan.quietened and not plan.advice:
            audits.add_unsaid(db, self._id, {plan.quietened.id: WENT_UNWANTED})
        return judge

    def _record_judged_start(self, add: Callable[..., int]) -> None:
        settings = self._hook.settings
        if self._request.reply is not None:
            self._id = add(route="background")
            return
        is_named_by_user = any(item.tool.label in self._turn.used for item in self._plan.advice)
        has_last_word = self._pacing.should_wait("background" if is_named_by_user else self._plan.route)
        self._waits = has_last_word and settings.mode == "advise"
        self._would_wait = has_last_word and settings.mode == "observe"
        self._id = add(route="wait" if self._waits else "background")
        if not has_last_word:
            self._speak_locally()

    def _speak_locally(self) -> None:
        advice, self._unspoken = self._unspoken, []
        self._findings += self._record(advice)

    async def _judge(self, judge: GuardedJudge) -> None:
        if why := await self._why_nobody_would_read_it():
            await self._db.wait_until_writable()
            with self._db.transaction():
                audits.cancel(self._db, self._id, why)
                if audits.has_findings(self._db, self._id):
                    audits.finish(self._db, self._id, "advised")
                self._settle_rider(None)
            return
        judgement = await decision.ask_judge(judge, self._request_in_context(), self._plan, self._hook.host)
        await self._db.wait_until_writable()
        with self._db.transaction():
            spoken = {finding.label for finding in findings.of_audit(self._db, self._id)}
            advice = decision.final_advice(self._plan, judgement)
            self._findings += self._record([item for item in advice if item.tool.label not in spoken])
            self._record_end(judgement)
            self._settle_rider(judgement.result.standing if isinstance(judgement.result, Verdict) else None)
            self._unspoken = []
            if self._would_wait:
                self._delivery.show(self._turn, self._findings)

    def _settle_rider(self, answer: StandingAnswer | None) -> None:
        if self._hook.rider:
            self._hook.rider.settle(answer)

    async def _why_nobody_would_read_it(self) -> str:
        if self._waits or self._hook.settings.mode == "observe":  # There the report is the reader.
            return ""
        seconds = 0 if self._request.reply is None else REPLY_DELAY_SECONDS
        with anyio.move_on_after(seconds):
            await self._hook.project.tasks.closing.wait()
        if self._hook.project.tasks.closing.is_set():
            return HOST_LEFT
        return TOO_LATE if self._delivery.is_too_late(self._turn, self._request) else ""

    def _request_in_context(self) -> Request:
        """Read here, off the path of a prompt that does not wait."""
        lately = turns.used_lately(self._db, self._turn, IN_USE_TURNS)
        request = replace(self._request, in_use=frozenset(label.partition(":")[2] for label in lately))
        if request.reply is None:
            return replace(request, earlier=self._hook.unpaused_exchanges)
        return request

    def _record_end(self, judgement: Judgement) -> None:
        db, judge_ms = self._db, judgement.milliseconds
        match judgement.result:
            case Verdict() as verdict:
                self._pacing.note_answer()
                if self._request.reply is None:
                    turns.set_chosen(db, self._turn, [tool.label for tool in verdict.picks])
                overruled = [item.tool for item in self._unspoken if item.tool not in verdict.picks]
                audits.add_unsaid(db, self._id, {tool.id: JUDGE_SAID_NO for tool in overruled})
                status, detail = self._status(bool(verdict.picks))
                audits.finish(
                    db, self._id, status, judge_ms=judge_ms, detail=detail, usage=verdict.usage, way=verdict.way
                )
            case NoVerdictError(failure="busy"):
                audits.cancel(db, self._id, JUDGE_BUSY)
                self._finish_without_verdict(JUDGE_BUSY)
            case NoVerdictError():
                self._pacing.note_answer()
                self._finish_without_verdict(JUDGE_DECLINED)
            case JudgeError() as error:
                self._record_failure(error, judge_ms)
            case CalledOffError():
                # Its time is only a lower bound, which tells us something only if it is already too long.
                slow_ms = judge_ms if judge_ms > 1000 * self._hook.settings.wait_seconds else None
                if failure := self._pacing.note_called_off(judge_ms / 1000):
                    self._record_failure(failure, slow_ms)
                else:
                    self._finish_without_verdict(TOO_LATE, slow_ms)

    def _finish_without_verdict(self, why: str, judge_ms: float | None = None) -> None:
        status, detail = self._status(False, why)
        audits.finish(self._db, self._id, status, judge_ms=judge_ms, detail=detail)

    def _record_failure(self, error: JudgeError, judge_ms: float | None) -> None:
        log.warning("judge %s: %s", error.failure, error)
        self._pacing.note_failure(error)
        audits.finish(self._db, self._id, "failed", judge_ms=judge_ms, detail=error.failure)
        text = f"Spotter: {error} It will be tried again, and local advice goes on."
        self._hook.tell_once(f"judge {error.failure}", text)

    def _record(self, advice: list[Advice]) -> list[Finding]:
        return self._delivery.record(self._turn, self._id, self._request, advice)

    def _status(self, had_advice: bool, why_unjudged: str = "") -> tuple[audits.Status, str | None]:
        if audits.has_findings(self._db, self._id):
            return "advised", why_unjudged or None
        if had_advice:
            reasons = set(audits.unsaid(self._db, self._id).values()) - {JUDGE_SAID_NO, "muted"}
            return "skipped", "; ".join(sorted(reasons))
        if why_unjudged:
            return "skipped", why_unjudged
        return "clear", None
