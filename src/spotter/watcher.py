"""The hook entry point: the one place that catches everything, so that the turn always goes on."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from spotter import typed_commands
from spotter.audit.auditor import Auditor
from spotter.audit.pacing import Patience
from spotter.audit.scene import Scene
from spotter.audit.workspace import Workspace
from spotter.background import HOST_FIRST_SECONDS, Background
from spotter.conversation import Conversations
from spotter.errors import SpotterError
from spotter.events import Event, PromptSubmitted, Reply, ToolFailed, ToolsCalled, TurnEnded
from spotter.hosts.base import Host
from spotter.hosts.process import host_process
from spotter.project import Project
from spotter.rank.shared_model import SharedModel
from spotter.room import Room
from spotter.second_pass.dispatch import send_new_findings
from spotter.settings import load_settings
from spotter.store import notices, retention
from spotter.store.database import Database
from spotter.store.presence import Presence

if TYPE_CHECKING:  # Loaded only when they are turned on.
    from spotter.handoff.keeper import Keeper
    from spotter.notes.reminder import Reminder

log = logging.getLogger(__name__)

TIDY_SECONDS = 3600
AUDIT = "an audit"


class Watcher:
    def __init__(self, host: Host, home: Path) -> None:
        self.host, self.home = host, home
        self.background = Background(self._note_failure)
        self._opening = threading.RLock()
        self._opened: tuple[Database, Auditor] | None = None
        self._presence = Presence(host.name)
        self._folder = host.startup_folder()
        self.conversations = Conversations()
        self._model: SharedModel | None = None
        self._tidy_at = 0.0
        self._workspaces: dict[Path, Workspace] = {}
        self._reminder: Reminder | None = None
        self._keeper: Keeper | None = None
        # In memory, because the store may be what failed.
        self._failures_seen: set[str] = set()
        self._failures_to_tell: list[str] = []

    def warm_up(self) -> None:
        host_process()
        if folder := self.host.startup_folder():
            self.background.start(lambda: self._prepare(folder))

    def handle(self, payload: Mapping[str, object], patience: Patience | None = None) -> str:
        """Answer one hook, in the host's own format."""
        reply, is_unseen = Reply(), bool(payload.get("unseen"))
        try:
            if event := self.host.parse(payload):
                reply = self._handle(event, patience or Patience(), is_unseen)
        except Exception as error:
            self._note_failure(error)
        if is_unseen:
            return ""
        failures, self._failures_to_tell = self._failures_to_tell, []
        return self.host.render(payload, reply + Reply(notices=tuple(failures)))

    def workspace(self, folder: Path) -> Workspace:
        with self._opening:
            if folder not in self._workspaces:
                db = self._open()[0]
                self._model = self._model or SharedModel(db)
                self._workspaces[folder] = Workspace(db, self.host, folder, self._model, self.background)
                self._workspaces[folder].catch_up(None)
            return self._workspaces[folder]

    def current(self) -> tuple[Project, Workspace]:
        """For the user's tools, which are called with no word of the project."""
        if self._folder is None:
            raise SpotterError("No hook has reached Spotter yet, so the project is unknown. Run `spotter doctor`.")
        db, workspace = self._open()[0], self.workspace(self._folder)
        retention.tidy(db)
        return Project(db, self.host, workspace.catalog, load_settings(self.home)), workspace

    @property
    def reminder(self) -> "Reminder":
        from spotter.notes.reminder import Reminder

        with self._opening:
            self._reminder = self._reminder or Reminder(self.background)
            return self._reminder

    @property
    def keeper(self) -> "Keeper":
        from spotter.handoff.archive import open_archive
        from spotter.handoff.keeper import Keeper

        with self._opening:
            if self._keeper is None:
                self._keeper = Keeper(open_archive(self.home, self._tell_of_store), self.host, self.background)
            return self._keeper

    def _prepare(self, folder: Path) -> None:
        workspace, settings = self.workspace(folder), load_settings(self.home).settings
        if settings.notes:
            self.reminder.prepare(workspace, self.home, settings)

    def _handle(self, event: Event, patience: Patience, is_unseen: bool) -> Reply:
        db, auditor = self._open()
        self._folder, conversation = event.folder, self.conversations.get(event.conversation)
        workspace, loaded = self.workspace(event.folder), load_settings(self.home)
        if isinstance(event, PromptSubmitted):
            tools = workspace.tools_for_prompt(event.transcript)
        else:
            tools = workspace.catalog.last_snapshot().tools
        scene = Scene(db, self.host, workspace, conversation, event, loaded.settings, tools, patience)
        for problem in loaded.problems:
            scene.tell_once(problem, f"Spotter: {problem}")
        self._presence.note(db, workspace.project, event)
        reply = self._gather(scene, auditor)
        if scene.afterwards or (loaded.settings.codex_risk_check and not isinstance(event, ToolsCalled | ToolFailed)):
            self.background.start(lambda: self._follow_up(scene), after=HOST_FIRST_SECONDS)
        if isinstance(event, TurnEnded) or (isinstance(event, ToolsCalled) and not workspace.follows(event.transcript)):
            workspace.catch_up(event.transcript)
        is_heard = not patience.has_run_out and not is_unseen
        return reply + Reply(notices=tuple(notices.take(db, event.conversation)) if is_heard else ())

    def _gather(self, scene: Scene, auditor: Auditor) -> Reply:
        """Each part gets the room that the earlier ones left, and fails alone."""
        parts: dict[str, Callable[[Room], Reply]] = {AUDIT: lambda _: typed_commands.run(scene) + auditor.handle(scene)}
        if scene.settings.notes:
            parts["a look at your notes"] = lambda room: self.reminder.handle(scene, room)
        if scene.settings.handoff:
            parts["a step of the handoff"] = lambda room: self.keeper.handle(scene, room)
        reply = Reply()
        for job, part in parts.items():
            try:
                reply += part(Room(self.host.context_size).after(reply.context))
            except Exception as error:
                self._note_failure(error, job)
        return reply

    def _follow_up(self, scene: Scene) -> None:
        for job in scene.afterwards:
            job()
        if scene.settings.codex_risk_check:
            send_new_findings(scene.db, scene.settings, self.host.name, scene.event)

    def _open(self) -> tuple[Database, Auditor]:
        with self._opening:
            if self._opened is None:
                db = Database(self.home, self._tell_of_store)
                self._opened = db, Auditor(db, self.background)
            db = self._opened[0]
            db.follow_replacement()
            if time.monotonic() > self._tidy_at:
                self._tidy_at = time.monotonic() + TIDY_SECONDS
                self.background.start(lambda: self._tidy(db))
            return self._opened

    def _tidy(self, db: Database) -> None:
        retention.tidy(db)
        if (self.home / retention.ARCHIVE).exists():  # It expires even when the handoff is off again.
            from spotter.handoff import archive

            with closing(archive.open_archive(self.home, self._tell_of_store)) as opened:
                archive.tidy(opened)

    def _tell_of_store(self, text: str) -> None:
        self._tell_once(f"Spotter: {text}")

    def _note_failure(self, error: Exception, job: str = AUDIT) -> None:
        log.error("failed", exc_info=error)
        if isinstance(error, SpotterError):
            text = f"Spotter cannot audit: {error}" if job == AUDIT else f"Spotter skipped {job}: {error}"
        elif isinstance(error, sqlite3.Error):
            text = f"Spotter cannot use its database ({error}). Check the disk and the .db files in {self.home}."
        elif isinstance(error, OSError):
            text = f"Spotter skipped {job} ({error.strerror}). Check the disk, and that {self.home} is writable."
        else:
            log_path = self.home / "logs" / "worker.log"
            text = f"Spotter skipped {job} after an unexpected {type(error).__name__}. Details are in {log_path}."
        self._tell_once(text)

    def _tell_once(self, text: str) -> None:
        if text not in self._failures_seen:
            self._failures_seen.add(text)
            self._failures_to_tell.append(text)
