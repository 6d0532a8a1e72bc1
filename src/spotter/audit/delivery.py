"""The way of a finding: recorded, shown now or held for a later hook, then settled."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass

from spotter.audit import limits, wording
from spotter.audit.reasons import Reason
from spotter.events import Reply
from spotter.hook import Hook
from spotter.model import Advice, Request, Stage, Tool
from spotter.rank.profiles import do_same_job
from spotter.store import audits, findings, turns
from spotter.store.findings import Finding
from spotter.store.retention import QUEUE_SECONDS
from spotter.store.turns import Turn
from spotter.support.masking import mask_secrets
from spotter.support.text import head_and_tail, one_line

EXCERPT_CHARS = 300


@dataclass
class Reopened:
    """The latest turn that went on after its reply."""

    turn: int = 0


class Delivery:
    def __init__(self, hook: Hook) -> None:
        self._hook, self.db, self._settings = hook, hook.db, hook.settings

    def hold(self, turn: Turn, audit: int, request: Request, advice: Sequence[Advice]) -> None:
        """Make findings of the advice that is news. Each is held until it is shown, unless it is too late for that."""
        turn = turns.get(self.db, turn.id)  # A verdict is older than the calls made while the judge thought.
        reasons = {item: self._why_not_news(turn, request, item) for item in advice}
        keeps_text = self._settings.store_excerpts
        excerpt = excerpt_of(request.reply or request.prompt)
        with self.db.transaction():
            for item, reason in reasons.items():
                if reason:
                    audits.add_suppressed(self.db, audit, item.tool.id, reason.name)
                    continue
                finding = findings.add(self.db, turn, audit, request.stage, item, keeps_text)
                if keeps_text:
                    audits.set_excerpt(self.db, audit, excerpt)
                if self.is_too_late(turn, request):
                    findings.expire(self.db, finding)

    def is_too_late(self, turn: Turn, request: Request) -> bool:
        """Advice on a prompt is good until the reply, and advice on a reply until the next prompt."""
        latest = turns.latest(self.db, turn.conversation, turn.agent)
        if latest is None or latest.id != turn.id:
            return True
        was_answered = latest.ended_at is not None or self._hook.conversation.state(Reopened).turn == turn.id
        return request.reply is None and was_answered

    def held(self, turn: Turn, *stages: Stage) -> list[Finding]:
        """What this agent has yet to be shown: for these stages in that order, or with none given, all."""
        waiting = [finding for finding in findings.pending(self.db, turn) if finding.delivery == "queued"]
        if not stages:
            return waiting
        return [finding for stage in stages for finding in waiting if finding.stage == stage]

    def show(self, turn: Turn, *stages: Stage, amending: bool = False) -> Reply:
        """One hint, with as many of these stages' held findings as still apply and fit. The others are dropped."""
        candidates = self.held(turn, *stages)
        if not candidates or self._hook.is_late:  # If nobody would read it, they stay held.
            return Reply()
        ready: dict[Tool, Finding] = {}
        for finding in candidates:
            tool = self._advisable(finding.label)
            is_fresh = time.time() - finding.created_at < QUEUE_SECONDS
            if tool and is_fresh and not self._is_served(finding.label, turn):
                ready.setdefault(tool, finding)
        how_to_call = self._hook.host.how_to_call
        lines: list[wording.Line] = [(finding.stage, tool) for tool, finding in ready.items()]
        if amending:
            lines = [("amend", tool) for tool in ready]
        lines = lines[: wording.fitting(lines, how_to_call)]
        chosen = {ready[tool].id for _, tool in lines}
        delivery = self._kind_of_delivery(turn)
        with self.db.transaction():
            for finding in candidates:
                if finding.id in chosen:
                    findings.mark_delivered(self.db, finding, turn, delivery, self._settings.holdout)
                else:
                    findings.expire(self.db, finding)
        if not lines or delivery != "shown":
            return Reply()
        return Reply(wording.hint(lines, how_to_call), (wording.notice(lines, bool(turn.agent)),))

    def note_use(self, turn: Turn, labels: set[str]) -> Turn:
        if not labels:
            return turns.add_used(self.db, turn, labels)
        with self.db.transaction():
            for finding in findings.pending(self.db, turn):
                if finding.label in labels and finding.delivery == "queued":
                    findings.expire(self.db, finding)
                elif finding.label in labels:
                    findings.settle(self.db, finding, "adopted")
            findings.adopt_after_all(self.db, turn, labels)
            return turns.add_used(self.db, turn, labels)

    def note_other_choice(self, turn: Turn, just_used_a_tool: bool) -> None:
        """Queue the one note for a turn that used catalog tools, but none for the job that the judge saw."""
        if not turn.chosen or not any(map(self._advisable, turn.used)):
            return
        if any(self._is_served(label, turn) for label in turn.chosen):
            return
        pending = findings.pending(self.db, turn)
        if any(finding.stage == "tool_choice" for finding in pending):
            return
        chosen = [finding for finding in pending if finding.label in turn.chosen]
        if held := [finding for finding in chosen if finding.delivery == "queued"]:
            for finding in held:
                findings.restage(self.db, finding, "tool_choice")
        elif chosen and just_used_a_tool:
            findings.queue_again(self.db, chosen[0], "tool_choice")

    def close(self, turn: Turn, unused_means: findings.Outcome) -> None:
        self.drop_held(turn, "user_input", "tool_choice")
        for finding in findings.pending(self.db, turn):
            if finding.delivery == "queued":
                continue
            is_served = self._is_served(finding.label, turns.get(self.db, turn.id))
            findings.settle(self.db, finding, "substituted" if is_served else unused_means)

    def drop_held(self, turn: Turn, *stages: Stage) -> None:
        for finding in self.held(turn, *stages):
            findings.expire(self.db, finding)

    def _why_not_news(self, turn: Turn, request: Request, advice: Advice) -> Reason | None:
        label = advice.tool.label
        if label in turn.used:
            return Reason.already_used
        if self._is_served(label, turn):
            return Reason.job_done
        # Whoever opts into amending wants it most when this turn's hint was ignored.
        amending = request.reply is not None and self._settings.on_stop == "amend"
        is_held = any(finding.label == label and finding.turn == turn.id for finding in self.held(turn))
        if is_held or limits.is_a_repeat(self.db, turn, advice, this_turn_too=not amending):
            return Reason.named_recently
        if limits.is_damped(self.db, self._hook.project.checkouts, advice):
            return Reason.often_ignored
        return None

    def _is_served(self, label: str, turn: Turn) -> bool:
        """Whether the turn has used this tool, or another for the same job."""
        if label in turn.used or not turn.used:
            return label in turn.used
        known = {tool.label: tool for tool in (*self._hook.host.built_in_tools, *self._hook.tools)}
        used = [known[other] for other in turn.used if other in known]
        return label in known and any(do_same_job(known[label], other) for other in used)

    def _advisable(self, label: str) -> Tool | None:
        """The tool with this label, if it is still in the catalog and is not muted."""
        return next((tool for tool in self._hook.tools if tool.label == label and self._hook.may_advise(tool)), None)

    def _kind_of_delivery(self, turn: Turn) -> findings.DeliveryState:
        if self._settings.mode == "observe":
            return "observed"
        # One draw per turn, or a later hint would give away the one withheld.
        is_held_out = random.Random(f"{turn.conversation} {turn.id}").random() < self._settings.holdout
        return "withheld" if is_held_out else "shown"


def excerpt_of(text: str) -> str:
    return one_line(head_and_tail(mask_secrets(head_and_tail(text, 8000)), EXCERPT_CHARS))
