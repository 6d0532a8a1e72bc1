"""One call from the host, with all that a feature needs to answer it."""

import math
import time
from collections.abc import Callable
from functools import cached_property, partial

import anyio
from anyio import to_thread

from spotter import prompts
from spotter.conversation import Conversation
from spotter.events import (
    CommandEvent,
    CommandRun,
    Event,
    PromptEntered,
    PromptEvent,
    PromptSubmitted,
    Receipt,
    Reply,
    TurnEnded,
)
from spotter.model import Exchange, Guidance, Tool
from spotter.project import Project
from spotter.prompts import OwnCommand, Typed, separate
from spotter.store import notices, turns
from spotter.store.mutes import Control, Pauses, pauses_of
from spotter.support.budget import Budget
from spotter.support.files import size_of
from spotter.transcripts.turns import last_exchanges

MARGIN_SECONDS = 0.5
"""Between the end of a wait and the moment when the host stops listening."""
TRAVEL_SECONDS = 0.1
"""An answer with less time left than this may not reach the host."""
LOCAL_WAIT_SECONDS = 3.0
"""How long a prompt may wait for the index, notes and a briefing, even if `wait_seconds` is less."""
LEAST_LOCAL_SECONDS = 0.3
"""Local work gets this long even after a slow start has used up the prompt's time."""


class TimeLimit:
    """How long the host listens for the answer to one call. The relay answers in the worker's place after that."""

    def __init__(self, seconds: float, ask_for_time: Callable[[float], None] = lambda seconds: None) -> None:
        self.ends_at = anyio.current_time() + seconds
        self._ask_for_time = ask_for_time

    @property
    def is_over(self) -> bool:
        return anyio.current_time() >= self.ends_at - TRAVEL_SECONDS

    def make_time_for(self, seconds: float) -> None:
        """Extend the limit for a wait that the user has chosen. It starts short, so a stuck worker costs little."""
        missing = anyio.current_time() + seconds + MARGIN_SECONDS - self.ends_at
        if missing > 0 and not self.is_over:
            self.ends_at += missing
            self._ask_for_time(missing)


