"""Answers the host's hooks. Every hook arrives at `App.handle`, and no failure in it stops the agent's turn.

A turn arrives as these events, each of which is passed to the features (`features.py`):

1. `PromptSubmitted`. Another hook may still block the prompt, so it is only held in memory (`held_prompts.py`).
2. `PromptEntered`. The prompt is now part of the conversation, so it is audited.
3. `ToolsCalled`, any number of times, and then `TurnEnded`. These can carry a hint that was not ready earlier.
   A `ToolRequested` comes before each call, and matters only in a project with a rule that says `before = true`.
"""

import json
import math
import os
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
from spotter.conversation import Conversations, PendingReply
from spotter.events import (
    Event,
    Payload,
    PromptBlocked,
    PromptEntered,
    PromptSubmitted,
    Reply,
    Rewound,
    ToolRequested,
    TurnEnded,
    TurnInterrupted,
)
from spotter.features import Features
from spotter.held_prompts import TRANSCRIPT_POLL_SECONDS, EnteredPrompt, HeldPrompt, HeldPrompts, as_entered
from spotter.hook import MARGIN_SECONDS, Hook, TimeLimit
from spotter.hosts.base import Host
from spotter.hosts.process import host_process
from spotter.model import Tool
from spotter.project import Project, Resources, open_resources
from spotter.store import notices, retention
from spotter.support.errors import Failures, SpotterError

