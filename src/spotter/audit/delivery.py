"""Holds findings until a hook can show them, then records whether they were followed."""

import random
import time
from collections.abc import Sequence, Set
from functools import partial
from itertools import product

from spotter.audit import limits
from spotter.audit.reasons import Reason
from spotter.audit.wording import RULE_OCCASIONS, Line, Occasion, hint_text, lines_that_fit, notice_text, plain_name
from spotter.events import Receipt, Reply
from spotter.hook import Hook
from spotter.model import Advice, ProjectRule, Request, Stage, Tool
from spotter.rank.profiles import are_steps, is_served
from spotter.store import audits, findings, firings, turns
from spotter.store.findings import Finding
from spotter.store.retention import QUEUE_SECONDS
from spotter.store.turns import TurnRow
from spotter.support.masking import mask_secrets
from spotter.support.text import head_and_tail, one_line

EXCERPT_CHARS = 300


class Delivery:
    def __init__(self, hook: Hook) -> None:
        self._hook = hook
        self.db = hook.db
        self._settings = hook.settings

    def hold(self, turn: TurnRow, audit: int, request: Request, advice: Sequence[Advice], is_too_late: bool) -> None:
        """Store each piece of advice as a held finding, or record why it is suppressed. Late findings expire."""
        turn = turns.get(self.db, turn.id)  # The agent may have made calls while the judge was answering.
        reasons = {item: self._why_suppress(turn, request, item) for item in advice}
        keeps_text = self._settings.store_excerpts
        excerpt = excerpt_of(request.reply or request.prompt)
        advised = {tool.label for item in advice for tool in item.steps} if request.reply is None else set()
        fired = [rule for rule in self._rules_for(advised) if rule.when]
        with self.db.transaction():
            for rule in fired:
                self.note_firing(turn, rule, is_tool_in_use=bool(rule.labels & turn.used))
            for item, reason in reasons.items():
                if reason:
                    audits.add_suppressed(self.db, audit, item.tool.id, reason.name)
                    continue
                finding = findings.add(self.db, turn, audit, request.stage, item, keeps_text)
                if keeps_text:
                    audits.set_excerpt(self.db, audit, excerpt)
                if is_too_late:
                    findings.expire(self.db, finding)

    def held(self, turn: TurnRow, *stages: Stage) -> list[Finding]:
        """Return this agent's held findings for these stages, in their order. With no stages, return all of them."""
        waiting = [finding for finding in findings.pending(self.db, turn) if finding.delivery == "queued"]
        if not stages:
            return waiting
        return [finding for stage in stages for finding in waiting if finding.stage == stage]

    def show(self, turn: TurnRow, candidates: list[Finding], occasion: Occasion | None = None) -> Reply:
        """Build one hint from as many of these held findings as still apply and fit, and drop the others."""
        candidates = [finding for finding in candidates if not self._hook.conversation.is_pending(_topic(finding))]
        if not candidates:
            return Reply()
        if self._hook.is_late and self._settings.mode == "advise":  # The host has stopped listening: keep them.
            return Reply()
        ready: dict[Finding, Line] = {}
        for finding in candidates:
            steps = self._steps_of(finding)
            is_fresh = time.time() - finding.created_at < QUEUE_SECONDS
            is_listed = any(other.label == finding.label for other in ready)
            # A rule wants its own tool, and wants it again once the agent has forgotten using it.
            is_job_done = occasion not in RULE_OCCASIONS and self._is_job_done(finding.labels, turn)
            if steps and is_fresh and not is_listed and not is_job_done:
                ready[finding] = Line(occasion or finding.stage, steps)
        how_to_call = self._hook.host.catalog.how_to_call
        lines = lines_that_fit(list(ready.values()), how_to_call)
        chosen = list(ready)[: len(lines)]
        delivery = self._kind_of_delivery(turn)

        def mark(finding: Finding) -> None:
            # The prompt that carries the hint may have started a new turn.
            shown_in = turns.latest(self.db, turn.conversation, turn.agent) or turn
            findings.mark_delivered(self.db, finding, shown_in, delivery, self._settings.holdout)

        with self.db.transaction():
            for finding in candidates:
                if finding not in chosen:
                    findings.expire(self.db, finding)
                elif delivery != "shown":
                    mark(finding)
        if not lines or delivery != "shown":
            return Reply()
        receipts = tuple(Receipt(_topic(finding), partial(mark, finding)) for finding in chosen)
        return Reply(hint_text(lines, how_to_call), (notice_text(lines, bool(turn.agent)),), receipts)

    def show_held(self, turn: TurnRow, *stages: Stage) -> Reply:
        return self.show(turn, self.held(turn, *stages))

    def unshown_picks(self, turn: TurnRow) -> list[Finding]:
        """Return the held findings that the judge chose in this turn, except tools whose recent hint went unused."""
        seen = findings.in_context(self.db, turn, limits.RECENT_TURNS)
        passed_over = {finding.label for finding in seen if finding.outcome != "adopted"}
        held = self.held(turn, "user_input", "tool_choice")
        return [finding for finding in held if finding.label in turn.chosen and finding.label not in passed_over]

    def unused_hints(self, turn: TurnRow) -> frozenset[str]:
        """The ids of the tools that a hint named in this turn, and whose job was not done."""
        shown = [finding for finding in findings.in_context(self.db, turn, 1) if finding.delivery == "shown"]
        return frozenset(finding.tool for finding in shown if not self._is_job_done(finding.labels, turn))

    def show_under_reply(self, turn: TurnRow, request: Request, advice: Sequence[Advice]) -> None:
        """Tell the user what the reply's audit found, unless the mode or a hold-out may keep it from the agent."""
        if not self._settings.shows_every_hint:
            return
        held = self.held(turn, "turn_end")
        for finding in held:
            if steps := self._steps_of(finding):
                why = _in_brackets(finding.private_reason or finding.reason)
                told = "Your agent is told with your next prompt."
                self._hook.project.bridge.show(f"This reply did not use {plain_name(steps)}{why}. {told}")
        for item in advice:  # The agent has passed over these once, so only the user is told again.
            if item.tool.id in request.ignored and not any(finding.tool == item.tool.id for finding in held):
                # The line is stored until it is shown, and the judge's reason may quote the conversation.
                reason = item.private_reason or item.reason
                why = _in_brackets(mask_secrets(reason)) if self._settings.store_excerpts else ""
                self._hook.tell_under_reply(f"The reply did without {plain_name(item.steps)}, despite a hint{why}.")

    def note_use(self, turn: TurnRow, labels: set[str]) -> None:
        """Record that the agent made calls. `labels` are the installed tools among them, whose findings are settled."""
        if not labels:
            turns.add_used(self.db, turn, labels)
            return
        rules = self._rules_for(labels)
        with self.db.transaction():
            firings.note_use(self.db, turn, rules)
            for finding in findings.pending(self.db, turn):
                if not self._includes_a_step(labels, finding.labels):
                    continue
                if finding.delivery == "queued":
                    findings.expire(self.db, finding)
                else:
                    findings.settle(self.db, finding, "adopted")
            findings.adopt_after_all(self.db, turn, labels)
            turns.add_used(self.db, turn, labels)

    def note_other_choice(self, turn: TurnRow, picks: set[str], used: set[str], just_used_a_tool: bool) -> None:
        """Queue a note, once a turn, if the agent used tools that do not do the job of the judge's picks."""
        if not picks or not any(map(self._advisable, used)) or self._is_job_done(picks, turn):
            return
        pending = findings.pending(self.db, turn)
        if any(finding.stage == "tool_choice" for finding in pending):
            return
        chosen = [finding for finding in pending if finding.label in picks]
        held = [finding for finding in chosen if finding.delivery == "queued"]
        if held:
            for finding in held:
                findings.set_stage(self.db, finding, "tool_choice")
        elif chosen and just_used_a_tool:
            findings.queue_again(self.db, chosen[0], "tool_choice")

    def close(self, turn: TurnRow, unused_means: findings.Outcome) -> None:
        self.drop_held(turn, "user_input", "tool_choice")
        for finding in findings.pending(self.db, turn):
            if finding.delivery == "queued":
                continue
            is_job_done = self._is_job_done(finding.labels, turns.get(self.db, turn.id))
            findings.settle(self.db, finding, "substituted" if is_job_done else unused_means)

    def drop_held(self, turn: TurnRow, *stages: Stage) -> None:
        for finding in self.held(turn, *stages):
            findings.expire(self.db, finding)

    def note_firing(self, turn: TurnRow, rule: ProjectRule, is_tool_in_use: bool) -> None:
        is_withheld = not self.shows_hints_in(turn)
        firings.add(self.db, turn, rule, self._hook.project.repository, is_tool_in_use, is_withheld)

    def shows_hints_in(self, turn: TurnRow) -> bool:
        return self._kind_of_delivery(turn) == "shown"

    def _rules_for(self, labels: Set[str]) -> list[ProjectRule]:
        return [rule for rule in self._hook.guidance.rules if rule.labels & labels]

    def _why_suppress(self, turn: TurnRow, request: Request, advice: Advice) -> Reason | None:
        label = advice.tool.label
        labels = {tool.label for tool in advice.steps}
        if labels & turn.used:
            return Reason.already_used
        if self._is_job_done(labels, turn):
            return Reason.job_done
        # A reply's audit may repeat this turn's ignored hint if the user asked for the tool or turned on amending.
        may_repeat = request.reply is not None and (advice.is_asked_for or self._settings.on_stop == "amend")
        is_held = any(finding.label == label and finding.turn == turn.id for finding in self.held(turn))
        if is_held or limits.is_a_repeat(self.db, turn, advice, this_turn_too=not may_repeat):
            return Reason.named_recently
        if limits.is_often_ignored(self.db, self._hook.project.checkouts, advice):
            return Reason.often_ignored
        return None

    def _is_job_done(self, labels: set[str], turn: TurnRow) -> bool:
        """Whether the turn has used one of these tools, or another for the same job."""
        if not turn.used:
            return False
        return bool(turn.used & labels) or is_served(self._tools(labels), self._tools(turn.used))

    def _includes_a_step(self, used: Set[str], labels: Set[str]) -> bool:
        """Whether one of these tools was used, or a step that comes before or after it."""
        if used & labels:
            return True
        return any(are_steps(one, other) for one, other in product(self._tools(labels), self._tools(used)))

    def _tools(self, labels: Set[str]) -> list[Tool]:
        return [tool for tool in (*self._hook.host.catalog.built_in_tools, *self._hook.tools) if tool.label in labels]

    def _steps_of(self, finding: Finding) -> tuple[Tool, ...]:
        """Return the finding's tools that may still be advised."""
        tools = map(self._advisable, (finding.label, *finding.later_steps))
        return tuple(tool for tool in tools if tool)

    def _advisable(self, label: str) -> Tool | None:
        """The tool with this label, if it is still in the catalog and is not muted."""
        tools = filter(None, (*self._hook.tools, self._hook.project.note_tool))
        return next((tool for tool in tools if tool.label == label and self._hook.may_advise(tool)), None)

    def _kind_of_delivery(self, turn: TurnRow) -> findings.DeliveryState:
        if self._settings.mode == "observe":
            return "observed"
        # One draw per turn, with its sub-agents, or a later hint would give away the one withheld.
        if turn.agent:
            turn = turns.latest(self.db, turn.conversation) or turn
        is_held_out = random.Random(f"{turn.conversation} {turn.id}").random() < self._settings.holdout
        return "withheld" if is_held_out else "shown"


def _in_brackets(reason: str | None) -> str:
    return f" ({reason.rstrip('.')})" if reason else ""


def _topic(finding: Finding) -> str:
    return f"finding {finding.id}"


def excerpt_of(text: str) -> str:
    return one_line(head_and_tail(mask_secrets(head_and_tail(text, 8000)), EXCERPT_CHARS))
