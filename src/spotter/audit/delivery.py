"""The way of a finding: held until a hook can show it, worded as a hint, then settled.

A hint is fixed sentences around catalog ids. They state facts, since models report a hook's commands as injection.
"""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from spotter.audit import limits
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
from spotter.support.text import FROM_SPOTTER, head_and_tail, one_line

EXCERPT_CHARS = 300

MAX_TOOLS = 3
MAX_CHARS = 499

Occasion = Stage | Literal["amend"]
Line = tuple[Occasion, Tool]

_FOR_AGENT: dict[Occasion, str] = {
    "user_input": "Installed and likely to fit this request:",
    "tool_choice": "Another installed tool may fit this request better than the one called:",
    "turn_end": "The previous reply did not use this, which may verify or complete it:",
    "amend": "The reply above did not use this, which may verify or complete it. The turn is open to amend it:",
}
_FOR_USER: dict[Occasion, str] = {
    "user_input": "{}",
    "tool_choice": "{} in place of the tool called",
    "turn_end": "{} for the previous reply",
    "amend": "{} to amend the reply",
}


@dataclass
class Reopened:
    """The latest turn that went on after its reply."""

    turn: int = 0


class Delivery:
    def __init__(self, hook: Hook) -> None:
        self._hook = hook
        self.db = hook.db
        self._settings = hook.settings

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
                if self.has_missed_its_turn(turn, request):
                    findings.expire(self.db, finding)

    def has_missed_its_turn(self, turn: Turn, request: Request) -> bool:
        """Whether advice has missed its moment: the reply for a prompt's, and the next prompt for a reply's."""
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
        if not candidates:
            return Reply()
        if self._hook.is_late and self._settings.mode == "advise":  # Nobody would read it, so they stay held.
            return Reply()
        ready: dict[Tool, Finding] = {}
        for finding in candidates:
            tool = self._advisable(finding.label)
            is_fresh = time.time() - finding.created_at < QUEUE_SECONDS
            if tool and is_fresh and not self._is_served(finding.label, turn):
                ready.setdefault(tool, finding)
        how_to_call = self._hook.host.how_to_call
        lines: list[Line] = [(finding.stage, tool) for tool, finding in ready.items()]
        if amending:
            lines = [("amend", tool) for tool in ready]
        lines = lines[: _lines_that_fit(lines, how_to_call)]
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
        for _, tool in lines:
            self._hook.if_unanswered.callback(findings.mark_held, self.db, ready[tool])
        return Reply(hint_text(lines, how_to_call), (_notice(lines, bool(turn.agent)),))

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
        held = [finding for finding in chosen if finding.delivery == "queued"]
        if held:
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


def _lines_that_fit(lines: Sequence[Line], how_to_call: Callable[[Tool], str]) -> int:
    """How many of the lines fit in one hint."""
    count = min(len(lines), MAX_TOOLS)
    while count > 1 and len(hint_text(lines[:count], how_to_call)) > MAX_CHARS:
        count -= 1
    return count


def hint_text(lines: Sequence[Line], how_to_call: Callable[[Tool], str]) -> str:
    text = []
    for occasion, tools in _grouped(lines).items():
        text.append(_FOR_AGENT[occasion])
        text += [f"- {how_to_call(tool)}" for tool in tools]
    return f"{FROM_SPOTTER} " + "\n".join(text)


def _notice(lines: Sequence[Line], to_sub_agent: bool) -> str:
    parts = (
        _FOR_USER[occasion].format(", ".join(map(_plain_name, tools))) for occasion, tools in _grouped(lines).items()
    )
    return "Spotter suggested " + "; ".join(parts) + (" to a sub-agent" if to_sub_agent else "")


def _plain_name(tool: Tool) -> str:
    return tool.id if tool.kind == "mcp" else f"the {tool.id} {tool.kind}"


def _grouped(lines: Sequence[Line]) -> dict[Occasion, list[Tool]]:
    groups: dict[Occasion, list[Tool]] = {}
    for occasion, tool in lines:
        groups.setdefault(occasion, []).append(tool)
    return groups
