"""Stores an audit that a hook ran: its row, its findings, and the judge's answer or failure."""

import logging
import time
from collections.abc import Sequence
from functools import partial

from spotter.audit import reasons
from spotter.audit.delivery import Delivery
from spotter.audit.limits import JudgeLimits
from spotter.audit.pipeline import Judged, JudgeFailed, Outcome, Skipped
from spotter.audit.reasons import Reason
from spotter.hook import Hook
from spotter.judges.base import CalledOffError, JudgeError, NoVerdictError
from spotter.model import Advice, Request, Tool
from spotter.store import audits, findings, turns
from spotter.store.turns import TurnRow

log = logging.getLogger(__name__)

_NOT_ABOUT_ADVICE = (Reason.overruled, Reason.muted, Reason.muted_by_team, Reason.already_loaded)


class AuditRecord:
    def __init__(
        self, hook: Hook, turn: TurnRow, request: Request, outcome: Outcome, limits: JudgeLimits | None, waits: bool
    ) -> None:
        """Store the audit's row, given local ranking's `outcome`.

        `limits` is None if there is no judge, and `waits` says whether the prompt waits for the verdict.
        """
        self.outcome = outcome
        self.limits = limits
        self.latest_advice = outcome.advice
        """Local ranking's advice, until the judge's replaces it. It includes advice that was suppressed."""
        self.asks_judge = False
        """If true, the row stays pending until `cancel` or `add_judgement` is called."""
        self._hook = hook
        self._db = hook.db
        self._turn = turn
        self._request = request
        add_row = partial(audits.add, hook.db, turn, stage=request.stage, local_ms=outcome.ranking_ms)
        with hook.db.transaction():  # So that conversations cannot overspend the judge's budget together.
            if isinstance(outcome, Skipped):
                self.id = add_row(route="skip", outcome="skipped", detail=outcome.reason.name)
            elif limits is None:
                self.id = add_row(route="local", outcome="clear")
            elif reason := limits.why_not_ask():
                self.id = add_row(route="local", outcome="skipped", detail=reason.name)
            else:
                self.id = add_row(route="wait" if waits else "background", outcome="pending", judge=limits.judge.name)
                self.asks_judge = True
            if ineligible := outcome.ranking.ineligible:
                self._suppress(ineligible, _why_ineligible(hook, ineligible))
            if outcome.ranking.unwanted_before and not outcome.advice:
                self._suppress(outcome.ranking.unwanted_before, Reason.unwanted_before)

    def add_local_advice(self, is_too_late: bool) -> None:
        """Make findings of local ranking's advice, when no verdict will come in time."""
        self._add_advice(self.outcome.advice, is_too_late)
        if self.outcome.advice and not self.asks_judge:
            self._finish(had_advice=True, detail=audits.get(self._db, self.id).detail)

    def cancel(self, reason: Reason) -> None:
        """Record that the judge was not called after all."""
        with self._db.transaction():
            audits.cancel(self._db, self.id, reason.name)
            if findings.of_audit(self._db, self.id):
                audits.finish(self._db, self.id, "advised")

    def add_judgement(self, outcome: Judged | JudgeFailed, limits: JudgeLimits, is_too_late: bool) -> None:
        self.latest_advice = outcome.advice
        # A late verdict is worth storing. Local advice is not, once its moment has passed.
        if isinstance(outcome, Judged) or not is_too_late:
            self._add_advice(outcome.advice, is_too_late)
        with self._db.transaction():
            if isinstance(outcome, Judged):
                limits.note_answer()
                self._finish_with_verdict(outcome)
                if is_too_late and self._hook.settings.mode == "advise":
                    limits.tell_if_always_slow()
            else:
                self._finish_without_verdict(outcome, limits)

    def _add_advice(self, advice: Sequence[Advice], is_too_late: bool) -> None:
        if not advice:
            return
        known = {finding.label for finding in findings.of_audit(self._db, self.id)}
        fresh = [item for item in advice if item.tool.label not in known]
        Delivery(self._hook).hold(self._turn, self.id, self._request, fresh, is_too_late)

    def _finish_with_verdict(self, outcome: Judged) -> None:
        verdict = outcome.verdict
        if self._request.reply is None:
            turns.add_chosen(self._db, self._turn.id, [tool.label for tool in verdict.picks])
        # Local advice may have been shown before the verdict came. Only findings that are still held are overruled.
        settled = set(audits.suppressed(self._db, self.id))
        picked = {tool.label for item in outcome.advice for tool in item.steps}
        for finding in findings.of_audit(self._db, self.id):
            if finding.delivery == "queued" and finding.label not in picked:
                findings.expire(self._db, finding)
            else:
                settled.add(finding.tool)
        for advice in self.outcome.advice:
            if advice.tool.label not in picked and advice.tool.id not in settled:
                self._suppress(advice.tool, Reason.overruled)
        self._finish(had_advice=bool(verdict.picks), judge_ms=outcome.judge_ms)
        audits.set_usage(self._db, self.id, verdict.usage, verdict.way)

    def _finish_without_verdict(self, outcome: JudgeFailed, limits: JudgeLimits) -> None:
        audits.set_usage(self._db, self.id, outcome.error.usage, way=None)
        match outcome.error:
            case CalledOffError():
                # The call was cut off, so its duration is a lower bound. That is kept only if it exceeds the wait.
                open_ms = 1000 * (time.time() - audits.get(self._db, self.id).created_at)
                judge_ms = open_ms if open_ms > 1000 * self._hook.settings.wait_seconds else None
                if failure := limits.note_called_off(outcome.judge_ms / 1000):
                    self._fail(failure, judge_ms, limits)
                else:
                    self._finish(detail=Reason.too_late.name, judge_ms=judge_ms)
            case NoVerdictError(failure="busy"):
                audits.cancel(self._db, self.id, Reason.judge_busy.name)
                self._finish(detail=Reason.judge_busy.name)
            case NoVerdictError():
                limits.note_answer()
                self._finish(detail=Reason.judge_declined.name)
            case _:
                self._fail(outcome.error, outcome.judge_ms, limits)

    def _fail(self, error: JudgeError, judge_ms: float | None, limits: JudgeLimits) -> None:
        log.warning("judge %s: %s", error.failure, error)
        limits.note_failure(error)
        audits.finish(self._db, self.id, "failed", error.failure, judge_ms)
        text = f"Spotter: {error} It will be tried again, and local advice goes on."
        self._hook.tell_once(f"judge {error.failure}", text)

    def _finish(self, had_advice: bool = False, detail: str | None = None, judge_ms: float | None = None) -> None:
        """Store how the audit ended. `detail` says why there was no verdict."""
        status: audits.Status
        if findings.of_audit(self._db, self.id):
            status = "advised"
        elif had_advice:
            status = "skipped"
            codes = set(audits.suppressed(self._db, self.id).values())
            detail = reasons.joined(codes - {reason.name for reason in _NOT_ABOUT_ADVICE})
        elif detail:
            status = "skipped"
        else:
            status = "clear"
        audits.finish(self._db, self.id, status, detail, judge_ms)

    def _suppress(self, tool: Tool, reason: Reason) -> None:
        audits.add_suppressed(self._db, self.id, tool.id, reason.name)


def _why_ineligible(hook: Hook, tool: Tool) -> Reason:
    if tool.label in hook.loaded_skills:
        return Reason.already_loaded
    return Reason.muted_by_team if tool.label in hook.guidance.muted else Reason.muted
