"""Carries out one audit in a conversation, and records it."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from threading import Thread

from spotter.features.audit import decision
from spotter.features.audit.decision import Judgement
from spotter.features.audit.delivery import Delivery
from spotter.features.audit.pacing import WAIT_SECONDS, is_quick, why_not_ask
from spotter.features.audit.plan import Plan, plan_audit
from spotter.hook import Hook
from spotter.judges.owner import GuardedJudge
from spotter.judges.protocol import JudgeError
from spotter.model import Advice, Request, Tool
from spotter.rank.download import NO_RUNTIME
from spotter.store import audits, notices, turns
from spotter.store.findings import Finding
from spotter.store.turns import Turn
from spotter.support.jobs import HOST_FIRST_SECONDS

log = logging.getLogger(__name__)


class AuditRun:
    """`start` ranks, and sets the judge going. `wait_for_findings` then gives what is ready in time."""

    def __init__(self, hook: Hook, turn: Turn, request: Request) -> None:
        self._hook, self._db = hook, hook.db
        self._turn, self._request = turn, request
        self._plan = Plan("skip", "not started")
        self._id = 0
        self._findings: list[Finding] = []
        self._judging: Thread | None = None
        self.seconds_worth_waiting = 0.0
        """How long a prompt should wait for this judge."""

    def start(self, left_open: bool = False, allowed: Callable[[Tool], bool] = lambda tool: True) -> None:
        started = time.perf_counter()
        self._plan = self._rank(left_open, allowed)
        local_ms = 1000 * (time.perf_counter() - started)
        judge = None if self._turn.agent else self._hook.project.judge()
        with self._db.transaction():
            judge = self._record_start(judge, local_ms)
        if judge:
            delay = 0 if self.seconds_worth_waiting else HOST_FIRST_SECONDS
            self._judging = self._hook.project.jobs.start(lambda: self._judge(judge), after=delay)

    def wait_for_findings(self, seconds: float) -> list[Finding]:
        """Those made within that time. A later verdict's are held in the store, for the next hook to show."""
        if self._judging:
            self._judging.join(self._hook.deadline.allows(seconds))
        return list(self._findings)

    def wait_to_end(self) -> None:
        """As a deferred job, this makes later features' jobs see the verdict."""
        if self._judging:
            self._judging.join()

    def _rank(self, left_open: bool, allowed: Callable[[Tool], bool]) -> Plan:
        hook = self._hook
        if hook.is_paused:
            return Plan("skip", "paused")
        index = hook.project.index.for_hook(hook.tools, hook.deadline.allows(WAIT_SECONDS))
        if index is None:
            return Plan("skip", "the catalog is being indexed")
        if hook.tools and (why := hook.project.index.why_lexical):
            # A platform's lack is no news to the next conversation.
            scope = notices.ANY_CONVERSATION if why == NO_RUNTIME else hook.event.conversation
            notices.post(self._db, scope, f"lexical {why[:40]}", f"Spotter ranks by words alone for now. {why}")
        return plan_audit(
            self._request,
            index,
            left_open=left_open,
            is_command=bool(hook.project.typed_command(self._request.prompt)),
            short_reply_chars=hook.settings.short_reply_chars,
            allowed=lambda tool: hook.may_advise(tool) and allowed(tool),
        )

    def _record_start(self, judge: GuardedJudge | None, local_ms: float) -> GuardedJudge | None:
        """Return the judge if it is to be asked."""
        db, plan, settings = self._db, self._plan, self._hook.settings
        add = partial(audits.add, db, self._turn, stage=self._request.stage, local_ms=local_ms)
        if plan.route == "skip":
            add(route="skip", outcome="skipped", detail=plan.why)
            return None
        why_unjudged = why_not_ask(db, judge) if judge else ""
        if judge is None or why_unjudged:
            self._id = add(route="local", outcome="pending")
            self._findings = self._record(plan.advice)
            status, detail = self._status(bool(plan.advice), why_unjudged)
            audits.finish(db, self._id, status, detail=detail)
            return None
        waits = plan.route == "wait" and settings.mode == "advise" and is_quick(db, judge)
        if waits:
            self.seconds_worth_waiting = WAIT_SECONDS - local_ms / 1000
        self._id = add(route="wait" if waits else "background", outcome="pending", judge=judge.name)
        self._findings = self._record(decision.advice_before_judge(self._request, plan))
        return judge

    def _judge(self, judge: GuardedJudge) -> None:
        request = self._request
        if request.reply is None:
            request = replace(request, earlier=self._hook.exchanges)  # Read here, off the prompt's path.
        judgement = decision.ask_judge(judge, request, self._plan)
        with self._db.transaction(patiently=True):
            found = self._record(decision.advice_after_judge(self._request, self._plan, judgement))
            self._record_end(judgement)
        self._findings += found

    def _record_end(self, judgement: Judgement) -> None:
        db, result, judge_ms = self._db, judgement.result, judgement.milliseconds
        if isinstance(result, JudgeError):
            log.warning("judge %s: %s", result.failure, result)
            audits.finish(db, self._id, "failed", judge_ms=judge_ms, detail=result.failure)
            text = f"Spotter: {result} It will be tried again, and local advice goes on."
            self._hook.tell_once(f"judge {result.failure}", text)
            return
        if self._request.reply is None:
            turns.set_chosen(db, self._turn, [tool.label for tool in result.picks])
        status, detail = self._status(bool(result.picks))
        audits.finish(db, self._id, status, judge_ms=judge_ms, detail=detail, usage=result.usage)

    def _record(self, advice: list[Advice]) -> list[Finding]:
        return Delivery(self._hook).record(self._turn, self._id, self._request, advice)

    def _status(self, had_advice: bool, why_unjudged: str = "") -> tuple[audits.Status, str | None]:
        if audits.has_findings(self._db, self._id):
            return "advised", why_unjudged or None
        if had_advice:
            return "skipped", "already used, advised recently, or often ignored"
        if why_unjudged:
            return "skipped", why_unjudged
        return "clear", None
