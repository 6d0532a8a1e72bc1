"""Reads a host's past conversations into records, adds them up, and puts likely misses to the judge."""

import hashlib
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from anyio import to_thread
from pydantic import BaseModel

from spotter.audit.pipeline import Auditor, JudgeFailed, request_from_text
from spotter.catalog.disk import stamp_of
from spotter.catalog.sources import Group, group_of
from spotter.events import Call
from spotter.hosts.prompts import is_bare_follow_up
from spotter.hosts.turns import PastConversation, PastTurn, TurnReader, last_exchanges
from spotter.judges.base import NoVerdictError
from spotter.judges.registry import GuardedJudge
from spotter.model import Tool
from spotter.project import Project
from spotter.rank.index import Index
from spotter.rank.profiles import do_same_job
from spotter.store import caches
from spotter.store.mutes import Pauses, all_pauses, pauses_of
from spotter.store.retention import DAY
from spotter.support.errors import SpotterError
from spotter.support.files import version
from spotter.support.text import valid_unicode

Progress = Callable[[int, int], None]
"""Gets how many conversations are done, and of how many, whenever one has to be read."""

MAX_CALLS = 100


class ToolUse(NamedTuple):
    key: str
    at: float
    label: str


class LikelyMiss(NamedTuple):
    """Local ranking is sure that this tool fitted the prompt, and it was not called."""

    turn: str
    at: float
    offset: int
    label: str


class Record(BaseModel):
    prompts_at: list[float] = []
    uses: list[ToolUse] = []
    candidates: list[LikelyMiss] = []
    damage: dict[str, str] = {}
    """By path."""


class Recorder:
    """Turns the conversations of one catalog into records of uses and likely misses."""

    def __init__(self, project: Project, since: float) -> None:
        self.project = project
        self.snapshot = project.catalog.snapshot
        self._since = since
        self._guidance = project.guidance.load(self.snapshot.tools).guidance

    def stored(self, conversation: PastConversation) -> Record | None:
        stored = caches.load_past_record(
            self.project.db, conversation.transcript, self._stamp(conversation), self._since
        )
        return None if stored is None else Record.model_validate_json(stored)

    async def read(self, conversation: PastConversation) -> Record:
        stamp = self._stamp(conversation)  # Before reading, so that what is written meanwhile counts as a change.
        auditor = Auditor.of(self.project, await self.project.build_index())
        record = await to_thread.run_sync(self._read, conversation, auditor)
        caches.save_past_record(self.project.db, conversation.transcript, stamp, self._since, record.model_dump_json())
        return record

    def _read(self, conversation: PastConversation, auditor: Auditor) -> Record:
        record = Record()
        reader = TurnReader(self.project.host)
        open_candidate: LikelyMiss | None = None
        for turn in reader.turns(conversation):
            uses = self._uses(turn)
            record.uses += uses
            if not is_bare_follow_up(turn.prompt):
                open_candidate = None
            elif open_candidate and any(use.label == open_candidate.label for use in uses):
                record.candidates.remove(open_candidate)  # The agent only asked first, and was told to go ahead.
                open_candidate = None
            if turn.at < self._since:
                continue
            record.prompts_at.append(turn.at)
            if turn.is_answered and (missed := self._missed(turn, auditor)):
                open_candidate = LikelyMiss(valid_unicode(turn.key), turn.at, turn.offset, missed.label)
                record.candidates.append(open_candidate)
        record.damage = {valid_unicode(str(path)): why for path, why in reader.damage.items()}
        return record

    def _uses(self, turn: PastTurn) -> list[ToolUse]:
        uses: list[ToolUse] = []
        for use in turn.uses:
            for label in filter(None, map(self._label, self._with_what_it_brings(use.call))):
                is_loaded_already = label.startswith("skill:") and any(other.label == label for other in uses)
                if not is_loaded_already:
                    uses.append(ToolUse(valid_unicode(use.key), use.at, valid_unicode(label)))
        return uses

    def _with_what_it_brings(self, call: Call) -> list[Call]:
        tool = self.project.host.resolve(call, self.snapshot.tools)
        return [call, *self.project.host.brought_in_by(tool)] if tool else [call]

    def _label(self, call: Call) -> str:
        """The label of what a call used. A plugin's command that only the user can run counts, though in no catalog."""
        if tool := self.project.host.resolve(call, self.snapshot.tools):
            return tool.label
        if any(call.name.startswith(f"{plugin.name}:") for plugin in self.snapshot.discovery.plugins):
            return f"{call.kind}:{call.name}"
        return ""

    def _missed(self, turn: PastTurn, auditor: Auditor) -> Tool | None:
        advice = auditor.rank(request_from_text(turn.prompt)).advice
        if not advice:
            return None
        tool = advice[0].tool
        calls = [call for use in turn.uses for call in self._with_what_it_brings(use.call)]
        called = self.project.host.tools_called(calls, self.snapshot.tools)
        if tool in called or not _was_installed(tool, turn):
            return None
        if any(do_same_job(tool, other) for other in called):
            return None
        return tool

    def _stamp(self, conversation: PastConversation) -> str:
        files = (conversation.transcript, *sorted(conversation.sub_agents))
        return _digest([self._catalog_digest, *(stamp_of(str(file)) for file in files)])

    @cached_property
    def _catalog_digest(self) -> str:
        tools = sorted((tool.label, tool.description) for tool in self.snapshot.tools)
        rules = [(rule.occasion, [tool.label for tool in rule.tools]) for rule in self._guidance.rules]
        guidance = rules, self._guidance.sentences, sorted(self._guidance.muted)
        return _digest([version(), tools, guidance])


