"""A turn, from the prompt that sets an agent working until the agent stops.

Further prompts may *join* it. Spotter may *extend* it past a reply, once. It *resumes* if the agent goes on after it
has stopped, as after a background task's report or another plugin's `Stop` hook.
"""

from collections.abc import Iterable
from dataclasses import replace

from spotter import prompts
from spotter.audit.audit import Audit
from spotter.audit.delivery import Delivery
from spotter.audit.pipeline import PROMPT_CHARS
from spotter.audit.wording import Occasion
from spotter.events import Action, Call, Receipt, Reply
from spotter.hook import Hook
from spotter.model import ExtraQuestion, Request, ids_of
from spotter.store import findings, turns
from spotter.store.database import Database
from spotter.store.findings import Finding
from spotter.store.turns import TurnRow
from spotter.support.text import head_and_tail

CALL_CHARS = 500


class Turn:
    """One agent's latest turn, as this worker has seen it. A new worker carries on from the turn's row in the store."""

    def __init__(self, db: Database, row: TurnRow) -> None:
        self.id = row.id
        self.key = row.key
        self.is_stopped = row.ended_at is not None
        self.audits: list[Audit] = []
        """One audit for each prompt that has entered the turn, in order."""
        self.left_picks_unshown = False
        """True if the turn ended with a question for the user, so that a pick of the judge's could not be shown."""
        self.awaits_sub_agents = False
        self.is_withdrawn = False
        self.requested: set[str] = set()
        """The labels of the tools that the agent has asked for. The host reports their calls only after the batch."""
        self._db = db
        self._typed: list[str] = []
        self._calls: dict[str, None] = {}
        """Outlines of the agent's calls, as an ordered set with the latest last."""
        self.reply_audit: Audit | None = None
        self._was_cancelled = False
        self._extended_for: Occasion | None = None

    @property
    def row(self) -> TurnRow:
        """The turn's row, read afresh because on Codex a sub-agent's own worker adds the tools that it used."""
        return turns.get(self._db, self.id)

    def add_prompt(self, hook: Hook, audit: Audit) -> None:
        """Add a prompt to the turn. One such as "never mind" cancels the advice for the prompts before it."""
        if prompts.is_withdrawal(hook.typed.request):
            self._cancel_advice()
            Delivery(hook).drop_held(self.row)
        else:
            self._was_cancelled = False
        self.audits.append(audit)
        self._typed.append(head_and_tail(hook.typed.in_full, PROMPT_CHARS))

    def note_calls(self, hook: Hook, calls: Iterable[Call], actions: Iterable[Action] = ()) -> set[str]:
        """Record the calls of this turn's own agent, and return the labels of the installed tools among them."""
        for action in actions:
            call = action.outline()[:CALL_CHARS]
            self._calls.pop(call, None)
            self._calls[call] = None
        used = labels_of(hook, tuple(calls))
        for audit in self.audits:
            audit.used_since |= used
        if used:
            loaded = {
                tool.label for tool in hook.tools if tool.label in used and hook.host.catalog.stays_in_context(tool)
            }
            turns.add_loaded(self._db, self.row, loaded)
        Delivery(hook).note_use(self.row, used)
        return used

    def note_attached_skills(self, hook: Hook) -> None:
        """Record the skills that came with the prompt, and that only the transcript shows."""
        if attached := hook.host.transcripts.skills_attached(hook.event):
            self.note_calls(hook, attached)

    async def wait_for_verdicts(self, hook: Hook) -> None:
        for audit in self.audits:
            await audit.wait_for_verdict(hook)

    def may_extend(self, hook: Hook) -> bool:
        return hook.may_extend_turn and not self._extended_for and not self._was_cancelled

    def unshown_picks(self, hook: Hook) -> list[Finding]:
        return Delivery(hook).unshown_picks(self.row) if self.audits else []

    def extend(self, hook: Hook, picks: list[Finding], occasion: Occasion) -> Reply:
        """Return the hint that makes the agent go on. It is empty if none of these findings applies any more."""
        hint = Delivery(hook).show(self.row, picks, occasion)
        if not hint.context:
            return hint
        if not hook.host.hooks.is_headless():  # A terminal prints the hint itself, which says all that a notice would.
            hint = replace(hint, notices=())

        def note_extension() -> None:
            self._extended_for = occasion

        return hint + Reply(receipts=(Receipt("extension", note_extension),))

    def stop(self, hook: Hook, reply: str) -> None:
        """Record the agent's reply. A verdict that comes after it is only stored."""
        self.left_picks_unshown = prompts.asks_the_user(reply) and bool(self.unshown_picks(hook))
        self.is_stopped = True
        for audit in self.audits:
            audit.is_too_late = True
        row = self.row
        turns.end(self._db, row, _leaves_something_open(row, self._typed[-1] if self._typed else "", reply))
        Delivery(hook).drop_held(row, "user_input", "tool_choice")

    def audit_reply(self, hook: Hook, reply: str, extra: ExtraQuestion | None, is_awaited: bool) -> Audit | None:
        """Audit the reply, replacing any earlier reply's audit. An amendment that Spotter asked for is not audited."""
        if self._extended_for == "amend" or not hook.host.has("replies"):
            return None
        if self.reply_audit:
            self.reply_audit.is_too_late = True
        row = self.row
        was_only_commands = bool(self._typed) and all(map(prompts.own_command, self._typed))
        if not was_only_commands:  # After a command, the earlier reply's findings still wait for a request.
            Delivery(hook).drop_held(row, "turn_end")
        request = Request("\n".join(self._typed), reply, ids_of(row.used), ignored=Delivery(hook).unused_hints(row))
        if self.audits:  # Otherwise this worker has not seen the whole turn.
            request = replace(request, calls=tuple(self._calls))
        self.reply_audit = Audit(hook, row, request, extra, must_wait=is_awaited)
        return self.reply_audit

    def settle(self, hook: Hook) -> None:
        """Record that the hints which went unused were ignored."""
        Delivery(hook).close(self.row, "ignored")
        findings.settle_sub_agents(self._db, hook.event.conversation)

    def resume(self, key: str) -> None:
        if self.key != key and not self.is_stopped and not self.awaits_sub_agents:
            self._cancel_advice()  # It never stopped, so the user pressed Esc.
        if self.is_stopped or self.key != key:
            turns.resume(self._db, self.row, key)
        self.key = key
        self.is_stopped = self.awaits_sub_agents = False

    def abandon(self, hook: Hook) -> None:
        """End a turn that was interrupted, or that a new turn replaces."""
        self._cancel_advice()
        if self.reply_audit:
            self.reply_audit.is_too_late = True
        Delivery(hook).close(self.row, "unknown")

    def _cancel_advice(self) -> None:
        self._was_cancelled = True
        for audit in self.audits:
            audit.is_too_late = True


