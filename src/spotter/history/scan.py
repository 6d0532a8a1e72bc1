"""Combines a host's past conversations with the audits made at the time, and has the judge check likely misses."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

import anyio
from anyio import to_thread

from spotter.audit.learning import backfill
from spotter.audit.pipeline import Auditor, JudgeFailed, request_from_text
from spotter.catalog.sources import Discovery, Group, group_of
from spotter.history.records import PastPrompt, Record, Recorder
from spotter.hosts.base import Host
from spotter.judges.base import NoVerdictError
from spotter.judges.registry import GuardedJudge
from spotter.model import ProjectRule, Tool
from spotter.project import Project
from spotter.rank.index import Index
from spotter.rank.profiles import is_served
from spotter.store import caches, presence, verdicts
from spotter.store.mutes import Pauses, all_pauses, pauses_of
from spotter.store.retention import DAY
from spotter.store.verdicts import LiveAudit
from spotter.support.errors import SpotterError
from spotter.support.tasks import HOST_FIRST_SECONDS, Progress
from spotter.transcripts.base import PastConversation
from spotter.transcripts.turns import UNKNOWN_FORMAT, TurnReader, last_exchanges

MAX_CALLS = 100
HOOK_SECONDS = 30  # An audit may precede its prompt by this much: Codex logs a prompt after its hook answers.


class Installed(NamedTuple):
    group: Group
    label: str


class PastMiss(NamedTuple):
    prompt: PastPrompt
    tool: Tool
    was_judged_live: bool
    transcript: Path
    folder: Path
    pauses: Pauses


@dataclass
class Tenure:
    """How long a tool is known to have been installed, and for how many prompts."""

    file_date: float = math.inf
    first_prompt_at: float = math.inf
    prompts: int = 0
    was_ever_absent: bool = False

    @property
    def since(self) -> float:
        """An old file proves nothing if a conversation lacked the tool, since a copy may keep its date."""
        return self.first_prompt_at if self.was_ever_absent else min(self.first_prompt_at, self.file_date)


@dataclass
class Scan:
    project: Project
    tools: dict[Installed, Tool] = field(default_factory=dict)
    tokens: dict[Installed, float] = field(default_factory=dict)
    uses: dict[Installed, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    """For each tool, maps the key of each use to its time."""
    misses: dict[tuple[str, str], PastMiss] = field(default_factory=dict)
    """The misses, keyed by turn and tool label. They include candidates, which no judge has confirmed."""
    plugins_working_without_calls: set[str] = field(default_factory=set)
    tenures: dict[Installed, Tenure] = field(default_factory=lambda: defaultdict(Tenure))
    rules: dict[str, ProjectRule] = field(default_factory=dict)
    """The projects' rules whose tools are installed, by key."""
    prompts_at: set[float] = field(default_factory=set)
    conversations: int = 0
    unread: int = 0
    damage: dict[str, str] = field(default_factory=dict)
    has_skipped_files: bool = False


