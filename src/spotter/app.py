"""The hook path. `App.handle` is where every hook arrives, and the turn goes on whatever fails in it."""

import importlib
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio import to_thread

from spotter.audit import controls
from spotter.audit.hooks import AuditHooks
from spotter.audit.trim import descriptions_to_list
from spotter.command_line import command
from spotter.conversation import Conversations
from spotter.events import Event, Payload, PromptSubmitted, Reply, ToolFailed, ToolsCalled, TurnEnded
from spotter.handoff.bloat import notice_bloat
from spotter.hook import MARGIN_SECONDS, Hook
from spotter.hosts.base import Host
from spotter.hosts.process import host_process
from spotter.judges.host_bridge import SCHEDULE
from spotter.model import ExtraQuestion, Tool
from spotter.project import Project, Resources, open_resources
from spotter.standing import capture
from spotter.standing.hooks import remind
from spotter.store import notices, retention
from spotter.store.standing import Instruction
from spotter.support.errors import Failures, SpotterError
from spotter.upkeep import Upkeep, start_risk_check, welcome

if TYPE_CHECKING:
    from spotter.handoff.hooks import HandoffHooks
    from spotter.notes.hooks import NoteHooks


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
        self._upkeep = Upkeep(failures)
        self._audit = AuditHooks()
        self._projects: dict[Path, Project] = {}
        self._latest_folder = host.startup_folder()

    async def handle(self, payload: Payload, seconds: float, ask_for_time: Callable[[float], None]) -> str:
        """Answer one hook, in the host's own format. The host listens for `seconds`."""
        answer_by = anyio.current_time() + seconds
        event = self._event_of(payload)
        if event is None:
            return ""
        self._latest_folder = event.folder
        try:
            self.resources.require_known_versions()
            project = await self._scanned_project(event.folder)
        except Exception as error:  # With no store or no catalog, no feature can run.
            self.failures.report(error)
            self._bridge.release_poll(event.key)
            return self._render(event, Reply()) if event.expects_reply else ""
        hook = Hook(event, project, self.conversations.get(event.conversation), answer_by, ask_for_time)
        with hook.if_unanswered:
            reply = await self._run_features(hook)
            if hook.is_late:
                _save_command_result(hook, reply)
                return ""
            hook.if_unanswered.pop_all()
        waiting = Reply()
        with self.failures.reporting("a notice"):
            waiting = Reply(notices=tuple(notices.take(hook.db, event.conversation, self.host.is_headless())))
        # A command's result comes last, after that of any earlier one which it undoes.
        return self._render(event, waiting + reply if hook.own_command else reply + waiting)

    async def _run_features(self, hook: Hook) -> Reply:
        """Run each feature in turn.

        Commands come first, so that a mute counts at once; then the audit, so that its hint always fits.
        """
        step = self.failures.reporting
        reply = Reply()
        question = None
        inherited: list[Instruction] = []
        try:
            with step("its housekeeping"):
                await self._upkeep.handle(hook)
            with step("a command"):
                reply += controls.carry_out_command(hook)
                reply += await _answer_question(hook)
            with step("an audit"):
                await hook.look_up_pause()
            with step("a look for standing instructions"):
                question = capture.question_for_judge(hook)
            with step("an audit"):
                reply += await self._audit.handle(hook, question)
        finally:  # Also if the user has pressed Esc, which cancels the hook.
            self.tasks.start(self._after_audit, hook, question)
        with step("its greeting"):
            reply += welcome(hook)
        if hook.settings.shows_notes:
            with step("a look at your notes"):
                reply += await self._notes.handle(hook, hook.budget.after(reply.context))
        if hook.settings.handoff or (hook.settings.handoff is None and hook.settings.mode == "advise"):
            with step("a look at the conversation's size"):
                notice_bloat(hook)
        if _may_need_archive(hook):
            with step("a step of the handoff"):
                briefing, inherited = await self._handoff.handle(hook, hook.budget.after(reply.context))
                reply += briefing
        with step("your standing instructions"):
            reply += remind(hook, hook.budget.after(reply.context), inherited)
        return reply

    async def _after_audit(self, hook: Hook, question: ExtraQuestion | None) -> None:
        """Once this hook's call to the judge is over, end the module's poll and start what follows a verdict."""
        event = hook.event
        if isinstance(event, PromptSubmitted | TurnEnded):
            await self._audit.wait_for_judge(hook)
            with self.failures.reporting("a notice"):
                self._bridge.show_with_poll(event.key, self._audit.lines_under_reply(hook))
            self._bridge.release_poll(event.key)
        if question:
            question.settle(None)  # In case no judge was asked after all. Later prompts' answers wait for this one.
        if hook.settings.codex_risk_check and not isinstance(event, ToolsCalled | ToolFailed):
            with self.failures.reporting("a risk check"):
                start_risk_check(hook)

    @cached_property
    def _notes(self) -> "NoteHooks":
        from spotter.notes.hooks import NoteHooks

        return NoteHooks()

    @cached_property
    def _handoff(self) -> "HandoffHooks":
        from spotter.handoff.hooks import HandoffHooks

        return HandoffHooks()

    def _event_of(self, payload: Payload) -> Event | None:
        """Parse the host's input, with what the relay added to it."""
        event = self.host.parse(payload)
        if event and isinstance(received_at := payload.get("received_at"), float):
            event = replace(event, received_at=received_at)
        if event and payload.get("unseen"):  # The relay's `NO_REPLY`.
            event = replace(event, expects_reply=False)
        return event

    def _render(self, event: Event, reply: Reply) -> str:
        return self.host.render(event, reply + Reply(notices=self.failures.take()))

    async def answer_module(self, payload: Payload, seconds: float) -> str:
        """Take what the hooks module brings: the host's tools, or a poll for the judge's next request."""
        call = self.host.parse_module_call(payload)
        if call is None:
            return ""
        self._bridge.note_contact()
        if call.tools is not None:
            self.tasks.start(self._take_live_tools, call.tools, call.is_after_turn)
            return json.dumps(SCHEDULE | {"descriptions": await self._descriptions_to_list()})
        self._bridge.take_result(call.request_id, call.result)
        request = await self._bridge.next_request(call.hook_key, seconds - MARGIN_SECONDS)
        return json.dumps(request or {"lines": self._bridge.take_lines(call.hook_key)})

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
        if self.host.has_hooks_module:
            self._bridge.expect_module()
        if folder := self.host.startup_folder():
            self.tasks.start(self._prepare, folder)

    async def _prepare(self, folder: Path) -> None:
        project = await self._scanned_project(folder)
        self.tasks.start(project.db.checkpoint)  # The first write to a new log syncs, so no hook should make it.
        self._upkeep.prepare(project)
        self.tasks.start(self._audit.prepare, project)
        if project.settings.shows_notes:
            self._notes.prepare(project)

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


def _may_need_archive(hook: Hook) -> bool:
    """By default there is none until the user hands a conversation over."""
    if hook.settings.handoff is not None:
        return hook.settings.handoff
    is_asked_for = hook.own_command is not None and hook.own_command.name == "handoff"
    return is_asked_for or (hook.project.home / retention.ARCHIVE).exists()


async def _answer_question(hook: Hook) -> Reply:
    if not hook.own_command or hook.own_command.name not in ("status", "why", "history"):
        return Reply()
    # Few conversations ask, and other hooks must not wait for the import.
    await to_thread.run_sync(importlib.import_module, "spotter.commands.in_conversation")
    from spotter.commands import in_conversation

    return await in_conversation.answer(hook, hook.own_command)


def _save_command_result(hook: Hook, reply: Reply) -> None:
    """Keep the result of a command that was too late for its hook, for the next hook to tell."""
    if hook.own_command and reply.notices:
        hook.tell_once(f"command at {hook.event.received_at}", "\n".join(reply.notices))


@asynccontextmanager
async def open_app(host: Host, home: Path) -> AsyncIterator[App]:
    failures = Failures(home)
    async with open_resources(home, failures.report, failures.tell) as resources:
        yield App(host, resources, failures)
