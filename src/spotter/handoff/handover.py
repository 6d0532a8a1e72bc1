"""Decides whether a briefing is due and can be given yet. `briefing` writes it."""

import time
from dataclasses import dataclass

from spotter.events import Receipt, Reply, ToolsCalled
from spotter.handoff import briefing, conversations, dialogue, ingest
from spotter.handoff.conversations import ArchivedConversation
from spotter.hook import Hook
from spotter.store import standing
from spotter.store.database import Database
from spotter.store.standing import Instruction
from spotter.support.budget import Budget
from spotter.support.text import count, quoted

WAIT_SECONDS = 2.0
# After this long, a briefing would only disturb the work that has begun without it.
LATE_SECONDS = 300
STANDING_OPENING_CHARS = 100
NOTHING_ARCHIVED = (
    "There is no briefing, because no turn of that conversation is archived. "
    "The host kept no transcript that Spotter can read, or the turns have expired."
)


@dataclass
class HandoffState:
    latest_prompt: str = ""
    """The user's latest prompt, which the transcript may not show yet."""
    was_answered: bool = False
    """The agent has acted since its briefing, which the transcript may not show yet."""
    has_unarchived_clear: bool = False
    """The conversation began with a `/clear` that is not archived yet, so each later event tries to record it."""
    owed_since: float | None = None
    """When a briefing first was due but could not be given, on the monotonic clock."""
    next_window_lookup: float = 0


class Handover:
    def __init__(self, hook: Hook, archive: Database, budget: Budget) -> None:
        self._hook = hook
        self._archive = archive
        self._budget = budget
        self.state = hook.conversation.state(HandoffState)
        self.inherited: list[Instruction] = []
        """The standing instructions of the conversation that a briefing was given from."""

    async def brief(self, own: ArchivedConversation, was_asked_for: bool = False) -> Reply:
        own = conversations.get(self._archive, own.id) or own
        earlier: list[ArchivedConversation] = []
        if own.awaits_briefing:
            own, *earlier = self._lineage(own)  # The host may reveal only now that there is no predecessor.
        if own.awaits_briefing and not own.predecessor:
            return self._postpone_or_give_up(own)
        if own.awaits_briefing and not await self.catch_up(earlier):
            return self._postpone("is still being archived")
        self.state.owed_since = None
        if not own.awaits_briefing or self._hook.is_late or self._hook.conversation.is_pending("briefing"):
            return Reply()
        return self._give(own, was_asked_for)

    async def brief_sub_agent(self) -> Reply:
        event = self._hook.event
        own = conversations.find(self._archive, self._hook.host.name, event.conversation)
        if not own:
            return Reply()
        await self.catch_up([own])
        receipt = self._hook.first_time(f"brief {event.agent}")  # A host may announce one agent twice.
        if not receipt:
            return Reply()
        lineage = conversations.lineage(self._archive, own.id)
        text = briefing.for_sub_agent(self._archive, lineage, self.state.latest_prompt, self._budget)
        return Reply(text, receipts=(receipt,))

    async def catch_up(self, behind: list[ArchivedConversation]) -> bool:
        """Archive the conversations' new turns, and return whether that ended in time. If not, a task finishes it."""
        with self._hook.wait_at_most(WAIT_SECONDS):
            await ingest.catch_up(self._archive, self._hook.project, behind)
            return True
        self._hook.project.tasks.start(ingest.catch_up, self._archive, self._hook.project, behind)
        return False

    def _give(self, own: ArchivedConversation, was_asked_for: bool) -> Reply:
        earlier = self._lineage(own)[1:]  # Catching up may have shown that one of them is a fork.
        # A conversation that was cleared before its own briefing never inherited the standing instructions.
        holder = next((conversation.key for conversation in earlier if not conversation.awaits_briefing), "")
        inherited = standing.of_conversation(self._hook.db, holder)
        budget = self._budget
        for instruction in inherited:
            budget = budget.after(quoted(instruction.text))
        if inherited:
            budget = budget.at_most(budget.size - STANDING_OPENING_CHARS)
        text, turns = briefing.for_successor(self._archive, self._hook.host, earlier, budget)
        briefed_after = None
        if text and not isinstance(self._hook.event, ToolsCalled):  # The user may yet replace this prompt.
            briefed_after = dialogue.latest_turn(self._archive, own.id)

        def mark_said() -> None:
            self._archive.update("conversations", own.id, awaits_briefing=False, briefed_after=briefed_after)
            self.state.was_answered = False

        self.inherited = inherited
        reply = Reply(receipts=(Receipt("briefing", mark_said),))
        if text:
            notice = f"Spotter handed over the last {count(turns, 'turn')}. The rest is in its archive."
            return reply + Reply(text, (notice,))
        if was_asked_for or any(conversation.was_prompted for conversation in earlier):
            return reply + Reply.for_both(NOTHING_ARCHIVED)
        return reply

    def _lineage(self, own: ArchivedConversation) -> list[ArchivedConversation]:
        """Return a conversation and its predecessors, after adding any links that the host could not tell earlier."""
        known = 0
        found = conversations.lineage(self._archive, own.id)
        while len(found) > known:
            known = len(found)
            oldest = found[-1]
            if oldest.awaits_briefing and not oldest.predecessor:
                conversations.link_cleared(self._archive, self._hook.host, oldest)
                found = conversations.lineage(self._archive, own.id)
        return found

    def _postpone_or_give_up(self, own: ArchivedConversation) -> Reply:
        since = self.state.owed_since
        if since is None or time.monotonic() - since < LATE_SECONDS:
            return self._postpone("is not known yet")
        conversations.link(self._archive, own, None)
        text = "Spotter could not tell which conversation was cleared. Name it with its handoff skill."
        return Reply(notices=(text,))

    def _postpone(self, cause: str) -> Reply:
        if self.state.owed_since is not None:
            return Reply()
        self.state.owed_since = time.monotonic()
        text = f"The conversation before this one {cause}. Any briefing comes with a later tool call or prompt."
        return Reply.for_both(text)