class Scanner:
    """Reads past conversations into `scan`. If `read` is cancelled, the rest count as unread."""

    def __init__(self, project: Project, since: float) -> None:
        self.scan = Scan(project)
        self._project = project
        self._since = since
        self._by_folder: dict[Path, list[PastConversation]] = {project.folder: []}
        """The conversations to read, keyed by the folder whose catalog applies to them."""

    @classmethod
    async def open(cls, project: Project, days: int, everywhere: bool) -> Self:
        scanner = cls(project, time.time() - days * DAY)
        checkouts = () if everywhere else project.checkouts
        found = await to_thread.run_sync(
            lambda: list(project.host.transcripts.past_conversations(scanner._since, checkouts))
        )
        for conversation in found:
            scanner._add_conversation(conversation, everywhere)
        scanner.scan.unread = sum(map(len, scanner._by_folder.values()))
        return scanner

    async def read(self, progress: Progress) -> None:
        total = self.scan.unread
        keys = [conversation.key for conversations in self._by_folder.values() for conversation in conversations]
        live = verdicts.by_conversation(self._project.db, self._project.host.name, self._since, keys)
        for folder, conversations in self._by_folder.items():
            project = self._project if folder == self._project.folder else self._project.at(folder)
            await project.catalog.update()
            recorder = Recorder(project, self._since)
            installed = self._add_tools(recorder)
            known = {tool.label: tool for tool in (*project.host.catalog.built_in_tools, *recorder.snapshot.tools)}
            for conversation in conversations:
                record = recorder.stored(conversation)
                if record is None:
                    progress(total - self.scan.unread + 1, total)
                    record = await recorder.read(conversation)
                self._add_tenures(record, installed)
                self._add_prompts(record)
                self._add_uses(record, installed, recorder.snapshot.discovery)
                self._add_misses(record, conversation, live.get(conversation.key, []), project, known)
                self.scan.unread -= 1

    def _add_conversation(self, conversation: PastConversation, everywhere: bool) -> None:
        project = self._project
        if conversation.folder is None:
            self.scan.damage[str(conversation.transcript)] = conversation.why_unread
            self.scan.has_skipped_files = True
        elif conversation.is_within(project.checkouts):
            self._by_folder[project.folder].append(conversation)
        elif everywhere and conversation.folder.is_dir():
            self._by_folder.setdefault(conversation.folder, []).append(conversation)
        elif everywhere:  # Its folder is gone, and may have been one of this project's worktrees.
            self._by_folder[project.folder].append(conversation)

    def _add_tools(self, recorder: Recorder) -> dict[str, Installed]:
        tools = recorder.snapshot.tools
        discovery = recorder.snapshot.discovery
        installed = {tool.label: Installed(group_of(tool, discovery), tool.label) for tool in tools}
        self.scan.plugins_working_without_calls.update(p.name for p in discovery.plugins if p.works_without_calls)
        self.scan.rules |= {rule.key: rule for rule in recorder.guidance.rules}
        tokens = recorder.project.host.catalog.context_tokens(tools)
        for tool in tools:
            self.scan.tools.setdefault(installed[tool.label], tool)
            self.scan.tokens.setdefault(installed[tool.label], tokens.get(tool.label, 0))
            tenure = self.scan.tenures[installed[tool.label]]
            tenure.file_date = recorder.installed_at(tool)
        return installed

    def _add_tenures(self, record: Record, installed: dict[str, Installed]) -> None:
        # A forked conversation repeats its source's prompts, which count once.
        counts = [prompt.at >= self._since and prompt.at not in self.scan.prompts_at for prompt in record.prompts]
        for label, item in installed.items():
            first = record.prompts_before_install.get(label, 0)
            tenure = self.scan.tenures[item]
            tenure.was_ever_absent |= first > 0
            if first < len(counts):
                tenure.first_prompt_at = min(tenure.first_prompt_at, record.prompts[first].at)
                tenure.prompts += sum(counts[first:])

    def _add_prompts(self, record: Record) -> None:
        prompts_at = [prompt.at for prompt in record.prompts if prompt.at >= self._since]
        self.scan.prompts_at.update(prompts_at)
        self.scan.conversations += bool(prompts_at)
        self.scan.damage |= record.damage
        self.scan.has_skipped_files |= UNKNOWN_FORMAT in record.damage.values()

    def _add_uses(self, record: Record, installed: dict[str, Installed], discovery: Discovery) -> None:
        for use in record.uses:
            item = installed.get(use.label)
            if item is None and (group := _group_of_unlisted(use.label, discovery)):
                item = Installed(group, use.label)
            if item and use.at >= self._since:
                self.scan.uses[item][use.key] = use.at

    def _add_misses(
        self,
        record: Record,
        conversation: PastConversation,
        audits: list[LiveAudit],
        project: Project,
        known: dict[str, Tool],
    ) -> None:
        pauses = _pauses_for(conversation, project)
        controls = project.controls()
        for prompt, audit in _with_audits(record.prompts, audits):
            was_paused = pauses.overlap(prompt.at, prompt.last_active_at)
            if prompt.used_or_loaded is None or prompt.at < self._since or was_paused:
                continue
            present = [known[label] for label in prompt.used_or_loaded if label in known]
            for label, was_judged in _needed_tools(prompt, audit).items():
                tool = known.get(label)
                if tool and not is_served([tool], present) and not any(control.mutes(tool) for control in controls):
                    miss = PastMiss(prompt, tool, was_judged, conversation.transcript, project.folder, pauses)
                    self.scan.misses[prompt.turn, label] = miss


def _group_of_unlisted(label: str, discovery: Discovery) -> Group | None:
    """Find the server or plugin that provides a tool which is in no catalog."""
    name = label.partition(":")[2]
    for server in discovery.servers:
        if name.startswith(server.id_prefix):
            tool = Tool(name, "mcp", name, "", server.name, server.source, plugin=server.plugin)
            return group_of(tool, discovery)
    for plugin in discovery.plugins:
        if name.startswith(f"{plugin.name}:"):
            return Group("plugin", plugin.name, plugin.id)
    return None


