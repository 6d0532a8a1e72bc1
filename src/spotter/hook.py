"""One call from the host, with all that a feature needs to answer it."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property

import anyio
from anyio import to_thread

from spotter.conversation import Conversation
from spotter.events import CommandEvent, CommandRun, Event, Reply, TurnEnded
from spotter.hosts import prompts
from spotter.hosts.prompts import OwnCommand, Typed, separate
from spotter.hosts.turns import last_exchanges
from spotter.model import Exchange, Guidance, Tool
from spotter.project import Project
from spotter.store import notices, turns
from spotter.store.mutes import Control, Pauses, pauses_of
from spotter.support.budget import Budget
from spotter.support.files import size_of

MARGIN_SECONDS = 0.5
"""Between the end of a wait and the moment when the host stops listening."""


class Hook:
    """One call from the host. What it reads on demand is kept, so every feature sees the same."""

    def __init__(
        self,
        event: Event,
        project: Project,
        conversation: Conversation,
        answer_by: float,
        ask_for_time: Callable[[float], None],
    ) -> None:
        self.event = event
        self.project = project
        self.conversation = conversation
        self._answer_by = answer_by
        """When the host stops listening, on the event loop's clock."""
        self._ask_for_time = ask_for_time
        self.host = project.host
        self.db = project.db
        loaded = project.load_settings()
        self.settings = loaded.settings
        self.settings_problems = loaded.problems
        self.budget = Budget(self.host.context_size)
        """How much all features together may add to the agent's context."""
        self.is_paused = True
        """Assumed until `look_up_pause`, so that a failure there sends nothing to a judge."""
        self.if_unanswered = ExitStack()
        """Undoes what was marked as shown, if the hook is cancelled or its answer comes too late."""
        self._exchanges: list[Exchange] | None = None
        self._transcript_end = size_of(event.transcript) if event.transcript else 0
        """A background task must not see what is written later."""

    @property
    def is_late(self) -> bool:
        """Whether the host no longer listens, so that nothing should count as shown."""
        return not self.event.expects_reply or anyio.current_time() >= self._answer_by

    def wait_at_most(self, seconds: float) -> anyio.CancelScope:
        """A scope for a wait. It ends sooner if the host would not listen that long."""
        return anyio.move_on_at(min(anyio.current_time() + seconds, self._answer_by - MARGIN_SECONDS))

    def make_time_for(self, seconds: float) -> None:
        """Extend the relay's limit for a wait that the user has chosen. It is short, so a stuck worker costs little."""
        missing = anyio.current_time() + seconds + MARGIN_SECONDS - self._answer_by
        if missing > 0 and not self.is_late:
            self._answer_by += missing
            self._ask_for_time(missing)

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
            self._exchanges = await to_thread.run_sync(last_exchanges, self.host, transcript, self._transcript_end)
        return tuple(self._exchanges)

    async def unpaused_exchanges(self) -> tuple[Exchange, ...]:
        """The last few turns that a judge may see."""
        return self._pauses.exclude_from(await self.exchanges())

    @cached_property
    def typed(self) -> Typed:
        """The event's prompt, without what an editor or a wrapper put around it."""
        if isinstance(self.event, CommandEvent):
            return separate(self.event.prompt)
        return separate("")

    @cached_property
    def own_command(self) -> OwnCommand | None:
        """The one of Spotter's commands that this hook is to carry out. One that was announced twice counts once."""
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

    def tell_once(self, topic: str, text: str) -> None:
        """Tell the user, with this hook's answer or the conversation's next."""
        notices.post(self.db, self.event.conversation, topic, text)

    def tell_once_in_all(self, topic: str, text: str) -> None:
        """Tell the user once for all conversations. A headless run may have no reader, so it does not count."""
        scope = self.event.conversation if self.host.is_headless() else notices.ANY_CONVERSATION
        notices.post(self.db, scope, topic, text)

    @cached_property
    def _controls(self) -> list[Control]:
        """The mutes and pauses in force. They are read late, so that a mute typed in this hook counts."""
        return self.project.controls()

    async def _turn_start(self) -> float:
        event = self.event
        if isinstance(event, CommandEvent) and not prompts.is_machine_text(event.prompt):
            return event.received_at or time.time()
        turn = turns.latest(self.db, event.conversation)
        start = turn.started_at if turn else time.time()
        if isinstance(event, TurnEnded):
            exchanges = await self.exchanges()
            if exchanges:  # No worker may have seen the prompt.
                return min(start, exchanges[-1].started_at)
        return start
