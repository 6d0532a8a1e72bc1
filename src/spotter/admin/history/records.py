"""Reads a project's past conversations into records, and keeps those until a transcript or the catalog changes."""

import hashlib
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from anyio import to_thread
from pydantic import BaseModel

from spotter.audit.pipeline import Auditor, request_from_text
from spotter.catalog.stamps import stamp_of
from spotter.events import Call
from spotter.hosts.prompts import is_bare_follow_up
from spotter.hosts.turns import PastConversation, PastTurn, TurnReader
from spotter.model import Tool
from spotter.project import Project
from spotter.rank.profiles import do_same_job
from spotter.store import history
from spotter.support.plugin_files import version
from spotter.support.text import valid_unicode


class ToolUse(NamedTuple):
    key: str
    at: float
    label: str


class Candidate(NamedTuple):
    """Local ranking is sure that this tool fitted the prompt, and it was not called."""

    turn: str
    at: float
    offset: int
    label: str


class Record(BaseModel):
    prompts_at: list[float] = []
    uses: list[ToolUse] = []
    candidates: list[Candidate] = []
    damage: dict[str, str] = {}
    """By path."""


class Recorder:
    """For the conversations of one catalog."""

    def __init__(self, project: Project, since: float) -> None:
        self.project = project
        self.snapshot = project.catalog.snapshot
        self._since = since
        self._guidance = project.guidance.load(self.snapshot.tools).guidance

    def stored(self, conversation: PastConversation) -> Record | None:
        stored = history.load_record(self.project.db, conversation.transcript, self._stamp(conversation), self._since)
        return None if stored is None else Record.model_validate_json(stored)

    async def read(self, conversation: PastConversation) -> Record:
        stamp = self._stamp(conversation)  # Before reading, so that what is written meanwhile counts as a change.
        auditor = Auditor.of(self.project, await self.project.build_index())
        record = await to_thread.run_sync(self._read, conversation, auditor)
        history.save_record(self.project.db, conversation.transcript, stamp, self._since, record.model_dump_json())
        return record

    def _read(self, conversation: PastConversation, auditor: Auditor) -> Record:
        record, reader = Record(), TurnReader(self.project.host)
        open_candidate: Candidate | None = None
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
                open_candidate = Candidate(valid_unicode(turn.key), turn.at, turn.offset, missed.label)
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
        """A plugin's command that only the user can run is in no catalog, yet shows that the plugin is in use."""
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
        rules = [(rule.when, rule.tool.label) for rule in self._guidance.rules]
        guidance = rules, self._guidance.sentences, sorted(self._guidance.muted)
        return _digest([version(), tools, guidance])


def _was_installed(tool: Tool, turn: PastTurn) -> bool:
    """By the transcript's listing, or else by the age of the tool's file. An edited file then passes for a new one."""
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