WATCH_SECONDS = 10
"""How long the transcript is polled for a submitted prompt. After that, each later hook checks it once."""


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
        """Maps the cancel scope of each prompt that is waiting for a hint to its turn's key, so that Esc can end it."""

    async def handle(self, payload: Payload, seconds: float, ask_for_time: Callable[[float], None]) -> str:
        """Answer one hook, in the host's own format. The host waits `seconds` for it, and `ask_for_time` adds more."""
        event = self._parse_event(payload)
        if event is None:
            return ""
        conversation = self.conversations.get(event.conversation)
        folder = event.folder or conversation.folder
        if folder is None and event.transcript:
            folder = self.host.transcripts.folder_of(event.transcript)
        if folder is None or not self.host.hooks.is_enabled_in(folder):
            return ""
        self._latest_folder = conversation.folder = folder
        limit = TimeLimit(seconds, ask_for_time)
        # The module must not stop polling for judge requests before this hook has had the chance to start an audit.
        release_poll = self._bridge.keep_polling("user_input" if isinstance(event, PromptEntered) else "turn_end")
        try:
            self.resources.require_known_versions()
            reply = await self._on_event(Hook(event, await self._scanned_project(folder), conversation, limit))
        except Exception as error:  # With no store or no catalog, no feature can run.
            self.failures.report(error)
            reply = Reply()
            if event.expects_reply and not limit.is_over:
                pending = PendingReply(conversation, self._features.untold_failures(conversation))
                reply = pending.mark_said(self.failures)
        finally:
            release_poll()
        return self.host.hooks.render(event, reply)

    async def _on_event(self, hook: Hook) -> Reply:
        event = hook.event
        if isinstance(event, ToolRequested) and not any(rule.before for rule in hook.guidance.rules):
            return Reply()
        held_prompts = hook.conversation.state(HeldPrompts)
        with self.failures.reporting("a look at the transcript"):
            await self._forget_withdrawn_turns(hook)
            if not isinstance(event, PromptEntered):
                for missed in await held_prompts.find_entered(self.host, event):
                    await self._on_entered(hook, missed)
        match event:
            case PromptSubmitted():
                return await self._on_submitted(hook, event)
            case PromptEntered():
                entered = held_prompts.take(event)
                return await self._on_entered(hook, entered) if entered else Reply()
            case PromptBlocked():
                held_prompts.forget_latest()
                return Reply()
            case TurnEnded():
                held_prompts.forget_openers_before(event)
            case TurnInterrupted():
                for scope, turn_key in self._waiting_prompts.items():
                    if turn_key == event.turn_key:
                        scope.cancel()
        return await self._run_features(hook)

    async def _run_features(self, hook: Hook) -> Reply:
        """Return the features' reply. If the hook is late or cancelled, nothing in it counts as said."""
        with closing(PendingReply(hook.conversation)) as pending:
            await self._features.add_replies(hook, pending)
            return Reply() if hook.is_late else pending.mark_said(self.failures)

    async def _on_submitted(self, hook: Hook, event: PromptSubmitted) -> Reply:
        """Run the features that neither send nor store the prompt. Audit it now only if no hook can block it."""
        held_prompts = hook.conversation.state(HeldPrompts)
        held_prompts.forget_earlier_turns(event, are_blocks_reported=self._bridge.is_connected)
        hook.may_be_blocked = await self._may_be_blocked(hook, event)
        if hook.may_be_blocked and self.host.hooks.prompt_context_replaces_others:
            hook.event = replace(event, expects_reply=False)
        hook.budget = hook.budget.after("-" * wording.MAX_CHARS)  # Reserve room for the audit's hint.
        with closing(PendingReply(hook.conversation)) as pending:
            await self._features.add_replies(hook, pending)
            if not hook.may_be_blocked:
                hint = await self._on_entered(hook, EnteredPrompt(as_entered(event), None))
                return hint if hook.is_late else hint + pending.mark_said(self.failures)
        # The host drops the reply if the prompt is blocked, so the reply stays pending until the prompt has entered.
        reply = Reply() if hook.is_late else pending.reply
        held = held_prompts.hold(event, PendingReply(hook.conversation, reply))
        if held.opens_turn and event.transcript:
            self.tasks.group.start_soon(self._watch_transcript, hook, held)
        return reply

    async def _on_entered(self, outer: Hook, entered: EnteredPrompt) -> Reply:
        """Audit a prompt that has entered the conversation. `outer` is the hook during which Spotter learnt that."""
        event = entered.event
        hook = Hook(event, outer.project, outer.conversation, outer.limit)
        submit_reply = entered.submit_reply or PendingReply(hook.conversation)
        with closing(submit_reply), anyio.CancelScope() as interruptible:
            self._waiting_prompts[interruptible] = event.turn_key
            try:
                with self.failures.reporting("a look at the transcript"):
                    await _check_for_waiting_command(hook, event)
                reply = await self._run_features(hook)
            finally:
                del self._waiting_prompts[interruptible]
            submit_reply.mark_said(self.failures)
            return reply
        return Reply()  # The user pressed Esc.

    async def _may_be_blocked(self, hook: Hook, event: PromptSubmitted) -> bool:
        if prompts.is_machine_text(event.prompt):  # Such a prompt is never sent or stored anyway.
            return False
        self._features.upkeep.prepare(hook.project)  # Build the index while the host is being asked.
        may_block = True

        async def ask_host() -> None:
            nonlocal may_block
            may_block = await self._has_other_prompt_hooks(hook.project)

        asking = self.tasks.start(ask_host)
        hook.limit.make_time_for(hook.settings.wait_seconds)
        with hook.wait_at_most(math.inf):
            await asking.wait()
        return may_block

    async def _has_other_prompt_hooks(self, project: Project) -> bool:
        has_others = await self.host.hooks.may_block_prompts(project.folder)
        if not self.host.hooks.prompt_context_replaces_others:
            return has_others
        # The host goes on running a hook whose file is gone, so one that was seen counts until the window closes.
        window = os.environ.get("SPOTTER_RELAY_ID", "")
        if has_others:
            notices.renew_claim(project.db, window, "another prompt hook")
        return notices.is_claimed(project.db, window, "another prompt hook")

    async def _watch_transcript(self, hook: Hook, held: HeldPrompt) -> None:
        """Start a prompt's audit as soon as the transcript shows the prompt, in case no hooks module reports it."""
        held_prompts = hook.conversation.state(HeldPrompts)
        give_up_at = anyio.current_time() + WATCH_SECONDS
        with self.failures.reporting("a look at the transcript"):
            while held in held_prompts and anyio.current_time() < give_up_at:
                await anyio.sleep(TRANSCRIPT_POLL_SECONDS)
                for entered in await held_prompts.read_transcript(self.host, held.event):
                    await self._on_entered(hook, entered)

    async def _forget_withdrawn_turns(self, hook: Hook) -> None:
        """After a rewind, or when the transcript is a new one, forget the turns that the user took back."""
        event = hook.event
        conversation = hook.conversation
        if event.agent or (event.transcript == conversation.transcript and not isinstance(event, Rewound)):
            return
        conversation.transcript = event.transcript
        if period := await to_thread.run_sync(self.host.transcripts.withdrawn_period, event):
            self._features.forget(hook, period)

    def _parse_event(self, payload: Payload) -> Event | None:
        """Parse the host's input, including the fields that the relay and the hooks module add to it."""
        event = self.host.hooks.parse(payload)
        if event and isinstance(received_at := payload.get("received_at"), float):
            event = replace(event, received_at=received_at)
        if event and payload.get("no_reply"):
            event = replace(event, expects_reply=False)
        return event

    async def answer_module(self, payload: Payload, seconds: float) -> str:
        """Answer a call from the hooks module: either the host's list of tools, or a poll for a judge request."""
        call = self.host.hooks.parse_module_call(payload)
        if call is None:
            return ""
        self._bridge.note_contact()
        if call.tools is not None:
            self._bridge.plan_limits = call.plan_limits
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
        """Prepare for the first prompt. The project is prepared too, if the host names its folder at startup."""
        host_process()
        if self.host.hooks.has_module:
            self._bridge.expect_module()
        if folder := self.host.hooks.startup_folder():
            self.tasks.start(self._prepare, folder)

    async def _prepare(self, folder: Path) -> None:
        project = await self._scanned_project(folder)
        self.tasks.start(project.db.checkpoint)  # The first write to a new log syncs, so no hook should make it.
        self._features.prepare(project)
        if self.host.hooks.prompt_context_replaces_others:
            await self._has_other_prompt_hooks(project)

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
        """Use this folder as the current project's until a hook names one."""
        if self._latest_folder is None and folder.is_absolute():
            self._latest_folder = folder

    def current_project(self) -> Project:
        """The project of the latest hook. The MCP tools use it, because their calls do not name a project."""
        if self._latest_folder is None:
            raise SpotterError(
                f"No hook has reached Spotter yet, so the project is unknown. Ask again, or run {command('doctor')}."
            )
        self.resources.require_known_versions()
        project = self.project(self._latest_folder)
        retention.tidy_if_writable(project.db)
        return project


async def _check_for_waiting_command(hook: Hook, event: PromptEntered) -> None:
    """Set `overtook_command_at` if this prompt reached the agent ahead of a command that the user typed before it.

    The host queues a command until the turn ends, but lets a later prompt join the turn at once. The command may be a
    pause, so the prompt must be treated as private.
    """
    conversation = hook.conversation
    if prompts.is_machine_text(event.prompt):
        return
    if not event.joins_turn:
        conversation.overtook_command_at = None
    elif event.transcript and conversation.overtook_command_at is None:
        typed = conversation.state(HeldPrompts).typed_during_turn
        conversation.overtook_command_at = event.typed_at or event.received_at  # Stays set if the check below fails.
        if not await to_thread.run_sync(
            hook.host.transcripts.has_waiting_command, event.transcript, event.prompt, list(typed)
        ):
            conversation.overtook_command_at = None


@asynccontextmanager
async def open_app(host: Host, home: Path) -> AsyncIterator[App]:
    failures = Failures(home)
    async with open_resources(home, failures.report, failures.tell) as resources:
        yield App(host, resources, failures)
