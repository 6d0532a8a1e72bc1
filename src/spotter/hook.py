"""`Hook` gives a feature what it needs to answer one call from the host: the event, the project and the time left."""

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
"""Every wait ends at least this long before the host stops listening."""
DELIVERY_SECONDS = 0.1
"""A reply that is sent with less time left than this may not reach the host."""
LOCAL_WAIT_SECONDS = 3.0
"""How long a prompt may wait for the index, notes and a briefing, even if `wait_seconds` is less."""
MIN_LOCAL_SECONDS = 0.3
"""Local work gets this long even after a slow start has used up the prompt's time."""


class TimeLimit:
    """How long the host waits for the reply to one call. After that, the relay answers in the worker's place."""

    def __init__(self, seconds: float, ask_for_time: Callable[[float], None]) -> None:
        self.ends_at = anyio.current_time() + seconds
        self._ask_for_time = ask_for_time

    @property
    def is_over(self) -> bool:
        return anyio.current_time() >= self.ends_at - DELIVERY_SECONDS

    def make_time_for(self, seconds: float) -> None:
        """Extend the limit for a wait that the user chose. It starts short so that a stuck worker costs little."""
        missing = anyio.current_time() + seconds + MARGIN_SECONDS - self.ends_at
        if missing > 0 and not self.is_over:
            self.ends_at += missing
            self._ask_for_time(missing)


class Hook:
    """One call from the host. Values that are read on demand are cached, so every feature sees the same ones."""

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
        """True until `look_up_pause` has run, so that nothing is sent to a judge if that lookup fails."""
        self.may_be_blocked = False
        """Whether this hook's prompt may yet be blocked by another hook."""
        waited = max(time.time() - event.received_at, 0)
        self._exchanges: list[Exchange] | None = None
        self._transcript_end = size_of(event.transcript) if event.transcript else 0
        """The transcript is read only up to this size, because a background task must not see later rows."""
        if isinstance(event, PromptEntered):
            waited += event.waited
            if event.transcript_end is not None:
                self._transcript_end = event.transcript_end
        self.started_at = anyio.current_time() - waited
        """When the user began to wait for Spotter, on the event loop's clock."""
        self._deadline = self._prompt_deadline()

    @property
    def is_late(self) -> bool:
        """Whether the host will not read this hook's reply."""
        return not self.event.expects_reply or self.limit.is_over

    @property
    def is_private(self) -> bool:
        """Whether Spotter is or may be paused, so that nothing said now may be sent to a judge or stored."""
        return self.is_paused or self.conversation.overtook_command_at is not None

    @property
    def is_one_shot(self) -> bool:
        """Whether a script may use this turn's last message as its result. Its first turn may be its only one."""
        return self.host.hooks.is_one_shot() or (
            self.host.hooks.is_run_by_script() and self.conversation.turns_begun <= 1
        )

    @property
    def may_extend_turn(self) -> bool:
        """Whether Spotter may make the agent continue. After a question, it would go on without the user's answer."""
        if not isinstance(self.event, TurnEnded) or self.is_one_shot or self.is_late:
            return False
        return self.host.has("extend") and not prompts.asks_the_user(self.event.reply)

    def wait_at_most(self, seconds: float) -> anyio.CancelScope:
        """A cancel scope that ends after `seconds`, or sooner at the prompt's deadline or the host's time limit."""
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
        """The last few turns, without those that a pause hides from the judge."""
        return self._pauses.exclude_from(await self.exchanges())

    @cached_property
    def typed(self) -> Typed:
        """The event's prompt, without what an editor or a wrapper put around it."""
        if isinstance(self.event, PromptEvent):
            return separate(self.event.prompt)
        return separate("")

    @cached_property
    def own_command(self) -> OwnCommand | None:
        """The Spotter command that this hook must carry out, if any. A command that arrives twice counts once."""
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
        """Set `is_paused`. A pause covers all of any turn that it overlaps, as the reply may repeat the prompt."""
        self.is_paused = bool(self._pauses.periods) and self._pauses.overlap(await self._turn_start(), time.time())

    @cached_property
    def loaded_skills(self) -> set[str]:
        """The labels of the skills that are already in this agent's context."""
        return turns.loaded_skills(self.db, self.event.conversation, self.event.agent)

    def command_result(self, text: str) -> Reply:
        """Build the reply to a Spotter command. If a turn follows the command, the agent is told the result too."""
        if isinstance(self.event, CommandRun):
            return Reply(notices=(text,))
        return Reply.for_both(text)

    def may_advise(self, tool: Tool) -> bool:
        is_muted = tool.label in self.guidance.muted or any(control.mutes(tool) for control in self._controls)
        return not self.is_paused and not is_muted

    def first_time(self, topic: str) -> Receipt | None:
        """Return a receipt for a topic that is said once in a conversation, or None if it has already been said."""
        conversation = self.conversation
        if conversation.is_pending(topic) or notices.is_claimed(self.db, conversation.key, topic):
            return None
        return Receipt(topic, partial(notices.claim_once, self.db, conversation.key, topic))

    def tell_once(self, topic: str, text: str) -> None:
        """Queue a notice for the user, once in this conversation. It goes out with this hook's reply or the next."""
        notices.post(self.db, self.event.conversation, topic, text)

    def tell_under_reply(self, text: str) -> None:
        """Show the user a line under this hook's reply. If the host cannot, it goes out with the next hook."""
        notice = notices.Notice(self.event.conversation, f"{text} at {self.event.received_at}", f"Spotter: {text}")
        notices.post(self.db, *notice)
        self.project.bridge.show(text, claim=partial(notices.mark_told, self.db, notice))

    def tell_once_in_all(self, topic: str, text: str) -> None:
        """Queue a notice once for all conversations. A headless run may have no reader, so it does not count."""
        scope = self.event.conversation if self.host.hooks.is_headless() else notices.ANY_CONVERSATION
        notices.post(self.db, scope, topic, text)

    @cached_property
    def _controls(self) -> list[Control]:
        """The mutes and pauses in force. They are read at first use, so that a mute typed in this hook counts."""
        return self.project.controls()

    def _prompt_deadline(self) -> float:
        """The deadline that all of a prompt's waits share. Other events and Spotter's own commands have none."""
        if not isinstance(self.event, PromptSubmitted | PromptEntered) or prompts.own_command(self.typed.request):
            return math.inf
        deadline = self.started_at + max(self.settings.wait_seconds, LOCAL_WAIT_SECONDS)
        return max(deadline, anyio.current_time() + MIN_LOCAL_SECONDS)

    async def _turn_start(self) -> float:
        event = self.event
        if isinstance(event, PromptEvent) and not prompts.is_machine_text(event.prompt):
            typed_at = event.typed_at if isinstance(event, PromptEntered) else None
            return typed_at or event.received_at
        turn = turns.latest(self.db, event.conversation)
        start = turn.started_at if turn else time.time()
        if isinstance(event, TurnEnded):
            exchanges = await self.exchanges()
            if exchanges:  # The store lacks this turn if no worker saw its prompt.
                return min(start, exchanges[-1].started_at)
        return start
