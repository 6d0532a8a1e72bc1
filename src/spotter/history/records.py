"""Reads one past conversation into a record, which is stored until the transcript or the catalog changes."""

import hashlib
from functools import cache, cached_property
from typing import NamedTuple

from anyio import to_thread
from pydantic import BaseModel

from spotter.audit.pipeline import Auditor, request_from_text
from spotter.catalog.disk import stamp_of
from spotter.events import Call
from spotter.model import Tool
from spotter.project import Project
from spotter.prompts import is_bare_follow_up
from spotter.store import caches
from spotter.support.files import version
from spotter.support.text import valid_unicode
from spotter.transcripts.base import PastConversation
from spotter.transcripts.turns import PastTurn, TurnReader


class ToolUse(NamedTuple):
    key: str
    at: float
    label: str


class PastPrompt(NamedTuple):
    turn: str
    at: float
    last_active_at: float
    offset: int
    used_or_loaded: list[str] | None = None
    """The labels of the tools that the prompt's turn used or had in context. It is None if the turn was cut short."""
    candidate: str = ""
    """The label of the tool that local ranking is sure of, if it was installed at the time. Otherwise it is empty."""


class Record(BaseModel):
    project: str
    prompts: list[PastPrompt] = []
    uses: list[ToolUse] = []
    prompts_before_install: dict[str, int] = {}
    """For each tool that came later than the first of `prompts`, how many of them came before it, by its label."""
    damage: dict[str, str] = {}
    """Maps the path of each file that could not be fully read to the reason."""


class Recorder:
    """Turns the conversations of one catalog into records of their prompts and uses."""

    def __init__(self, project: Project, since: float) -> None:
        self.project = project
        self.snapshot = project.catalog.snapshot
        self._host_catalog = project.host.catalog
        self._since = since
        self._loaded_skills: dict[Call, Tool | None] = {}
        self.installed_at = cache(self.snapshot.discovery.installed_at)
        self.guidance = project.guidance.load(self.snapshot.tools).guidance

    def stored(self, conversation: PastConversation) -> Record | None:
        stored = caches.load_past_record(
            self.project.db, conversation.transcript, self._stamp(conversation), self._since
        )
        return None if stored is None else Record.model_validate_json(stored)

    async def read(self, conversation: PastConversation) -> Record:
        stamp = self._stamp(conversation)  # Taken first, so that a write during the reading counts as a change.
        auditor = Auditor.of(self.project, await self.project.build_index())
        record = await to_thread.run_sync(self._read, conversation, auditor)
        caches.save_past_record(self.project.db, conversation.transcript, stamp, self._since, record.model_dump_json())
        return record

    def _read(self, conversation: PastConversation, auditor: Auditor) -> Record:
        record = Record(project=self.project.root)
        reader = TurnReader(self.project.host.transcripts)
        of_last_request: list[str] = []
        not_yet_installed = list(self.snapshot.tools)
        for turn in reader.turns(conversation):
            record.uses += self._uses(turn)
            labels = self._used_or_loaded(turn)
            if is_bare_follow_up(turn.prompt):
                # The agent may only have asked for a go-ahead, so add these to the earlier prompt's own list.
                of_last_request += labels
            else:
                of_last_request = labels
            if turn.at >= self._since:
                prompt = PastPrompt(valid_unicode(turn.key), turn.at, turn.last_active_at, turn.offset)
                if turn.is_answered:
                    prompt = prompt._replace(used_or_loaded=labels, candidate=self._candidate(turn, auditor))
                record.prompts.append(prompt)
                if turn.is_answered:  # Only then is it known what the agent was shown.
                    not_yet_installed = [tool for tool in not_yet_installed if not self._was_installed(tool, turn)]
                for tool in not_yet_installed:
                    record.prompts_before_install[tool.label] = len(record.prompts)
        record.damage = {valid_unicode(str(path)): why for path, why in reader.damage.items()}
        return record

    def _uses(self, turn: PastTurn) -> list[ToolUse]:
        uses: list[ToolUse] = []
        for use in turn.uses:
            for label in filter(None, map(self._label, self._with_implied_calls(use.call))):
                is_loaded_already = label.startswith("skill:") and any(other.label == label for other in uses)
                if not is_loaded_already:
                    uses.append(ToolUse(valid_unicode(use.key), use.at, valid_unicode(label)))
        return uses

    def _with_implied_calls(self, call: Call) -> list[Call]:
        tool = self._host_catalog.resolve(call, self.snapshot.tools)
        return [call, *self._host_catalog.brought_in_by(tool)] if tool else [call]

    def _label(self, call: Call) -> str:
        """Return the label of the tool that a call used, or an empty string.

        The tool may be in no catalog: a plugin's command that only the user can run, or a server's prompt or resource.
        """
        if tool := self._host_catalog.resolve(call, self.snapshot.tools):
            return tool.label
        if any(call.name.startswith(server.id_prefix) for server in self.snapshot.discovery.servers):
            return f"mcp:{call.name}"
        if any(call.name.startswith(f"{plugin.name}:") for plugin in self.snapshot.discovery.plugins):
            return f"{call.kind}:{call.name}"
        return ""

    def _used_or_loaded(self, turn: PastTurn) -> list[str]:
        calls = [call for use in turn.uses for call in self._with_implied_calls(use.call)]
        tools = self._host_catalog.tools_called(calls, self.snapshot.tools)
        tools.update(filter(None, map(self._loaded_skill, turn.loaded)))
        return [tool.label for tool in tools]

    def _loaded_skill(self, call: Call) -> Tool | None:
        if call not in self._loaded_skills:
            tool = self._host_catalog.resolve(call, self.snapshot.tools)
            self._loaded_skills[call] = tool if tool and self._host_catalog.stays_in_context(tool) else None
        return self._loaded_skills[call]

    def _candidate(self, turn: PastTurn, auditor: Auditor) -> str:
        advice = auditor.rank(request_from_text(turn.prompt)).advice
        return advice[0].tool.label if advice and self._was_installed(advice[0].tool, turn) else ""

    def _was_installed(self, tool: Tool, turn: PastTurn) -> bool:
        """Whether the tool was installed during the turn, by the transcript's listing or else by its file's age."""
        shown = turn.shown.get(tool.kind)
        if shown is not None:
            server_prefix = tool.id.rpartition("__")[0]
            if tool.id in shown or server_prefix in shown:
                return True
            if tool.kind != "mcp" or tool.deferred:  # A tool that is always loaded is in no listing.
                return False
        return self.installed_at(tool) <= turn.at

    def _stamp(self, conversation: PastConversation) -> str:
        files = (conversation.transcript, *sorted(conversation.sub_agents))
        return _digest([self._catalog_digest, *(stamp_of(str(file)) for file in files)])

    @cached_property
    def _catalog_digest(self) -> str:
        tools = sorted((tool.label, tool.description) for tool in self.snapshot.tools)
        rules = [(rule.occasion, [tool.label for tool in rule.tools]) for rule in self.guidance.rules]
        guidance = rules, self.guidance.sentences, sorted(self.guidance.muted)
        return _digest([version(), tools, guidance])


def _digest(parts: list[object]) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]