def _with_audits(prompts: list[PastPrompt], audits: list[LiveAudit]) -> Iterator[tuple[PastPrompt, LiveAudit | None]]:
    """Pair each prompt with the audit that a hook made of it, between the previous turn's end and its own turn's."""
    waiting = deque(audits)
    previous_end = 0.0
    for prompt in prompts:
        own = None
        while waiting and waiting[0].at <= prompt.last_active_at:
            audit = waiting.popleft()
            if audit.at >= max(previous_end, prompt.at - HOOK_SECONDS) and not (own and audit.at > prompt.at):
                own = audit
        previous_end = prompt.last_active_at
        yield prompt, own


def _needed_tools(prompt: PastPrompt, audit: LiveAudit | None) -> dict[str, bool]:
    """Map the label of each tool that a prompt needed to whether the judge said so. A verdict overrides ranking."""
    needed = {}
    if prompt.candidate and not (audit and audit.was_judged):
        needed[prompt.candidate] = False
    if audit is None:
        return needed
    needed |= dict.fromkeys(audit.picks, True)
    return {label: was_judged for label, was_judged in needed.items() if label not in audit.settled}


def _pauses_for(conversation: PastConversation, project: Project) -> Pauses:
    if conversation.is_within(project.checkouts):
        return pauses_of(project.db, project.checkouts, conversation.key)
    return all_pauses(project.db, conversation.key)  # Its folder is gone, so its project is unknown.


def verdict_on(scan: Scan, miss: PastMiss) -> bool | None:
    """Whether the judge agrees that the tool was missed. None if it has not been asked."""
    return miss.was_judged_live or caches.load_past_verdict(scan.project.db, miss.prompt.turn, miss.tool.label)


def unjudged(scan: Scan) -> list[PastMiss]:
    """List the latest candidates that have no verdict, up to one run's limit, grouped by project."""
    waiting = [miss for miss in scan.misses.values() if verdict_on(scan, miss) is None]
    latest = sorted(waiting, key=lambda miss: -miss.prompt.at)[:MAX_CALLS]
    return sorted(latest, key=lambda miss: miss.folder)


def required_judge(project: Project) -> GuardedJudge:
    if judge := project.judge():
        return judge
    raise SpotterError(f"The judge is turned off. Set `judge` in {project.home / 'config.toml'}, or go without it.")


async def confirm(scan: Scan, progress: Progress) -> None:
    """Ask the judge about the candidates and store its verdicts. Skip any that it declines, and raise if it fails."""
    judge = required_judge(scan.project)
    project = scan.project
    index: Index | None = None
    misses = unjudged(scan)
    for done, miss in enumerate(misses, start=1):
        if miss.folder != project.folder:
            project = scan.project.at(miss.folder)
            index = None
        index = index or await project.full_index()
        prompt = TurnReader(project.host.transcripts).prompt_at(miss.transcript, miss.prompt.offset)
        earlier = miss.pauses.exclude_from(
            await to_thread.run_sync(last_exchanges, project.host.transcripts, miss.transcript, miss.prompt.offset)
        )
        request = replace(request_from_text(prompt), earlier=earlier, follows_open_work=bool(earlier))
        outcome = await Auditor.of(project, index).audit(request, judge)
        if isinstance(outcome, JudgeFailed):
            if isinstance(outcome.error, NoVerdictError):
                continue
            raise SpotterError(f"{outcome.error} The rest stay candidates.")
        picks = {tool.label for advice in outcome.advice for tool in advice.steps}
        for label in picks | {miss.tool.label}:
            caches.save_past_verdict(project.db, miss.prompt.turn, label, label in picks)
        progress(done, len(misses))


def was_used_here(host: Host, project: Project, days: int, everywhere: bool) -> bool:
    """Whether the host has had a conversation in the project. Its hooks tell, if it kept no transcript."""
    seen = [at for root in project.checkouts for at in presence.hooks_seen(project.db, host.name, root).values()]
    if max(seen, default=0) >= time.time() - days * DAY:
        return True
    checkouts = () if everywhere else project.checkouts
    conversations = host.transcripts.past_conversations(time.time() - days * DAY, checkouts)
    return any(everywhere or one.folder is None or one.is_within(checkouts) for one in conversations)


async def scan_in_time(project: Project, days: int, everywhere: bool, asks_judge: bool, seconds: float) -> Scan:
    """Scan until a deadline, since a conversation is waiting. Results are stored, so the next scan resumes there."""
    deadline = anyio.current_time() + seconds
    await project.catalog.update()
    scanner = await Scanner.open(project, days, everywhere)
    with anyio.move_on_at(deadline):
        await project.refresh()
        await scanner.read(lambda done, total: None)
        if asks_judge:
            await confirm(scanner.scan, lambda done, total: None)
    project.tasks.start(backfill, project, after=HOST_FIRST_SECONDS)
    return scanner.scan
