"""What each event of a conversation means for the handoff."""

import time

from spotter.events import (
    AgentStarted,
    CommandExpanded,
    ContextReset,
    ConversationLeft,
    PromptSubmitted,
    Reply,
    ToolsCalled,
    TurnEnded,
)
from spotter.handoff import briefing, command, conversations, dialogue, filing
from spotter.handoff.archive import open_archive
from spotter.handoff.conversations import ArchivedConversation
from spotter.handoff.handing_over import Handover
from spotter.handoff.state import HandoffState
from spotter.hook import Hook
from spotter.hosts import prompts
from spotter.project import Project
from spotter.store.database import Database
from spotter.store.standing import Instruction
from spotter.support.budget import Budget
from spotter.support.errors import SpotterError
from spotter.support.tasks import HOST_FIRST_SECONDS

# Claude Code may write a turn's reply down after it has announced the turn's end. The next hook files what is missed.
WRITTEN_SECONDS = 0.3
# How often to ask which window this is. A host may know it late, and forget it soon.
WINDOW_SECONDS = 2
BLOATED_CHARS = 200_000
BLOATED_SHARE = 2 / 3

_MILESTONES = PromptSubmitted | CommandExpanded | TurnEnded | ContextReset | ConversationLeft


class Handoff:
    def __init__(self) -> None:
        self._archive: Database | None = None
        self._expects_successor = False
        """A conversation has announced its `/clear`, and the one that replaces it has not appeared."""

    async def handle(self, hook: Hook, budget: Budget) -> tuple[Reply, list[Instruction]]:
        """With a briefing come the standing instructions of the conversation that it is from."""
        event, state = hook.event, hook.conversation.state(HandoffState)
        await self._notice_clear(hook, state)  # First of all, since anything that touches the disk may fail.
        if isinstance(event, ToolsCalled | TurnEnded):
            state.was_answered = True
        archive = self._open(hook.project)
        handover = Handover(hook, archive, budget)
        reply = await self._follow(hook, archive, handover)
        return reply, handover.inherited

    async def _follow(self, hook: Hook, archive: Database, handover: Handover) -> Reply:
        event, state = hook.event, hook.conversation.state(HandoffState)
        if isinstance(event, AgentStarted):
            return await handover.brief_sub_agent()
        _note_window(hook, archive, state)
        is_owed = state.has_unfiled_clear or state.owed_since is not None
        if event.agent or not (isinstance(event, _MILESTONES) or (isinstance(event, ToolsCalled) and is_owed)):
            return Reply()
        own = await _file_event(hook, archive, state)
        if hook.own_command and hook.own_command.name == "handoff":
            await handover.catch_up(conversations.latest(archive, own.host, own.project))
            result = _run_command(hook, archive, own, hook.own_command.argument)
            state.owed_since = None
            return Reply.for_both(result) if result else await handover.brief(own, was_asked_for=True)
        match event:
            case PromptSubmitted() if hook.project.typed_command(hook.typed.request) == "handoff":
                # It is ours if its expansion follows, and that may say "off". So any briefing waits.
                state.owed_since = state.owed_since or time.monotonic()
            case PromptSubmitted():
                await _note_prompt(hook, archive, own, event.prompt, handover)
                return await handover.brief(own)
            case ToolsCalled():
                return await handover.brief(own)
            case TurnEnded():
                _advise_clearing(hook, own)
            case ContextReset(is_cleared=False):
                return Reply(briefing.after_compaction(hook.host))
        return Reply()

    async def _notice_clear(self, hook: Hook, state: HandoffState) -> None:
        event = hook.event
        is_announced = isinstance(event, ContextReset) and event.is_cleared
        is_implied = self._expects_successor and isinstance(event, PromptSubmitted) and not await hook.exchanges()
        if is_announced or is_implied:
            state.has_unfiled_clear, self._expects_successor = True, False
        elif isinstance(event, ConversationLeft):
            self._expects_successor = True

    def _open(self, project: Project) -> Database:
        if self._archive is None:
            self._archive = open_archive(project.home, project.db.tell)
            # A host that was killed, or closed in the middle of a turn, left its last turn unfiled.
            known = conversations.latest(self._archive, project.host.name)
            project.tasks.start(filing.catch_up, self._archive, project.host, known, after=WRITTEN_SECONDS)
        return self._archive


def _note_window(hook: Hook, archive: Database, state: HandoffState) -> None:
    if time.monotonic() > state.window_due:
        state.window_due = time.monotonic() + WINDOW_SECONDS
        key = hook.event.conversation
        hook.project.tasks.start(conversations.note_window, archive, hook.host, key, after=HOST_FIRST_SECONDS)


async def _file_event(hook: Hook, archive: Database, state: HandoffState) -> ArchivedConversation:
    """Record that the conversation was seen, and what it replaced. Its new turns follow in the background."""
    event, host = hook.event, hook.host
    is_unknown = conversations.find(archive, host.name, event.conversation) is None
    is_opening_prompt = is_unknown and isinstance(event, PromptSubmitted) and not await hook.exchanges()
    own = conversations.touch(archive, host.name, hook.project.root, event)
    if is_opening_prompt and hook.conversation.is_workers_first and conversations.shares_relay(archive, own):
        state.has_unfiled_clear = True  # No worker was there to hear of it.
    if state.has_unfiled_clear:
        archive.update("conversations", own.id, awaits_briefing=True)
        conversations.link_cleared(archive, host, own)
        state.has_unfiled_clear = False
        own = conversations.get(archive, own.id) or own
    pause = WRITTEN_SECONDS if isinstance(event, TurnEnded) else HOST_FIRST_SECONDS
    hook.project.tasks.start(filing.catch_up, archive, host, [own], after=pause)
    return own


def _run_command(hook: Hook, archive: Database, own: ArchivedConversation, argument: str) -> str:
    try:
        return command.run(archive, own, hook.host.spell_own_command("handoff"), argument)
    except SpotterError as error:
        return f"Nothing was changed. {error}"


async def _note_prompt(
    hook: Hook, archive: Database, own: ArchivedConversation, prompt: str, handover: Handover
) -> None:
    """A prompt can make a briefing due: as a new conversation's first, or by replacing the one that was briefed."""
    state = hook.conversation.state(HandoffState)
    if not prompts.is_machine_text(prompt):
        state.latest_prompt = hook.typed.in_full
    if not own.was_prompted and not prompts.own_command(hook.typed.request):
        archive.update("conversations", own.id, was_prompted=True)
        is_new = not (own.awaits_briefing or own.predecessor or await hook.exchanges())
        if is_new and (offered := conversations.take_offer(archive, own)):
            conversations.link(archive, own, offered)
    if own.briefed_after is not None:
        await handover.catch_up([own])
        if dialogue.lost_its_briefing(archive, own, state.was_answered):
            conversations.link(archive, own, own.predecessor)


def _advise_clearing(hook: Hook, own: ArchivedConversation) -> None:
    """The turn that is ending is not filed yet, so all that counts here is old."""
    share = own.traffic_chars / max(own.traffic_chars + own.dialogue_chars, 1)
    if own.traffic_chars < BLOATED_CHARS or share < BLOATED_SHARE or hook.is_paused or own.is_withheld:
        return
    text = (
        f"Spotter: about {min(share, 0.99):.0%} of this conversation is old tool traffic "
        f"({own.traffic_chars // 1000:,} KB). /clear would shed it: the next prompt gets a briefing, "
        "and the rest stays in the archive."
    )
    hook.tell_once("bloated", text)
