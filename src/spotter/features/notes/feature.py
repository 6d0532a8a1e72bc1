"""What each event of a conversation means for the notes."""

import threading
from pathlib import Path

from spotter.command_line import command
from spotter.events import CallResult, PromptSubmitted, Reply, ToolFailed, ToolsCalled
from spotter.features.notes import wording
from spotter.features.notes.calls import SeenCalls
from spotter.features.notes.library import Library
from spotter.features.notes.matcher import MAX_NOTES, Matcher, Query
from spotter.features.notes.shelf import Note, Places
from spotter.hook import Feature, Hook
from spotter.hosts import prompts
from spotter.project import Project
from spotter.store import once
from spotter.support.budget import Budget
from spotter.support.text import one_line

WAIT_SECONDS = 1.5


class Notes(Feature):
    def __init__(self) -> None:
        self._libraries: dict[Path, Library] = {}
        self._lock = threading.Lock()

    def prepare(self, project: Project) -> None:
        self._library(project).prepare(Places.of(project.home, project.root, project.settings))

    def handle(self, hook: Hook, budget: Budget) -> Reply:
        if hook.is_paused:
            return Reply()
        match event := hook.event:
            case PromptSubmitted() if not prompts.is_machine_text(event.prompt) and prompts.is_request(
                hook.typed.in_full
            ):
                found = self._matcher(hook).surfacing(Query(hook.typed.in_full))
                return _show(hook, found, "request", budget)
            case ToolFailed():
                with hook.conversation.lock:
                    hook.conversation.state(SeenCalls).expect_failure(event.call_id)
            case ToolsCalled():
                return self._on_results(hook, event.read_results(), budget)
        return Reply()

    def _on_results(self, hook: Hook, results: list[CallResult], budget: Budget) -> Reply:
        seen = hook.conversation.state(SeenCalls)
        with hook.conversation.lock:
            results = seen.take_new(results)
        results = [result for result in results if not result.tool.startswith(hook.host.own_tool_prefix)]
        found: list[Note] = []
        suggestion = Reply()
        for result in results:
            notes = []
            if result.state == "failed" and result.output.strip():
                notes = self._matcher(hook).surfacing(Query(result.output, result.action))
            found += notes
            with hook.conversation.lock:
                struggle = seen.struggles_of(hook.event.agent).follow(result, has_note=bool(notes))
            if struggle and not suggestion.context and _is_first_time(hook, f"struggle {struggle.signature}"):
                suggestion = wording.suggest_recording(hook.host, struggle)
        return _show(hook, found, "error", budget.after(suggestion.context)) + suggestion

    def _library(self, project: Project) -> Library:
        with self._lock:
            if project.folder not in self._libraries:
                self._libraries[project.folder] = Library(project.jobs)
            return self._libraries[project.folder]

    def _matcher(self, hook: Hook) -> Matcher:
        library = self._library(hook.project)
        places = Places.of(hook.project.home, hook.project.root, hook.settings)
        matcher = library.matcher(places, hook.deadline.allows(WAIT_SECONDS))
        if library.shelf and library.shelf.problems:
            first, *others = library.shelf.problems
            text = f"Spotter: {one_line(first)}"
            if others:
                text += f" {command('notes list')} shows {len(others)} more."
            hook.tell_once_in_all(text, text)
        return matcher


def _show(hook: Hook, found: list[Note], occasion: str, budget: Budget) -> Reply:
    shown: list[Note] = []
    for note in found:
        if len(shown) < MAX_NOTES and not hook.deadline.has_passed and _is_first_time(hook, f"note {note.id}"):
            shown.append(note)
    if not shown:
        return Reply()
    return wording.recall(hook.host, shown, occasion, budget)


def _is_first_time(hook: Hook, topic: str) -> bool:
    return once.claim(hook.db, hook.event.conversation, f"{topic} {hook.event.agent}")
