"""Archives a conversation as its events arrive, gives briefings, and carries out `/spotter:handoff`."""

import time
from itertools import islice

from spotter import prompts
from spotter.events import (
    AgentStarted,
    CommandEvent,
    CommandRun,
    ContextReset,
    ConversationLeft,
    PromptEntered,
    PromptSubmitted,
    Reply,
    Rewound,
    ToolsCalled,
    TurnEnded,
)
from spotter.handoff import briefing, conversations, dialogue, ingest
from spotter.handoff.archive import open_archive
from spotter.handoff.conversations import ArchivedConversation
from spotter.handoff.handover import HandoffState, Handover
from spotter.hook import Hook
from spotter.hosts.base import Host
from spotter.project import Project
from spotter.store.database import Database
from spotter.store.standing import Instruction
from spotter.support.budget import Budget
from spotter.support.errors import SpotterError
from spotter.support.tasks import HOST_FIRST_SECONDS
from spotter.support.text import FROM_SPOTTER, clip, local_time, one_line, quoted
from spotter.transcripts.turns import EXCHANGES

# Claude Code may write a turn's reply down after it has announced the turn's end. The next hook archives it then.
WRITTEN_SECONDS = 0.3
# How often to look up the conversation's window. A host may learn the window late, and forget it soon.
WINDOW_SECONDS = 2

_MILESTONES = CommandEvent | TurnEnded | Rewound | ContextReset | ConversationLeft

MAX_LISTED = 5


class HandoffHooks:
    def __init__(self) -> None:
        self._archive: Database | None = None
        self._expects_successor = False
        """A conversation has announced its `/clear`, and the one that replaces it has not appeared."""

    async def handle(self, hook: Hook, budget: Budget) -> tuple[Reply, list[Instruction]]:
        """Answer one event. With a briefing, also return the standing instructions of the conversation it is from."""
        event = hook.event
        state = hook.conversation.state(HandoffState)
        if hook.settings.handoff:
            await self._notice_clear(hook, state)  # This comes first, since any step that touches the disk may fail.
        if isinstance(event, ToolsCalled | TurnEnded):
            state.was_answered = True
        if isinstance(event, PromptEntered) and not prompts.is_machine_text(event.prompt):
            state.latest_prompt = "" if hook.is_private else hook.typed.in_full
        archive = self._open(hook.project)
        if not hook.settings.handoff and not _takes_part(hook, archive):
            return Reply(), []
        handover = Handover(hook, archive, budget)
        reply = await self._follow(hook, archive, handover)
        return reply, handover.inherited

    async def _follow(self, hook: Hook, archive: Database, handover: Handover) -> Reply:
        event = hook.event
        state = handover.state
        if isinstance(event, AgentStarted):
            return await handover.brief_sub_agent()
        _note_window(hook, archive, state)
        is_owed = state.has_unarchived_clear or state.owed_since is not None
        if event.agent or not (isinstance(event, _MILESTONES) or (isinstance(event, ToolsCalled) and is_owed)):
            return Reply()
        own = await _record_event(hook, archive, state)
        if hook.own_command and hook.own_command.name == "handoff":
            return await _on_command(hook, archive, own, handover, hook.own_command.argument)
        match event:
            case PromptSubmitted() if hook.project.typed_command(hook.typed.request) == "handoff":
                # This may turn out to be Spotter's command with the argument "off", so any briefing waits.
                state.owed_since = state.owed_since or time.monotonic()
            case PromptSubmitted():
                await _note_prompt(hook, archive, own, handover)
                return await handover.brief(own)
            case ToolsCalled():
                return await handover.brief(own)
            case ContextReset(is_cleared=False) if own.transcript or own.predecessor:
                return Reply(f"{FROM_SPOTTER} {briefing.how_to_fetch(hook.host)}")
        return Reply()

    async def _notice_clear(self, hook: Hook, state: HandoffState) -> None:
        event = hook.event
        is_announced = isinstance(event, ContextReset) and event.is_cleared
        is_implied = self._expects_successor and isinstance(event, PromptSubmitted) and not await hook.exchanges()
        if is_announced or is_implied:
            state.has_unarchived_clear = True
            self._expects_successor = False
        elif isinstance(event, ConversationLeft):
            self._expects_successor = True

    def _open(self, project: Project) -> Database:
        if self._archive is None:
            self._archive = project.resources.database(open_archive)
            # A host that was killed, or closed in the middle of a turn, left its last turn unarchived.
            known = conversations.latest(self._archive, project.host.name) if project.settings.handoff else []
            project.tasks.start(ingest.catch_up, self._archive, project, known, after=WRITTEN_SECONDS)
        return self._archive


def _takes_part(hook: Hook, archive: Database) -> bool:
    """By default, the handoff concerns only a conversation that the user handed over, and the one that takes it."""
    event = hook.event
    if event.agent or hook.own_command:
        return bool(hook.own_command and hook.own_command.name == "handoff")
    if own := conversations.find(archive, hook.host.name, event.conversation):
        return bool(own.offered_at or own.predecessor or not own.was_prompted)
    return isinstance(event, PromptSubmitted) and conversations.has_offer(archive, hook.host.name, hook.project.root)


def _note_window(hook: Hook, archive: Database, state: HandoffState) -> None:
    if time.monotonic() > state.next_window_lookup:
        state.next_window_lookup = time.monotonic() + WINDOW_SECONDS
        key = hook.event.conversation
        hook.project.tasks.start(conversations.note_window, archive, hook.host, key, after=HOST_FIRST_SECONDS)


