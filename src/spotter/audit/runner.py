"""Carries out one audit: ranks, records, queues the advice, and consults the judge."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from spotter.audit.pacing import WAIT_SECONDS, Pacing
from spotter.audit.plan import Plan, plan_audit
from spotter.audit.scene import Scene
from spotter.background import Background
from spotter.judge import choose_judge
from spotter.judge.protocol import Judge, JudgeError
from spotter.judge.verdict import consult
from spotter.model import Request, Tool
from spotter.rank.download import NO_RUNTIME
from spotter.store import audits, notices, turns
from spotter.store.database import Database
from spotter.store.turns import Turn

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Case:
    scene: Scene
    turn: Turn
    request: Request
    plan: Plan
    audit: int


class Runner:
    def __init__(self, db: Database, background: Background) -> None:
        self._db, self._background = db, background
        self._pacing = Pacing(db)

    def audit(
        self,
        scene: Scene,
        turn: Turn,
        request: Request,
        *,
        left_open: bool = False,
        allowed: Callable[[Tool], bool] = lambda tool: True,
    ) -> threading.Thread | None:
        """Wait for the judge only if the plan calls for it. Return the judge's thread, if it has started."""
        started = time.perf_counter()
        plan = self._plan(scene, request, left_open, allowed)
        local_ms = 1000 * (time.perf_counter() - started)
        judge = None if turn.agent else choose_judge(scene.settings, scene.host.own_judge)
        record = partial(audits.add, self._db, turn, stage=request.stage, local_ms=local_ms)
        with self._db.transaction():
            if plan.route == "skip":
                record(route="skip", outcome="skipped", detail=plan.why)
                return None
            why_not = self._pacing.why_not(scene.settings.judge_budget) if judge else ""
            if judge is None or why_not:
                audit = record(route="local", outcome="pending")
                scene.delivery.queue(turn, audit, request, plan.advice)
                outcome, detail = self._outcome(audit, bool(plan.advice), why_not)
                audits.finish(self._db, audit, outcome, detail=detail)
                return None
            waits = plan.route == "wait" and scene.settings.mode == "advise" and self._pacing.is_quick(judge.name)
            audit = record(route="wait" if waits else "background", outcome="pending", judge=judge.name)
            if request.reply is None:  # At the end of a turn there is time to let the judge decide.
                scene.delivery.queue(turn, audit, request, plan.advice)
        job = partial(self._judge, judge, _Case(scene, turn, request, plan, audit))
        if request.reply is None and not waits:
            scene.afterwards.append(job)
            return None
        thread = self._background.start(job)
        thread.join(scene.patience.allows(WAIT_SECONDS - local_ms / 1000) if waits else 0)
        return thread

    def _plan(self, scene: Scene, request: Request, left_open: bool, allowed: Callable[[Tool], bool]) -> Plan:
        if scene.is_paused:
            return Plan("skip", "paused")
        index = scene.workspace.index.for_hook(scene.tools, scene.patience.allows(WAIT_SECONDS))
        if index is None:
            return Plan("skip", "the catalog is being indexed")
        if scene.tools and (why := scene.workspace.index.why_lexical):
            # A platform's lack is no news to the next conversation.
            scope = notices.ANY_CONVERSATION if why == NO_RUNTIME else scene.event.conversation
            notices.post(self._db, scope, f"lexical {why[:40]}", f"Spotter ranks by words alone for now. {why}")
        return plan_audit(
            request,
            index,
            left_open=left_open,
            short_reply_chars=scene.settings.short_reply_chars,
            allowed=lambda tool: scene.allows(tool) and allowed(tool),
        )

    def _judge(self, judge: Judge, case: _Case) -> None:
        scene, request, plan = case.scene, case.request, case.plan
        if request.reply is None:
            request = replace(request, earlier=scene.exchanges)
        started = time.perf_counter()
        try:
            verdict = consult(judge, request, plan.tools, scene.settings.judge_timeout)
        except JudgeError as error:
            self._record_failure(case, error, 1000 * (time.perf_counter() - started))
            return
        judge_ms = 1000 * (time.perf_counter() - started)
        self._pacing.succeeded()
        with self._db.transaction(patiently=True):
            if request.reply is None:
                turns.set_chosen(self._db, case.turn, [tool.label for tool in verdict.picks])
            scene.delivery.queue(case.turn, case.audit, request, plan.advice_from(verdict))
            outcome, detail = self._outcome(case.audit, bool(verdict.picks))
            audits.finish(self._db, case.audit, outcome, judge_ms=judge_ms, detail=detail, usage=verdict.usage)

    def _record_failure(self, case: _Case, error: JudgeError, judge_ms: float) -> None:
        log.warning("judge %s: %s", error.failure, error)
        self._pacing.failed()
        with self._db.transaction(patiently=True):
            audits.finish(self._db, case.audit, "failed", judge_ms=judge_ms, detail=error.failure)
            text = f"Spotter: {error} It will be tried again, and local advice goes on."
            case.scene.tell_once(f"judge {error.failure}", text)
            if case.request.reply is not None:
                case.scene.delivery.queue(case.turn, case.audit, case.request, case.plan.advice)

    def _outcome(self, audit: int, had_advice: bool, why_unjudged: str = "") -> tuple[audits.Outcome, str | None]:
        if audits.has_findings(self._db, audit):
            return "advised", why_unjudged or None
        if had_advice:
            return "skipped", "already used, advised recently, or often ignored"
        return ("skipped", why_unjudged) if why_unjudged else ("clear", None)
