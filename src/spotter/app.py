"""The hook path. `App.handle` is where every hook arrives, and the turn goes on whatever fails in it."""

import json
import math
from dataclasses import replace
from functools import partial
from pathlib import Path

from spotter.command_line import command
from spotter.conversation import Conversations
from spotter.events import Event, Payload, Reply
from spotter.features import Features
from spotter.hook import Hook
from spotter.hosts.base import Host
from spotter.hosts.process import host_process
from spotter.judges.owner import Judges
from spotter.project import Project, Projects
from spotter.store import retention
from spotter.support.deadline import Deadline
from spotter.support.errors import SpotterError
from spotter.support.failures import Failures
from spotter.support.jobs import Jobs


class App:
    """What one worker owns."""

    def __init__(self, host: Host, home: Path) -> None:
        self.host, self.home = host, home
        self.failures = Failures(home)
        """Those of no one conversation."""
        self.jobs = Jobs(self.failures.report)
        self.judges = Judges(host.own_judge)
        self.projects = Projects(host, home, self.judges, self.jobs, self.failures.tell)
        self.conversations = Conversations(home)
        self.features = Features()
        self._latest_folder = host.startup_folder()

    def handle(self, payload: Payload, deadline: Deadline) -> str:
        """Answer one hook, in the host's own format."""
        event = self.host.parse(payload)
        if event is None:
            return ""
        if isinstance(received_at := payload.get("received_at"), float):
            event = replace(event, received_at=received_at)
        reply = Reply()
        try:
            reply = self._run_features(event, deadline)
        except Exception as error:  # The store could not be opened, so no feature could run.
            self.failures.report(error)
            self.judges.couriers.dismiss(event.key)
        if not event.is_heard or deadline.has_passed:
            return ""
        return self.host.render(event, reply + Reply(notices=self.failures.take()))

    def _run_features(self, event: Event, deadline: Deadline) -> Reply:
        self._latest_folder = event.folder
        project = self.projects.get(event.folder)
        conversation = self.conversations.get(event.conversation)
        hook = Hook(event, project, conversation, deadline)
        reply = Reply()
        for entry in self.features.enabled(hook.settings, self.home):
            with conversation.reporting_failure_of(entry.activity):
                reply += self.features.get(entry).handle(hook, hook.budget.after(reply.context))
        self.jobs.start_after_reply(hook.deferred)
        if event.is_heard and not deadline.has_passed:
            waiting = Reply(notices=conversation.take_notices(project.db, self.host.is_headless()))
            # A command's result comes last, after that of any earlier one which it undoes.
            reply = waiting + reply if hook.own_command else reply + waiting
        elif hook.own_command and reply.notices:  # The user is owed the result, however late.
            hook.tell_once(f"command at {event.received_at}", "\n".join(reply.notices))
        return reply

    def meet_courier(self, payload: Payload, deadline: Deadline) -> str:
        """Take what the module inside the host brings, and give it the judge's next question, if one comes."""
        visit, couriers = self.host.parse_visit(payload), self.judges.couriers
        if visit is None:
            return ""
        couriers.note_visit()
        if visit.tools is None:
            couriers.accept(visit.errand_id, visit.result)
            errand = couriers.next_errand(visit.hook_key, deadline.allows(math.inf))
            return json.dumps(errand) if errand else ""
        if folder := self._latest_folder:
            tools = visit.tools
            self.jobs.start(lambda: self.projects.get(folder).take_live_tools(tools, visit.is_after_turn))
        return ""

    def warm_up(self) -> None:
        """Get ready for the first prompt, where the project is known before it."""
        host_process()
        if self.host.may_send_couriers:
            self.judges.couriers.expect()
        if folder := self.host.startup_folder():
            self.jobs.start(lambda: self._prepare(folder))

    def _prepare(self, folder: Path) -> None:
        project = self.projects.get(folder)
        for entry in self.features.enabled(project.settings, self.home):
            self.jobs.start(partial(self.features.get(entry).prepare, project))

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
        project = self.projects.get(self._latest_folder)
        retention.tidy_if_writable(project.db)
        return project

    def close(self, seconds: float) -> None:
        """Give a verdict in flight this long to be stored."""
        self.jobs.announce_end()
        self.judges.couriers.close()
        self.jobs.finish(seconds)
        self.judges.close()
