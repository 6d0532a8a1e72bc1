"""Goes through one host's past conversations, and adds up their records."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from anyio import to_thread

from spotter.admin.history.records import Candidate, Record, Recorder
from spotter.catalog.groups import Group, group_of
from spotter.hosts.turns import PastConversation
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
    """If `read` is cancelled, `scan` holds what was read so far, and counts the rest as unread."""

    def __init__(self, project: Project, since: float) -> None:
        self.scan = Scan(project)
        self._project = project
        self._since = since
        self._by_folder: dict[Path, list[PastConversation]] = {project.folder: []}
        """By the folder whose catalog they are read with."""

    @classmethod
    async def open(cls, project: Project, days: int, everywhere: bool) -> Self:
        scanner = cls(project, time.time() - days * DAY)
        checkouts = () if everywhere else project.checkouts
        found = await to_thread.run_sync(lambda: list(project.host.past_conversations(scanner._since, checkouts)))
        for conversation in found:
            scanner._add_conversation(conversation, everywhere)
        scanner.scan.unread = sum(map(len, scanner._by_folder.values()))
        return scanner

    async def read(self, progress: Progress) -> None:
        total = self.scan.unread
        for folder, conversations in self._by_folder.items():
            project = self._project if folder == self._project.folder else self._project.at(folder)
            await project.catalog.update()
            recorder = Recorder(project, self._since)
            places = self._add_tools(recorder)
            plugins = {one.name: Group("plugin", one.name, one.id) for one in recorder.snapshot.discovery.plugins}
            rules = project.rules()
            unmuted = {tool.label: tool for tool in recorder.snapshot.tools if not any(r.mutes(tool) for r in rules)}
            for conversation in conversations:
                record = recorder.stored(conversation)
                if record is None:
                    progress(total - self.scan.unread + 1, total)
                    record = await recorder.read(conversation)
                self._add_prompts(record)
                self._add_uses(record, places, plugins)
                self._add_misses(record, conversation, project, unmuted)
                self.scan.unread -= 1

    def _add_conversation(self, conversation: PastConversation, everywhere: bool) -> None:
        project = self._project
        if conversation.folder is None:
            self.scan.damage[str(conversation.transcript)] = "it is damaged or unreadable, and was skipped"
        elif conversation.is_within(project.checkouts):
            self._by_folder[project.folder].append(conversation)
        elif everywhere and conversation.folder.is_dir():
            self._by_folder.setdefault(conversation.folder, []).append(conversation)
        elif everywhere:  # It may have been one of this project's worktrees.
            self._by_folder[project.folder].append(conversation)

    def _add_tools(self, recorder: Recorder) -> dict[str, Installed]:
        tools, discovery = recorder.snapshot.tools, recorder.snapshot.discovery
        places = {tool.label: Installed(group_of(tool, discovery), tool.label) for tool in tools}
        tokens = recorder.project.host.context_tokens(tools)
        for tool in tools:
            self.scan.tools.setdefault(places[tool.label], tool)
            self.scan.tokens.setdefault(places[tool.label], tokens.get(tool.label, 0))
        return places

    def _add_prompts(self, record: Record) -> None:
        prompts_at = [at for at in record.prompts_at if at >= self._since]
        self.scan.prompts_at.update(prompts_at)
        self.scan.conversations += bool(prompts_at)
        self.scan.damage |= record.damage

    def _add_uses(self, record: Record, places: dict[str, Installed], plugins: dict[str, Group]) -> None:
        for use in record.uses:
            place = places.get(use.label)
            if place is None and (plugin := plugins.get(use.label.split(":")[1])):
                place = Installed(plugin, use.label)
            if place and use.at >= self._since:
                self.scan.uses[place][use.key] = use.at

    def _add_misses(
        self, record: Record, conversation: PastConversation, project: Project, unmuted: dict[str, Tool]
    ) -> None:
        paused = _pauses_for(conversation, project)
        for candidate in record.candidates:
            if candidate.label in unmuted and candidate.at >= self._since and not paused.cover(candidate.at):
                tool = unmuted[candidate.label]
                self.scan.misses[candidate.turn] = PastMiss(
                    candidate, tool, conversation.transcript, project.folder, paused
                )


def _pauses_for(conversation: PastConversation, project: Project) -> Pauses:
    if conversation.is_within(project.checkouts):
        return pauses.of_projects(project.db, project.checkouts, conversation.key)
    return pauses.of_every_project(project.db)  # Its folder is gone, so its project is unknown.
