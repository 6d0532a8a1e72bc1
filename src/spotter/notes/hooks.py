"""What each event of a conversation means for the notes."""

from pathlib import Path

from anyio import to_thread

from spotter.command_line import command
from spotter.events import CallResult, PromptSubmitted, Reply, ToolFailed, ToolsCalled
from spotter.hook import Hook
from spotter.hosts import prompts
from spotter.notes import wording
from spotter.notes.calls import SeenCalls
from spotter.notes.matcher import MAX_NOTES, Matcher, Query
from spotter.notes.shelf import Note, Places, Shelf
from spotter.project import Project
from spotter.store import once
from spotter.support.budget import Budget
from spotter.support.tasks import Task, Tasks, is_running
from spotter.support.text import one_line

WAIT_SECONDS = 1.5


class Library:
    """Keeps a matcher current with the folders, without making a hook wait for slow work."""

    def __init__(self, tasks: Tasks) -> None:
        self.shelf: Shelf | None = None
        self.matcher = Matcher(())
        self._tasks = tasks
        self._reading: Task | None = None
        self._was_waited_for = False

    def prepare(self, places: Places) -> None:
        if self._reading and is_running(self._reading):
            return
        if not self.shelf or not self.shelf.is_current(places):
            self._was_waited_for = False
            self._reading = self._tasks.start(self._read, places)

    async def wait(self) -> None:
        """Only one hook waits for each reading. Until it ends, notes are matched as they were."""
        if self._reading and not self._was_waited_for:
            self._was_waited_for = True
            await self._reading.wait()

    async def _read(self, places: Places) -> None:
        shelf = await to_thread.run_sync(Shelf, places)
        self.matcher = await to_thread.run_sync(Matcher, shelf.notes)
        self.shelf = shelf


class Notes:
    def __init__(self) -> None:
        self._libraries: dict[Path, Library] = {}

    def prepare(self, project: Project) -> None:
        self._library(project).prepare(Places.of(project.home, project.root, project.settings))

    async def handle(self, hook: Hook, budget: Budget) -> Reply:
        if hook.is_paused:
            return Reply()
        match event := hook.event:
            case PromptSubmitted() if not prompts.is_machine_text(event.prompt) and prompts.is_request(
                hook.typed.in_full
            ):
                matcher = await self._matcher(hook)
                found = matcher.surfacing(Query(hook.typed.in_full))
                return _show(hook, found, "request", budget)
            case ToolFailed():
                hook.conversation.state(SeenCalls).expect_failure(event.call_id)
            case ToolsCalled():
                return await self._on_results(hook, await to_thread.run_sync(event.read_results), budget)
        return Reply()

    async def _on_results(self, hook: Hook, results: list[CallResult], budget: Budget) -> Reply:
        seen = hook.conversation.state(SeenCalls)
        results = seen.take_new(results)
        results = [result for result in results if not result.tool.startswith(hook.host.own_tool_prefix)]
        found: list[Note] = []
        suggestion = Reply()
        for result in results:
            notes = []
            if result.state == "failed" and result.output.strip():
                matcher = await self._matcher(hook)
                notes = matcher.surfacing(Query(result.output, result.action))
            found += notes
            struggle = seen.struggles_of(hook.event.agent).follow(result, has_note=bool(notes))
            if struggle and not suggestion.context and _is_first_time(hook, f"struggle {struggle.signature}"):
                suggestion = wording.suggest_recording(hook.host, struggle)
        return _show(hook, found, "error", budget.after(suggestion.context)) + suggestion

    def _library(self, project: Project) -> Library:
        if project.folder not in self._libraries:
            self._libraries[project.folder] = Library(project.tasks)
        return self._libraries[project.folder]

    async def _matcher(self, hook: Hook) -> Matcher:
        library = self._library(hook.project)
        places = Places.of(hook.project.home, hook.project.root, hook.settings)
        library.prepare(places)
        with hook.wait_at_most(WAIT_SECONDS):
            await library.wait()
        if library.shelf and library.shelf.problems:
            first, *others = library.shelf.problems
            text = f"Spotter: {one_line(first)}"
            if others:
                text += f" {command('notes list')} shows {len(others)} more."
            hook.tell_once_in_all(text, text)
        return library.matcher


def _show(hook: Hook, found: list[Note], occasion: str, budget: Budget) -> Reply:
    shown: list[Note] = []
    for note in found:
        if len(shown) < MAX_NOTES and not hook.is_late and _is_first_time(hook, f"note {note.id}"):
            shown.append(note)
    if not shown:
        return Reply()
    return wording.recall(hook.host, shown, occasion, budget)


def _is_first_time(hook: Hook, topic: str) -> bool:
    return once.claim(hook.db, hook.event.conversation, f"{topic} {hook.event.agent}")