class Turns:
    """The latest turn of each agent in one conversation."""

    def __init__(self) -> None:
        self._by_agent: dict[str, Turn] = {}

    def latest(self, hook: Hook, agent: str = "") -> Turn | None:
        """An agent's latest turn. The main agent's id is empty."""
        row = turns.latest(hook.db, hook.event.conversation, agent)
        if row is None:
            return None
        known = self._by_agent.get(agent)
        if known is None or known.id != row.id:
            self._by_agent[agent] = Turn(hook.db, row)
        return self._by_agent[agent]

    def current(self, hook: Hook) -> Turn:
        """Return the main agent's latest turn if it has this event's key, and otherwise start a new one."""
        turn = self.latest(hook)
        if turn is None or turn.key != hook.event.turn_key:
            return self.start(hook)
        turn.resume(turn.key)
        return turn

    def start(self, hook: Hook) -> Turn:
        event = hook.event
        if not event.agent:
            hook.conversation.turns_begun += 1
            if previous := self.latest(hook):
                previous.abandon(hook)
        row = turns.start(hook.db, hook.host.name, hook.project.root, event.conversation, event.agent, event.turn_key)
        self._by_agent[event.agent] = Turn(hook.db, row)
        return self._by_agent[event.agent]


def labels_of(hook: Hook, calls: tuple[Call, ...]) -> set[str]:
    labels = {tool.label for tool in hook.host.catalog.tools_called(calls, hook.tools)}
    # The catalog may be about to gain these, if their server is still being probed.
    return labels | {f"mcp:{call.name}" for call in calls if call.kind == "mcp"}


def _leaves_something_open(turn: TurnRow, prompt: str, reply: str) -> bool:
    """Whether a bare "go on" could now set work in motion."""
    if prompts.asks_the_user(reply):
        return True
    if prompts.is_withdrawal(prompt):
        return False
    if prompt and prompts.is_bare_follow_up(prompt) and not turn.chosen:
        return False
    return not turn.acted or not turn.used.issuperset(turn.chosen)