async def _record_event(hook: Hook, archive: Database, state: HandoffState) -> ArchivedConversation:
    """Record that the conversation was seen, and which one it replaced. A task then archives its new turns."""
    event = hook.event
    host = hook.host
    is_automatic = bool(hook.settings.handoff)
    is_unknown = conversations.find(archive, host.name, event.conversation) is None
    is_opening_prompt = is_unknown and isinstance(event, PromptSubmitted) and not await hook.exchanges()
    own = conversations.touch(archive, host.name, hook.project.root, event, is_automatic or await _is_handed_over(hook))
    if (
        is_automatic
        and is_opening_prompt
        and hook.conversation.is_workers_first
        and conversations.shares_relay(archive, own)
    ):
        state.has_unarchived_clear = True  # The `/clear` happened while no worker was running.
    if state.has_unarchived_clear:
        archive.update("conversations", own.id, awaits_briefing=True)
        conversations.link_cleared(archive, host, own)
        state.has_unarchived_clear = False
        own = conversations.get(archive, own.id) or own
    pause = WRITTEN_SECONDS if isinstance(event, TurnEnded) else HOST_FIRST_SECONDS
    hook.project.tasks.start(ingest.catch_up, archive, hook.project, [own], after=pause)
    return own


async def _is_handed_over(hook: Hook) -> bool:
    """Whether the user hands this conversation over. In a new one, the bare command asks for a briefing instead."""
    if hook.own_command != ("handoff", ""):
        return False
    exchanges = await hook.exchanges()
    return len(exchanges) == EXCHANGES or any(not prompts.own_command(exchange.prompt) for exchange in exchanges)


async def _on_command(
    hook: Hook, archive: Database, own: ArchivedConversation, handover: Handover, argument: str
) -> Reply:
    await handover.catch_up(conversations.latest(archive, own.host, own.project))
    try:
        result = _carry_out(archive, own, hook.host, argument)
    except SpotterError as error:
        result = f"Nothing was changed. {error}"
    handover.state.owed_since = None
    if result:
        return hook.command_result(result)
    if isinstance(hook.event, CommandRun):
        return hook.command_result("Your next prompt here takes the briefing to the agent.")
    return await handover.brief(own, was_asked_for=True)


async def _note_prompt(hook: Hook, archive: Database, own: ArchivedConversation, handover: Handover) -> None:
    """Note whether a briefing is due: with a new conversation's first prompt, or if the briefed one was replaced."""
    if not own.was_prompted and not prompts.own_command(hook.typed.request):
        archive.update("conversations", own.id, was_prompted=True)
        is_new = not (own.awaits_briefing or own.predecessor or await hook.exchanges())
        if is_new:
            conversations.take_offer(archive, hook.host, own, hook.host.hooks.is_one_shot())
    if own.briefed_after is None:
        return
    if own.transcript:
        await handover.catch_up([own])
        is_lost = dialogue.lost_its_briefing(archive, own, handover.state.was_answered)
    else:
        is_lost = not handover.state.was_answered and not any(exchange.reply for exchange in await hook.exchanges())
    if is_lost:
        conversations.link(archive, own, own.predecessor)


def _carry_out(archive: Database, own: ArchivedConversation, host: Host, argument: str) -> str:
    """Carry out `/spotter:handoff`. Return the result in words, or nothing if a briefing is due instead."""
    command = host.hooks.spell_own_command("handoff")
    if argument.lower() == "off":
        if own.awaits_briefing:
            conversations.link(archive, own, None)
            return "This conversation starts afresh, with no briefing."
        archive.update("conversations", own.id, is_withheld=True, offered_at=None)
        return "After the next /clear, the new conversation starts afresh, with no briefing."
    if argument.lower() == "list":
        return _listing(archive, own, command)
    if argument:
        conversations.link(archive, own, _find_by_name(archive, own, command, argument).id)
        return ""
    if own.was_prompted or _has_turns(archive, own):
        archive.update(
            "conversations",
            own.id,
            is_withheld=False,
            offered_at=time.time(),
            is_offered_to_scripts=host.hooks.is_one_shot(),
        )
        return (
            "The next new conversation in this project, such as after /clear, gets a briefing from this one if it "
            "starts within an hour. "
            f"At any time, {command} {own.id} in another conversation does the same."
        )
    if not own.predecessor and conversations.take_offer(archive, host, own):
        return ""
    return "" if own.predecessor and own.awaits_briefing else _listing(archive, own, command)


def _find_by_name(archive: Database, own: ArchivedConversation, command: str, name: str) -> ArchivedConversation:
    known = (c for c in conversations.latest(archive, own.host) if name.removeprefix("#") in (str(c.id), c.key))
    found = next(known, None)
    if not found:
        raise SpotterError(f"The archive has no conversation {name!r}. {command} list shows the latest.")
    if own.id in [conversation.id for conversation in conversations.lineage(archive, found.id)]:
        raise SpotterError(f"That is this conversation, or one that continues it. {command} list shows others.")
    return found


def _has_turns(archive: Database, conversation: ArchivedConversation) -> bool:
    return any(dialogue.kept_turns(archive, [conversation]))


def _listing(archive: Database, own: ArchivedConversation, command: str) -> str:
    latest = conversations.latest(archive, own.host, own.project)
    others = (other for other in latest if other.id != own.id and _has_turns(archive, other))
    lines = [f"{command} {_summary(archive, other)}" for other in islice(others, MAX_LISTED)]
    if not lines:
        return "The archive has no other conversation from this project yet."
    return "\n".join(["To continue an earlier conversation here, type its command:", *lines])


def _summary(archive: Database, conversation: ArchivedConversation) -> str:
    when = f"{local_time(conversation.seen_at):%b %d %H:%M}"
    if conversation.predecessor:
        when += f", continues {conversation.predecessor}"
    opening = clip(one_line(dialogue.opening(archive, [conversation])), 70)
    return f"{conversation.id}  {when}  {quoted(opening)}"
