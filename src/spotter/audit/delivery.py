"""The way of a finding: queued, then shown at an opening, then settled. Call these inside a transaction."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from spotter.audit import noise, wording
from spotter.audit.pacing import Patience
from spotter.events import Reply
from spotter.masking import mask_secrets
from spotter.model import Advice, Request, Stage, Tool
from spotter.settings import Settings
from spotter.store import audits, findings, turns
from spotter.store.database import Database
from spotter.store.findings import Finding
from spotter.store.retention import QUEUE_SECONDS
from spotter.store.turns import Turn
from spotter.text import head_and_tail, one_line

EXCERPT_CHARS = 300


@dataclass(frozen=True)
class Delivery:
    db: Database
    settings: Settings
    advisable: Callable[[str], Tool | None]
    """The tool with this label, if it is still in the catalog and may be advised."""
    how_to_call: Callable[[Tool], str]
    patience: Patience

    def queue(self, turn: Turn, audit: int, request: Request, advice: Sequence[Advice]) -> None:
        if not advice:
            return
        turn = turns.get(self.db, turn.id)  # A verdict is older than the calls made while the judge thought.
        is_superseded = turn != turns.latest(self.db, turn.conversation, turn.agent)
        stage: Stage = "turn_end" if turn.ended_at or is_superseded else request.stage
        # Whoever opts into amending wants it most when this turn's hint was ignored.
        amending = request.reply is not None and self.settings.on_stop == "amend"
        taken = turn.used | noise.recent_labels(self.db, turn, this_turn_too=not amending)
        taken |= {finding.label for finding in self._queued(turn) if finding.turn == turn.id}
        fresh = [a for a in advice if a.tool.label not in taken and not noise.is_damped(self.db, turn, a)]
        keeps_text = self.settings.store_excerpts
        for item in fresh:
            findings.add(self.db, turn, audit, stage, item, mask_secrets(item.reason) if keeps_text else None)
        if fresh and keeps_text:
            audits.set_excerpt(self.db, audit, _excerpt(request.reply or request.prompt))
        if is_superseded:
            self.expire_queued(turn, lambda finding: finding.audit == audit)

    def deliver(self, turn: Turn, *stages: Stage, amending: bool = False) -> Reply:
        """Show what is queued for these stages, in that order. What does not fit is never shown."""
        if self.patience.has_run_out:  # Nobody would read it.
            return Reply()
        queued = sorted((f for f in self._queued(turn) if f.stage in stages), key=lambda f: stages.index(f.stage))
        ready: dict[Tool, Finding] = {}
        for finding in queued:
            tool = self.advisable(finding.label)
            if tool and finding.label not in turn.used and time.time() - finding.created_at < QUEUE_SECONDS:
                ready.setdefault(tool, finding)
        lines: list[wording.Line] = [("amend" if amending else f.stage, tool) for tool, f in ready.items()]
        lines = lines[: wording.fitting(lines, self.how_to_call)]
        chosen = [ready[tool] for _, tool in lines]
        delivery = self._kind_of_delivery(turn)
        for finding in queued:
            if finding in chosen:
                findings.mark_delivered(self.db, finding, turn, delivery, self.settings.holdout)
            else:
                findings.expire(self.db, finding)
        if not lines or delivery != "shown":
            return Reply()
        return Reply(wording.hint(lines, self.how_to_call), (wording.notice(lines, bool(turn.agent)),))

    def note_use(self, turn: Turn, labels: set[str]) -> Turn:
        for finding in findings.pending(self.db, turn) if labels else ():
            if finding.label in labels and finding.delivery == "queued":
                findings.expire(self.db, finding)
            elif finding.label in labels:
                findings.settle(self.db, finding, "adopted")
        findings.adopt_after_all(self.db, turn, labels)
        return turns.add_used(self.db, turn, labels)

    def note_other_choice(self, turn: Turn, just_used_a_tool: bool) -> None:
        """Queue the one note for a turn that used catalog tools, but none that the judge chose."""
        if not turn.chosen or turn.used.intersection(turn.chosen) or not any(map(self.advisable, turn.used)):
            return
        pending = findings.pending(self.db, turn)
        if any(finding.stage == "tool_choice" for finding in pending):
            return
        chosen = [finding for finding in pending if finding.label in turn.chosen]
        if unsaid := [finding for finding in chosen if finding.delivery == "queued"]:
            for finding in unsaid:
                findings.restage(self.db, finding, "tool_choice")
        elif chosen and just_used_a_tool:
            findings.queue_again(self.db, chosen[0], "tool_choice")

    def close(self, turn: Turn, unused_means: findings.Outcome) -> None:
        for finding in findings.pending(self.db, turn):
            if finding.delivery == "queued":
                findings.restage(self.db, finding, "turn_end")
            else:
                findings.settle(self.db, finding, unused_means)

    def expire_queued(self, turn: Turn, which: Callable[[Finding], bool] = lambda finding: True) -> None:
        for finding in filter(which, self._queued(turn)):
            findings.expire(self.db, finding)

    def _queued(self, turn: Turn) -> list[Finding]:
        return [finding for finding in findings.pending(self.db, turn) if finding.delivery == "queued"]

    def _kind_of_delivery(self, turn: Turn) -> findings.Delivery:
        if self.settings.mode == "observe":
            return "observed"
        # One draw per turn, or a later hint would give away the one withheld.
        is_held_out = random.Random(f"{turn.conversation} {turn.id}").random() < self.settings.holdout
        return "withheld" if is_held_out else "shown"


def _excerpt(text: str) -> str:
    return one_line(head_and_tail(mask_secrets(head_and_tail(text, 8000)), EXCERPT_CHARS))