class Hook:
    """One call from the host. What it reads on demand is kept, so every feature sees the same."""

    def __init__(self, event: Event, project: Project, conversation: Conversation, limit: TimeLimit) -> None:
        self.event = event
        self.project = project
        self.conversation = conversation
        self.limit = limit
        self.host = project.host
        self.db = project.db
        loaded = project.load_settings()
        self.settings = loaded.settings
        self.settings_problems = loaded.problems
        self.budget = Budget(self.host.hooks.context_size)
        """How much all features together may add to the agent's context."""
        self.is_paused = True
        """Assumed until `look_up_pause`, so that a failure there sends nothing to a judge."""
        self.may_be_blocked = False
        """Whether this hook's prompt may yet be blocked by another hook."""
        waited = max(time.time() - event.received_at, 0)
        self._exchanges: list[Exchange] | None = None
        self._transcript_end = size_of(event.transcript) if event.transcript else 0
        """A background task must not see what is written later."""
        if isinstance(event, PromptEntered):
            waited += event.waited
            if event.transcript_end is not None:
                self._transcript_end = event.transcript_end
        self.started_at = anyio.current_time() - waited
        """When the user began to wait for Spotter, on the event loop's clock."""
        self._deadline = self._shared_deadline()

    @property
    def is_late(self) -> bool:
        """Whether the host will not read this hook's answer."""
        return not self.event.expects_reply or self.limit.is_over

    @property
    def is_private(self) -> bool:
        """Whether nothing that is said now may be sent to a judge or kept."""
        return self.is_paused or self.conversation.overtaken_at is not None

    @property
    def is_one_shot(self) -> bool:
        """Whether a script may take this turn's last message for its result. Nothing tells if it will send more."""
        return self.host.hooks.is_one_shot() or (
            self.host.hooks.is_run_by_script() and self.conversation.turns_begun <= 1
        )

    @property
    def may_extend_turn(self) -> bool:
        """Whether the agent may be made to go on. After a question it would go ahead without the user's answer."""
        if not isinstance(self.event, TurnEnded) or self.is_one_shot or self.is_late:
            return False
        return not prompts.asks_the_user(self.event.reply)

    def wait_at_most(self, seconds: float) -> anyio.CancelScope:
        """A scope for a wait. It ends sooner if the prompt's time is up, or the host would not listen that long."""
        end = min(anyio.current_time() + seconds, self._deadline, self.limit.ends_at - MARGIN_SECONDS)
        return anyio.move_on_at(end)

    @property
    def tools(self) -> tuple[Tool, ...]:
        return self.project.catalog.snapshot.tools

    @cached_property
    def guidance(self) -> Guidance:
        return self.project.guidance.load(self.tools).guidance

    async def exchanges(self) -> tuple[Exchange, ...]:
        """The last few turns before this hook, oldest first."""
        transcript = self.event.transcript
        if not transcript or not self._transcript_end:
            return ()
        if self._exchanges is None:
            self._exchanges = await to_thread.run_sync(
                last_exchanges, self.host.transcripts, transcript, self._transcript_end
            )
        return tuple(self._exchanges)

    async def unpaused_exchanges(self) -> tuple[Exchange, ...]:
        """The last few turns that a judge may see."""
        return self._pauses.exclude_from(await self.exchanges())

    @cached_property
    def typed(self) -> Typed:
        """The event's prompt, without what an editor or a wrapper put around it."""
        if isinstance(self.event, PromptEvent):
            return separate(self.event.prompt)
        return separate("")

    @cached_property
    def own_command(self) -> OwnCommand | None:
        """The one of Spotter's commands that this hook is to carry out. One that arrives twice counts once."""
        event = self.event
        if not isinstance(event, CommandEvent) or event.agent:
            return None
        command = prompts.own_command(self.typed.request)
        if command and self.conversation.is_new_command(event.turn_key, command):
            return command
        return None

    @cached_property
    def _pauses(self) -> Pauses:
        return pauses_of(self.db, self.project.checkouts, self.event.conversation)

    async def look_up_pause(self) -> None:
        """Set `is_paused`. A pause holds to the end of a turn that it touched, as the reply may repeat the prompt."""
        self.is_paused = bool(self._pauses.periods) and self._pauses.overlap(await self._turn_start(), time.time())

    @cached_property
    def loaded_skills(self) -> set[str]:
        """The labels of the skills that are already in this agent's context."""
        return turns.loaded_skills(self.db, self.event.conversation, self.event.agent)

    def command_result(self, text: str) -> Reply:
        """Answer one of Spotter's commands. If a turn follows, the agent is told too."""
        if isinstance(self.event, CommandRun):
            return Reply(notices=(text,))
        return Reply.for_both(text)

    def may_advise(self, tool: Tool) -> bool:
        is_muted = tool.label in self.guidance.muted or any(control.mutes(tool) for control in self._controls)
        return not self.is_paused and not is_muted

    def first_time(self, topic: str) -> Receipt | None:
        """The receipt for something that is said once in a conversation. None if it has been said."""
        conversation = self.conversation
        if conversation.is_on_its_way(topic) or notices.is_claimed(self.db, conversation.key, topic):
            return None
        return Receipt(topic, partial(notices.claim_once, self.db, conversation.key, topic))

    def tell_once(self, topic: str, text: str) -> None:
        """Tell the user, with this hook's answer or the conversation's next."""
        notices.post(self.db, self.event.conversation, topic, text)

    def tell_once_in_all(self, topic: str, text: str) -> None:
        """Tell the user once for all conversations. A headless run may have no reader, so it does not count."""
        scope = self.event.conversation if self.host.hooks.is_headless() else notices.ANY_CONVERSATION
        notices.post(self.db, scope, topic, text)

    @cached_property
    def _controls(self) -> list[Control]:
        """The mutes and pauses in force. They are read late, so that a mute typed in this hook counts."""
        return self.project.controls()

    def _shared_deadline(self) -> float:
        """When all of a prompt's waits end, a slow start included. Spotter's own commands take the time they need."""
        if not isinstance(self.event, PromptSubmitted | PromptEntered) or prompts.own_command(self.typed.request):
            return math.inf
        deadline = self.started_at + max(self.settings.wait_seconds, LOCAL_WAIT_SECONDS)
        return max(deadline, anyio.current_time() + LEAST_LOCAL_SECONDS)

    async def _turn_start(self) -> float:
        event = self.event
        if isinstance(event, PromptEvent) and not prompts.is_machine_text(event.prompt):
            typed_at = event.typed_at if isinstance(event, PromptEntered) else None
            return typed_at or event.received_at
        turn = turns.latest(self.db, event.conversation)
        start = turn.started_at if turn else time.time()
        if isinstance(event, TurnEnded):
            exchanges = await self.exchanges()
            if exchanges:  # No worker may have seen the prompt.
                return min(start, exchanges[-1].started_at)
        return start