def _was_installed(tool: Tool, turn: PastTurn) -> bool:
    """Whether the tool was there then: by the transcript's listing, or else by the age of its file."""
    shown = turn.shown.get(tool.kind)
    if shown is not None:
        server_prefix = tool.id.rpartition("__")[0]
        if tool.id in shown or server_prefix in shown:
            return True
        if tool.kind != "mcp" or tool.deferred:  # A tool that is always loaded is in no listing.
            return False
    try:
        return bool(tool.source) and Path(tool.source).stat().st_mtime <= turn.at
    except OSError:
        return False


def _digest(parts: list[object]) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


class Installed(NamedTuple):
    group: Group
    label: str


class PastMiss(NamedTuple):
    candidate: LikelyMiss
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
    """Reads past conversations into `scan`. If `read` is cancelled, the rest count as unread."""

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
            installed = self._add_tools(recorder)
            plugins = {one.name: Group("plugin", one.name, one.id) for one in recorder.snapshot.discovery.plugins}
            rules = project.controls()
            unmuted = {tool.label: tool for tool in recorder.snapshot.tools if not any(r.mutes(tool) for r in rules)}
            for conversation in conversations:
                record = recorder.stored(conversation)
                if record is None:
                    progress(total - self.scan.unread + 1, total)
                    record = await recorder.read(conversation)
                self._add_prompts(record)
                self._add_uses(record, installed, plugins)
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
        tools = recorder.snapshot.tools
        discovery = recorder.snapshot.discovery
        installed = {tool.label: Installed(group_of(tool, discovery), tool.label) for tool in tools}
        tokens = recorder.project.host.context_tokens(tools)
        for tool in tools:
            self.scan.tools.setdefault(installed[tool.label], tool)
            self.scan.tokens.setdefault(installed[tool.label], tokens.get(tool.label, 0))
        return installed

    def _add_prompts(self, record: Record) -> None:
        prompts_at = [at for at in record.prompts_at if at >= self._since]
        self.scan.prompts_at.update(prompts_at)
        self.scan.conversations += bool(prompts_at)
        self.scan.damage |= record.damage

    def _add_uses(self, record: Record, installed: dict[str, Installed], plugins: dict[str, Group]) -> None:
        for use in record.uses:
            item = installed.get(use.label)
            if item is None and (plugin := plugins.get(use.label.split(":")[1])):
                item = Installed(plugin, use.label)
            if item and use.at >= self._since:
                self.scan.uses[item][use.key] = use.at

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
        return pauses_of(project.db, project.checkouts, conversation.key)
    return all_pauses(project.db)  # Its folder is gone, so its project is unknown.


def unjudged(scan: Scan) -> list[PastMiss]:
    """The candidates that one run would put to the judge: the latest, each project's together."""
    db = scan.project.db
    waiting = [
        miss for turn, miss in scan.misses.items() if caches.load_past_verdict(db, turn, miss.tool.label) is None
    ]
    latest = sorted(waiting, key=lambda miss: -miss.candidate.at)[:MAX_CALLS]
    return sorted(latest, key=lambda miss: miss.folder)


def required_judge(project: Project) -> GuardedJudge:
    if judge := project.judge():
        return judge
    raise SpotterError(f"The judge is turned off. Set `judge` in {project.home / 'config.toml'}, or go without it.")


async def confirm(scan: Scan, progress: Progress) -> None:
    """Put candidates to the judge, and store each verdict. One that it declines stays. A failure is raised."""
    judge = required_judge(scan.project)
    project = scan.project
    index: Index | None = None
    misses = unjudged(scan)
    for done, miss in enumerate(misses, start=1):
        if miss.folder != project.folder:
            project = scan.project.at(miss.folder)
            index = None
        index = index or await project.full_index()
        prompt = TurnReader(project.host).prompt_at(miss.transcript, miss.candidate.offset)
        earlier = miss.pauses.exclude_from(
            await to_thread.run_sync(last_exchanges, project.host, miss.transcript, miss.candidate.offset)
        )
        request = replace(request_from_text(prompt), earlier=earlier, follows_open_work=bool(earlier))
        outcome = await Auditor.of(project, index).audit(request, judge)
        if isinstance(outcome, JudgeFailed):
            if isinstance(outcome.error, NoVerdictError):
                continue
            raise SpotterError(f"{outcome.error} The rest stay candidates.")
        is_confirmed = any(tool.label == miss.tool.label for advice in outcome.advice for tool in advice.steps)
        caches.save_past_verdict(project.db, miss.candidate.turn, miss.tool.label, is_confirmed)
        progress(done, len(misses))
