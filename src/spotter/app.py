"""The hook path. `App.handle` is where every hook arrives, and the turn goes on whatever fails in it."""

import inspect
import json
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

import anyio

from spotter.command_line import command
from spotter.conversation import Conversations
from spotter.events import Event, Payload, Reply
from spotter.features import Features
from spotter.hook import MARGIN_SECONDS, Hook
from spotter.hosts.base import Host
from spotter.hosts.process import host_process
from spotter.judges.host_bridge import SCHEDULE
from spotter.model import Tool
from spotter.project import Project, Services, open_services
from spotter.store import retention
from spotter.support.errors import SpotterError
from spotter.support.failures import Failures
from spotter.support.tasks import HOST_FIRST_SECONDS


class App:
    """What one worker owns."""

    def __init__(self, host: Host, services: Services, failures: Failures) -> None:
        self.host = host
        self.services = services
        self.home = services.home
        self.tasks = services.tasks
        self.failures = failures
        """Those of no one conversation."""
        self.conversations = Conversations(self.home)
        self.features = Features()
        self._bridge = services.judges.bridge
        self._projects: dict[Path, Project] = {}
        self._latest_folder = host.startup_folder()

    async def handle(self, payload: Payload, seconds: float, ask_for_time: Callable[[float], None]) -> str:
        """Answer one hook, in the host's own format. The host listens for `seconds`."""
        answer_by = anyio.current_time() + seconds
        event = self.host.parse(payload)
        if event is None:
            return ""
        if isinstance(received_at := payload.get("received_at"), float):
            event = replace(event, received_at=received_at)
        if payload.get("unseen"):
            event = replace(event, is_heard=False)
        self._latest_folder = event.folder
        try:
            project = self.project(event.folder)
            if not project.catalog.is_scanned:
                await project.catalog.scan()
            hook = Hook(event, project, self.conversations.get(event.conversation), answer_by, ask_for_time)
        except Exception as error:  # With no store or no catalog, no feature can run.
            self.failures.report(error)
            self._bridge.release_poll(event.key)
            return self._render(event, Reply())
        reply = await self._run_features(hook)
        return "" if hook.is_late else self._render(event, reply)

    def _render(self, event: Event, reply: Reply) -> str:
        return self.host.render(event, reply + Reply(notices=self.failures.take())) if event.is_heard else ""

    async def _run_features(self, hook: Hook) -> Reply:
        event, conversation = hook.event, hook.conversation
        reply = Reply()
        try:
            for entry in self.features.enabled(hook.settings, self.home):
                with conversation.reporting_failure_of(entry.activity):
                    reply += await self.features.get(entry).handle(hook, hook.budget.after(reply.context))
        finally:
            self.tasks.start(self._run_deferred, hook, after=HOST_FIRST_SECONDS if hook.deferred else 0)
        if not hook.is_late:
            waiting = Reply(notices=conversation.take_notices(hook.db, self.host.is_headless()))
            # A command's result comes last, after that of any earlier one which it undoes.
            reply = waiting + reply if hook.own_command else reply + waiting
        elif hook.own_command and reply.notices:  # The user is owed the result, however late.
            hook.tell_once(f"command at {event.received_at}", "\n".join(reply.notices))
        return reply

    async def _run_deferred(self, hook: Hook) -> None:
        for job in hook.deferred:
            with hook.conversation.reporting_failure_of("an audit"):
                if inspect.isawaitable(started := job()):
                    await started
        if hook.event.hook_name in ("UserPromptSubmit", "Stop"):
            self._bridge.release_poll(hook.event.key)

    async def answer_module(self, payload: Payload, seconds: float) -> str:
        """Take what the hooks module brings: the host's tools, or a poll for the judge's next request."""
        visit = self.host.parse_visit(payload)
        if visit is None:
            return ""
        self._bridge.note_contact()
        if visit.tools is not None:
            self.tasks.start(self._take_live_tools, visit.tools, visit.is_after_turn)
            return json.dumps(SCHEDULE)
        self._bridge.take_result(visit.errand_id, visit.result)
        request = await self._bridge.next_request(visit.hook_key, seconds - MARGIN_SECONDS)
        return json.dumps(request) if request else ""

    async def _take_live_tools(self, tools: tuple[Tool, ...], is_after_turn: bool) -> None:
        if self._latest_folder:
            await self.project(self._latest_folder).take_live_tools(tools, is_after_turn)

    def warm_up(self) -> None:
        """Get ready for the first prompt, where the project is known before it."""
        host_process()
        if self.host.may_send_couriers:
            self._bridge.expect_module()
        if folder := self.host.startup_folder():
            self.tasks.start(self._prepare, folder)

    async def _prepare(self, folder: Path) -> None:
        project = self.project(folder)
        await project.catalog.scan()
        for entry in self.features.enabled(project.settings, self.home):
            self.tasks.start(self.features.get(entry).prepare, project)

    def project(self, folder: Path) -> Project:
        if folder not in self._projects:
            self._projects[folder] = Project(folder, self.host, self.services)
        return self._projects[folder]

    def assume_folder(self, folder: Path) -> None:
        """Until a hook says otherwise."""
        if self._latest_folder is None and folder.is_absolute():
            self._latest_folder = folder

    def current_project(self) -> Project:
        """For the user's tools, whose calls do not name the project."""
        if self._latest_folder is None:
            raise SpotterError(
                f"No hook has reached Spotter yet, so the project is unknown. Ask again, or run {command('doctor')}."
            )
        project = self.project(self._latest_folder)
        retention.tidy_if_writable(project.db)
        return project


@asynccontextmanager
async def open_app(host: Host, home: Path) -> AsyncIterator[App]:
    failures = Failures(home)
    async with open_services(home, failures.report, failures.tell) as services:
        yield App(host, services, failures)
