"""What each event of a conversation means for the handoff."""

import time
from dataclasses import dataclass

from spotter import prompts, typed_commands
from spotter.audit.scene import Scene
from spotter.background import HOST_FIRST_SECONDS, Background
from spotter.errors import SpotterError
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
from spotter.handoff.conversations import Conversation
from spotter.hosts.base import Host
from spotter.room import Room
from spotter.store import notices
from spotter.store.database import Database
from spotter.text import FROM_SPOTTER, count

WAIT_SECONDS = 2.0
# Claude Code may write a turn's reply down after it has announced the turn's end.
WRITTEN_SECONDS = 0.3
# After this long, a briefing would only disturb the work that has begun without it.
LATE_SECONDS = 300
# How often to ask which window this is. A host may know it late, and forget it soon.
WINDOW_SECONDS = 2
BLOATED_CHARS = 200_000
BLOATED_SHARE = 2 / 3

_MILESTONES = PromptSubmitted | CommandExpanded | TurnEnded | ContextReset | ConversationLeft


@dataclass
class HandoffState:
    latest_prompt: str = ""
    """The transcript may not show it yet."""
    was_answered: bool = False
    """The agent has acted since its briefing. The transcript may not show that yet either."""
    has_unfiled_clear: bool = False
    """It began with a `/clear` that the archive does not know of, so each later event tries again."""
    owed_since: float | None = None
    """Since when a briefing has been due that could not be given."""
    window_due: float = 0


