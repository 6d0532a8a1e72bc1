"""Goes through one host's past conversations, and adds up their records."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from spotter.admin.history.records import Candidate, Record, Recorder
from spotter.catalog.groups import Group, group_of
from spotter.hosts.past import PastConversation
from spotter.model import Tool
from spotter.project import Project
from spotter.store import pauses
from spotter.store.pauses import Pauses
from spotter.store.retention import DAY

Progress = Callable[[int, int], None]
"""Gets how many conversations are done, and of how many, whenever one has to be read."""


class Installed(NamedTuple):
    group: Group
    label: str


class PastMiss(NamedTuple):
    candidate: Candidate
    tool: Tool
    transcript: Path
    folder: Path
    pauses: Pauses


@dataclass
class Scan:
    project: Project
    tools: dict[Installed, Tool] = field(default_factory=dict)
    tokens: dict[Installed, float] = field(default_factory=dict)
    uses: dict[Installed, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    """The time of each, by its key."""
    misses: dict[str, PastMiss] = field(default_factory=dict)
    """By turn."""
    prompts_at: set[float] = field(default_factory=set)
    conversations: int = 0
    unread: int = 0
    damage: dict[str, str] = field(default_factory=dict)


class Scanner:
    def __init__(self, project: Project, days: int, progress: Progress, should_stop: Callable[[], bool]) -> None:
        self._project = project
        self._progress, self._should_stop = progress, should_stop
        self._since = time.time() - days * DAY
        self._scan = Scan(project)
        self._done = self._total = 0

    def scan(self, everywhere: bool) -> Scan:
        by_folder = self._conversations_by_folder(everywhere)
        self._total = sum(map(len, by_folder.values()))
        for folder, conversations in by_folder.items():
            if folder != self._project.folder and self._should_stop():  # Even its catalog may be slow to get.
                self._scan.unread += len(conversations)
                continue
            project = self._project if folder == self._project.folder else self._project.at(folder)
            self._add_project(Recorder(project, self._since), conversations)
        return self._scan

    def _conversations_by_folder(self, everywhere: bool) -> dict[Path, list[PastConversation]]:
        """By the folder whose catalog they are read with."""
        project = self._project
        by_folder: dict[Path, list[PastConversation]] = {project.folder: []}
        for conversation in project.host.past_conversations(self._since, () if everywhere else project.checkouts):
            if conversation.folder is None:
                self._scan.damage[str(conversation.transcript)] = "it is damaged or unreadable, and was skipped"
            elif conversation.is_within(project.checkouts):
                by_folder[project.folder].append(conversation)
            elif everywhere and conversation.folder.is_dir():
                by_folder.setdefault(conversation.folder, []).append(conversation)
            elif everywhere:  # It may have been one of this project's worktrees.
                by_folder[project.folder].append(conversation)
        return by_folder

    def _add_project(self, recorder: Recorder, conversations: Iterable[PastConversation]) -> None:
        tools, discovery = recorder.snapshot.tools, recorder.snapshot.discovery
        places = {tool.label: Installed(group_of(tool, discovery), tool.label) for tool in tools}
        tokens = recorder.project.host.context_tokens(tools)
        for tool in tools:
            self._scan.tools.setdefault(places[tool.label], tool)
            self._scan.tokens.setdefault(places[tool.label], tokens.get(tool.label, 0))
        plugins = {plugin.name: Group("plugin", plugin.name, plugin.id) for plugin in discovery.plugins}
        rules = recorder.project.rules()
        unmuted = {tool.label: tool for tool in tools if not any(rule.mutes(tool) for rule in rules)}
        for conversation in conversations:
            if record := self._record(recorder, conversation):
                self._add_uses(record, places, plugins)
                self._add_misses(record, conversation, recorder.project, unmuted)

    def _record(self, recorder: Recorder, conversation: PastConversation) -> Record | None:
        self._done += 1
        record = recorder.stored(conversation)
        if record is None and self._should_stop():
            self._scan.unread += 1
            return None
        if record is None:
            self._progress(self._done, self._total)
            record = recorder.read(conversation)
        prompts_at = [at for at in record.prompts_at if at >= self._since]
        self._scan.prompts_at.update(prompts_at)
        self._scan.conversations += bool(prompts_at)
        self._scan.damage |= record.damage
        return record

    def _add_uses(self, record: Record, places: dict[str, Installed], plugins: dict[str, Group]) -> None:
        for use in record.uses:
            place = places.get(use.label)
            if place is None and (plugin := plugins.get(use.label.split(":")[1])):
                place = Installed(plugin, use.label)
            if place and use.at >= self._since:
                self._scan.uses[place][use.key] = use.at

    def _add_misses(
        self, record: Record, conversation: PastConversation, project: Project, unmuted: dict[str, Tool]
    ) -> None:
        paused = _pauses_for(conversation, project)
        for candidate in record.candidates:
            if candidate.label in unmuted and candidate.at >= self._since and not paused.cover(candidate.at):
                tool = unmuted[candidate.label]
                self._scan.misses[candidate.turn] = PastMiss(
                    candidate, tool, conversation.transcript, project.folder, paused
                )


def _pauses_for(conversation: PastConversation, project: Project) -> Pauses:
    if conversation.is_within(project.checkouts):
        return pauses.of_projects(project.db, project.checkouts, conversation.key)
    return pauses.of_every_project(project.db)  # Its folder is gone, so its project is unknown.
