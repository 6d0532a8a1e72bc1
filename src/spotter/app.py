"""The hook path. `App.handle` is where every hook arrives, and the turn goes on whatever fails in it."""

import json
import math
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from pathlib import Path

import anyio
from anyio import to_thread

from spotter import prompts
from spotter.audit import wording
from spotter.audit.trim import descriptions_to_list
from spotter.command_line import command
from spotter.conversation import Conversation, Conversations, PendingReply
from spotter.events import Event, Payload, PromptEntered, PromptSubmitted, Reply, Rewound, TurnInterrupted
from spotter.features import Features
from spotter.held_prompts import LOOK_SECONDS, Arrival, HeldPrompt, HeldPrompts, entering
from spotter.hook import MARGIN_SECONDS, Hook, TimeLimit
from spotter.hosts.base import Host
from spotter.hosts.process import host_process
from spotter.model import Tool
from spotter.project import Project, Resources, open_resources
from spotter.store import retention
from spotter.support.errors import Failures, SpotterError

WATCH_SECONDS = 10
"""How long the transcript is watched for a submitted prompt. After that, the next hook looks."""


class App:
    """One worker's features, projects and conversations."""

    def __init__(self, host: Host, resources: Resources, failures: Failures) -> None:
        self.host = host
        self.resources = resources
        self.home = resources.home
        self.tasks = resources.tasks
        self.failures = failures
        self.conversations = Conversations()
        self._bridge = resources.judges.bridge
        self._features = Features(failures)
        self._projects: dict[Path, Project] = {}
        self._latest_folder = host.hooks.startup_folder()
        self._waiting_prompts: dict[anyio.CancelScope, str] = {}
        """The prompts that are waiting for a hint, each with its turn's key."""

    async def handle(self, payload: Payload, seconds: float, ask_for_time: Callable[[float], None]) -> str:
        """Answer one hook, in the host's own format. The host listens for `seconds`."""
        event = self._event_of(payload)
        if event is None:
            return ""
        conversation = self.conversations.get(event.conversation)
        folder = self._folder_of(event, conversation)
        if folder is None or not self.host.hooks.is_enabled_in(folder):
            return ""
        self._latest_folder = conversation.folder = folder
        limit = TimeLimit(seconds, ask_for_time)
        release_poll = self._bridge.keep_polling("user_input" if isinstance(event, PromptEntered) else "turn_end")
        try:
            self.resources.require_known_versions()
            reply = await self._on_event(Hook(event, await self._scanned_project(folder), conversation, limit))
        except Exception as error:  # With no store or no catalog, no feature can run.
            self.failures.report(error)
            with closing(PendingReply(conversation)) as answer:
                answer.add(self._features.untold_failures(conversation))
                reply = answer.mark_said(self.failures) if event.expects_reply and not limit.is_over else Reply()
        finally:
            release_poll()
        return self.host.hooks.render(event, reply)

    async def _on_event(self, hook: Hook) -> Reply:
        event = hook.event
        held_prompts = hook.conversation.state(HeldPrompts)
        with self.failures.reporting("a look at the transcript"):
            await self._notice_withdrawal(hook)
            if not isinstance(event, PromptEntered):
                for found in await held_prompts.find_entered(self.host, event):
                    await self._on_entered(hook, found)
        match event:
            case PromptSubmitted():
                return await self._on_submitted(hook, event)
            case PromptEntered():
                arrival = held_prompts.take(event)
                return await self._on_entered(hook, arrival) if arrival else Reply()
            case TurnInterrupted():
                for scope, turn_key in self._waiting_prompts.items():
                    if turn_key == event.turn_key:
                        scope.cancel()
        return await self._answer(hook)

    async def _answer(self, hook: Hook) -> Reply:
        """Run the features. If the hook is late or cancelled, nothing counts as said."""
        with closing(PendingReply(hook.conversation)) as answer:
            await self._features.answer(hook, answer)
            return Reply() if hook.is_late else answer.mark_said(self.failures)

    async def _on_submitted(self, hook: Hook, event: PromptSubmitted) -> Reply:
        """Answer with what sends and stores nothing of the prompt. Its audit waits until it has entered."""
        held_prompts = hook.conversation.state(HeldPrompts)
        held_prompts.forget_earlier_turns(event)
        hook.may_be_blocked = await self._may_be_blocked(hook, event)
        hook.budget = hook.budget.after("-" * wording.MAX_CHARS)  # A hint may follow.
        with closing(PendingReply(hook.conversation)) as answer:
            await self._features.answer(hook, answer)
            if not hook.may_be_blocked:
                hint = await self._on_entered(hook, Arrival(entering(event), None))
                return hint if hook.is_late else hint + answer.mark_said(self.failures)
        reply = Reply() if hook.is_late else answer.reply
        held = held_prompts.hold(event, PendingReply(hook.conversation, reply))
        if held.opens_turn and event.transcript:
            self.tasks.group.start_soon(self._watch_transcript, hook, held)
        return reply

    async def _on_entered(self, outer: Hook, arrival: Arrival) -> Reply:
        """Audit a prompt that has entered. `outer` is the hook that has learnt of it."""
        event = arrival.event
        hook = Hook(event, outer.project, outer.conversation, outer.limit)
        with closing(arrival.answer or PendingReply(hook.conversation)) as sent_along, anyio.CancelScope() as until_esc:
            self._waiting_prompts[until_esc] = event.turn_key
            try:
                with self.failures.reporting("a look at the transcript"):
                    await _notice_overtaking(hook, event)
                reply = await self._answer(hook)
            finally:
                del self._waiting_prompts[until_esc]
            sent_along.mark_said(self.failures)
            return reply
        return Reply()

    async def _may_be_blocked(self, hook: Hook, event: PromptSubmitted) -> bool:
        if prompts.is_machine_text(event.prompt):  # Nothing of it is sent or stored anyway.
            return False
        self._features.upkeep.prepare(hook.project)  # The index is built meanwhile.
        may_block = True

        async def ask_host() -> None:
            nonlocal may_block
            may_block = await self.host.hooks.may_block_prompts(hook.project.folder)

        asking = self.tasks.start(ask_host)
        with hook.wait_at_most(math.inf):
            await asking.wait()
        return may_block

    async def _watch_transcript(self, hook: Hook, held: HeldPrompt) -> None:
        """Start a prompt's audit as soon as the transcript shows it, in case no hooks module tells."""
        held_prompts = hook.conversation.state(HeldPrompts)
        give_up_at = anyio.current_time() + WATCH_SECONDS
        with self.failures.reporting("a look at the transcript"):
            while held in held_prompts and anyio.current_time() < give_up_at:
                await anyio.sleep(LOOK_SECONDS)
                for arrival in await held_prompts.read_transcript(self.host, held.event):
                    await self._on_entered(hook, arrival)

    async def _notice_withdrawal(self, hook: Hook) -> None:
        event = hook.event
        conversation = hook.conversation
        if event.agent or (event.transcript == conversation.transcript and not isinstance(event, Rewound)):
            return
        conversation.transcript = event.transcript
        if period := await to_thread.run_sync(self.host.transcripts.withdrawn_period, event):
            self._features.forget(hook, period)

    def _folder_of(self, event: Event, conversation: Conversation) -> Path | None:
        """The conversation's own folder, whichever one a tool call ran in."""
        if event.folder or conversation.folder:
            return event.folder or conversation.folder
        return self.host.transcripts.folder_of(event.transcript) if event.transcript else None

    def _event_of(self, payload: Payload) -> Event | None:
        """Parse the host's input, with what the relay added to it."""
        event = self.host.hooks.parse(payload)
        if event and isinstance(received_at := payload.get("received_at"), float):
            event = replace(event, received_at=received_at)
        if event and payload.get("no_reply"):
            event = replace(event, expects_reply=False)
        return event

    async def answer_module(self, payload: Payload, seconds: float) -> str:
        """Take what the hooks module brings: the host's tools, or a poll for the judge's next request."""
        call = self.host.hooks.parse_module_call(payload)
        if call is None:
            return ""
        self._bridge.note_contact()
        if call.tools is not None:
            self.tasks.start(self._take_live_tools, call.tools, call.is_after_turn)
            return json.dumps({"descriptions": await self._descriptions_to_list()})
        self._bridge.take_result(call.request_id, call.result)
        return json.dumps(await self._bridge.poll(call.stage, seconds - MARGIN_SECONDS))

    async def _descriptions_to_list(self) -> dict[str, str]:
        with self.failures.reporting("trimming the skill list"):
            if self._latest_folder and self.project(self._latest_folder).settings.trim:
                return descriptions_to_list(await self._scanned_project(self._latest_folder))
        return {}

    async def _take_live_tools(self, tools: tuple[Tool, ...], is_after_turn: bool) -> None:
        if self._latest_folder:
            await self.project(self._latest_folder).take_live_tools(tools, is_after_turn)

    def warm_up(self) -> None:
        """Get ready for the first prompt, where the project is known before it."""
        host_process()
        if self.host.hooks.has_module:
            self._bridge.expect_module()
        if folder := self.host.hooks.startup_folder():
            self.tasks.start(self._prepare, folder)

    async def _prepare(self, folder: Path) -> None:
        project = await self._scanned_project(folder)
        self.tasks.start(project.db.checkpoint)  # The first write to a new log syncs, so no hook should make it.
        self._features.prepare(project)

    async def _scanned_project(self, folder: Path) -> Project:
        project = self.project(folder)
        if not project.catalog.is_scanned:
            await project.catalog.scan()
        return project

    def project(self, folder: Path) -> Project:
        if folder not in self._projects:
            self._projects[folder] = Project(folder, self.host, self.resources)
        return self._projects[folder]

    def assume_folder(self, folder: Path) -> None:
        """Take this folder for the project's, until a hook names one."""
        if self._latest_folder is None and folder.is_absolute():
            self._latest_folder = folder

    def current_project(self) -> Project:
        """The project of the latest hook. It is for the user's tools, whose calls name none."""
        if self._latest_folder is None:
            raise SpotterError(
                f"No hook has reached Spotter yet, so the project is unknown. Ask again, or run {command('doctor')}."
            )
        self.resources.require_known_versions()
        project = self.project(self._latest_folder)
        retention.tidy_if_writable(project.db)
        return project


async def _notice_overtaking(hook: Hook, event: PromptEntered) -> None:
    """The host keeps a command until the turn ends, while a later prompt joins at once. That command may be a pause."""
    conversation = hook.conversation
    if prompts.is_machine_text(event.prompt):
        return
    if not event.joins_turn:
        conversation.overtaken_at = None
    elif event.transcript and conversation.overtaken_at is None:
        typed = conversation.state(HeldPrompts).typed_during_turn
        conversation.overtaken_at = event.typed_at or event.received_at  # Assumed, in case the look fails.
        if not await to_thread.run_sync(
            hook.host.transcripts.has_waiting_command, event.transcript, event.prompt, list(typed)
        ):
            conversation.overtaken_at = None


@asynccontextmanager
async def open_app(host: Host, home: Path) -> AsyncIterator[App]:
    failures = Failures(home)
    async with open_resources(home, failures.report, failures.tell) as resources:
        yield App(host, resources, failures)