class Keeper:
    def __init__(self, archive: Database, host: Host, background: Background) -> None:
        self.archive, self._host, self._background = archive, host, background
        # A host that was killed, or closed in the middle of a turn, left its last turn unfiled.
        background.start(lambda: filing.catch_up(archive, host, conversations.latest(archive, host.name)), after=0.5)

    def handle(self, scene: Scene, room: Room) -> Reply:
        event, state = scene.event, scene.conversation.state(HandoffState)
        if isinstance(event, ContextReset) and event.is_cleared:
            state.has_unfiled_clear = True
        if isinstance(event, AgentStarted):
            return self._brief_sub_agent(scene, room)
        if isinstance(event, ToolsCalled | TurnEnded):
            state.was_answered = True
        if time.monotonic() > state.window_due:
            state.window_due = time.monotonic() + WINDOW_SECONDS
            self._background.start(
                lambda: conversations.note_window(self.archive, self._host, event.conversation),
                after=HOST_FIRST_SECONDS,
            )
        is_owed = isinstance(event, ToolsCalled) and (state.has_unfiled_clear or state.owed_since is not None)
        if event.agent or not (is_owed or isinstance(event, _MILESTONES)):
            return Reply()
        self.archive.follow_replacement()
        own = self._touch(scene)
        pause = WRITTEN_SECONDS if isinstance(event, TurnEnded) else HOST_FIRST_SECONDS
        self._background.start(lambda: filing.catch_up(self.archive, self._host, [own]), after=pause)
        if typed := typed_commands.handoff(scene.own_command):
            return self._on_command(scene, own, typed, room)
        match event:
            case PromptSubmitted():
                return self._on_prompt(scene, own, event.prompt, room)
            case ToolsCalled():
                return self._brief(scene, own, room)
            case TurnEnded():
                _advise_clearing(scene, own)
            case ContextReset(is_cleared=False):
                return Reply(briefing.after_compaction(self._host))
        return Reply()

    def _touch(self, scene: Scene) -> Conversation:
        archive, event, state = self.archive, scene.event, scene.conversation.state(HandoffState)
        is_unknown = conversations.find(archive, self._host.name, event.conversation) is None
        is_opening_prompt = is_unknown and isinstance(event, PromptSubmitted) and not scene.exchanges
        own = conversations.touch(archive, self._host.name, scene.workspace.project, event)
        if is_opening_prompt and scene.conversation.is_workers_first and conversations.shares_relay(archive, own):
            state.has_unfiled_clear = True  # No worker was there to hear of it.
        if not state.has_unfiled_clear:
            return own
        archive.update("conversations", own.id, awaits_briefing=True)
        conversations.link_cleared(archive, self._host, own)
        state.has_unfiled_clear = False
        return conversations.get(archive, own.id) or own

    def _on_command(self, scene: Scene, own: Conversation, typed: tuple[str, str], room: Room) -> Reply:
        self._catch_up(scene, conversations.latest(self.archive, own.host, own.project))
        try:
            result = command.run(self.archive, own, *typed)
        except SpotterError as error:
            result = f"Nothing was changed. {error}"
        scene.conversation.state(HandoffState).owed_since = None
        return typed_commands.answer(result) if result else self._brief(scene, own, room, was_asked_for=True)

    def _on_prompt(self, scene: Scene, own: Conversation, prompt: str, room: Room) -> Reply:
        state = scene.conversation.state(HandoffState)
        if prompts.typed_command(prompt[:100]) == "handoff":  # Ours if its expansion follows, and it may say "off".
            state.owed_since = state.owed_since or time.monotonic()
            return Reply()
        if not prompts.is_machine_text(prompt):
            state.latest_prompt = prompt
        if not own.was_prompted and not prompts.is_own_command(prompt):
            self.archive.update("conversations", own.id, was_prompted=True)
            is_new = not (own.awaits_briefing or own.predecessor or scene.exchanges)
            if is_new and (offered := conversations.take_offer(self.archive, own)):
                conversations.link(self.archive, own, offered)
        if own.briefed_after is not None:
            self._catch_up(scene, [own])
            if dialogue.lost_its_briefing(self.archive, own, was_answered=state.was_answered):
                conversations.link(self.archive, own, own.predecessor)
        return self._brief(scene, own, room)

    def _lineage(self, own: Conversation) -> list[Conversation]:
        """First makes the links that the host could not tell before."""
        found: list[Conversation] = []
        while len(found) < len(found := conversations.lineage(self.archive, own.id)):
            if found[-1].awaits_briefing and not found[-1].predecessor:
                conversations.link_cleared(self.archive, self._host, found[-1])
        return found

    def _brief(self, scene: Scene, own: Conversation, room: Room, was_asked_for: bool = False) -> Reply:
        own = conversations.get(self.archive, own.id) or own
        if own.awaits_briefing:
            own, *earlier = self._lineage(own)
            if own.awaits_briefing and not (own.predecessor and self._catch_up(scene, earlier)):
                return self._put_off(scene.conversation.state(HandoffState), own, is_known=bool(own.predecessor))
        scene.conversation.state(HandoffState).owed_since = None
        if not own.awaits_briefing or scene.patience.has_run_out:
            return Reply()
        earlier = self._lineage(own)[1:]  # Catching up may have shown that one of them is a fork.
        text, turns = briefing.for_successor(self.archive, self._host, earlier, room)
        is_with_prompt = text and not isinstance(scene.event, ToolsCalled)
        after = dialogue.latest_turn(self.archive, own.id) if is_with_prompt else None
        sql = "UPDATE conversations SET awaits_briefing = 0, briefed_after = ? WHERE id = ? AND awaits_briefing"
        if not self.archive.change(sql, after, own.id):  # A parallel tool call's hook was first.
            return Reply()
        if text:
            scene.conversation.state(HandoffState).was_answered = False
            return Reply(text, (f"Spotter handed over the last {count(turns, 'turn')}. The rest is in its archive.",))
        if was_asked_for or any(conversation.was_prompted for conversation in earlier):
            return typed_commands.answer(
                "There is no briefing, because no turn of that conversation is archived. "
                "The host kept no transcript that Spotter can read, or the turns have expired."
            )
        return Reply()

    def _put_off(self, state: HandoffState, own: Conversation, is_known: bool) -> Reply:
        if state.owed_since is None:
            state.owed_since = time.monotonic()
            cause = "is still being archived" if is_known else "is not known yet"
            text = f"The conversation before this one {cause}. Any briefing comes with a later tool call or prompt."
            return Reply(f"{FROM_SPOTTER} {text}", (f"Spotter: {text}",))
        if is_known or time.monotonic() - state.owed_since < LATE_SECONDS:
            return Reply()
        conversations.link(self.archive, own, None)
        return Reply(
            notices=("Spotter could not tell which conversation was cleared. Name it with its handoff skill.",)
        )

    def _brief_sub_agent(self, scene: Scene, room: Room) -> Reply:
        event = scene.event
        own = conversations.find(self.archive, self._host.name, event.conversation)
        if not own or not notices.claim(scene.db, event.conversation, f"brief {event.agent}"):
            return Reply()
        self._catch_up(scene, [own])
        prompt = scene.conversation.state(HandoffState).latest_prompt
        lineage = conversations.lineage(self.archive, own.id)
        return Reply(briefing.for_sub_agent(self.archive, lineage, prompt, room))

    def _catch_up(self, scene: Scene, behind: list[Conversation]) -> bool:
        if not (is_done := filing.catch_up(self.archive, self._host, behind, scene.patience.allows(WAIT_SECONDS))):
            self._background.start(lambda: filing.catch_up(self.archive, self._host, behind))
        return is_done


def _advise_clearing(scene: Scene, own: Conversation) -> None:
    """The turn that is ending is not filed yet, so all that counts here is old."""
    share = own.traffic_chars / max(own.traffic_chars + own.dialogue_chars, 1)
    if own.traffic_chars < BLOATED_CHARS or share < BLOATED_SHARE or scene.is_paused or own.is_withheld:
        return
    text = (
        f"Spotter: about {min(share, 0.99):.0%} of this conversation is old tool traffic "
        f"({own.traffic_chars // 1000:,} KB). /clear would shed it: the next prompt gets a briefing, "
        "and the rest stays in the archive."
    )
    scene.tell_once("bloated", text)
