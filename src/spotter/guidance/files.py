"""Keeps one project's guidance current with its files and its catalog."""

import difflib
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from spotter.catalog.disk import Disk
from spotter.command_line import command
from spotter.guidance import shared_file
from spotter.guidance.instructions import read_instructions
from spotter.guidance.shared_file import Mistake, SharedFile
from spotter.hosts.base import Host
from spotter.model import NO_GUIDANCE, Guidance, ProjectRule, Tool

_INSTRUCTION_FILES = ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "AGENTS.md")


@dataclass(frozen=True)
class Loaded:
    guidance: Guidance
    mistakes: list[Mistake]
    unknown_ids: list[Mistake]
    """These may only be waiting for a server's list of tools."""


class GuidanceFiles:
    def __init__(self, host: Host, root: Path, folder: Path) -> None:
        self.shared_path = root / shared_file.NAME
        folders = [place for place in (folder, *folder.parents) if place.is_relative_to(root)]
        self._instruction_paths = [place / name for place in folders for name in _INSTRUCTION_FILES]
        self._instruction_paths += host.personal_instructions()
        self._lock = threading.Lock()
        self._disk = Disk()
        self._tools: Sequence[Tool] | None = None
        self._loaded = Loaded(NO_GUIDANCE, [], [])

    def shared(self) -> SharedFile:
        return shared_file.load(self.shared_path)

    def load(self, tools: Sequence[Tool]) -> Loaded:
        with self._lock:
            if tools is not self._tools or self._disk.changed():
                disk = Disk()
                disk.is_file(self.shared_path)  # So that its change is noticed.
                texts = [disk.text(path) or "" for path in self._instruction_paths]
                self._loaded = _joined(self.shared(), read_instructions(texts, tools), tools)
                self._disk, self._tools = disk, tools
            return self._loaded


def _joined(shared: SharedFile, instructed: Guidance, tools: Sequence[Tool]) -> Loaded:
    muted: set[str] = set()
    rules, unknown = [], []
    for mute in shared.mutes:
        covered = {tool.label for tool in tools if tool.matches(mute.pattern)}
        muted |= covered
        if not covered:
            unknown.append(_unknown_id(mute.line, mute.pattern, tools, "This mute covers no tool here."))
    for rule in shared.rules:
        if tool := _find(rule.use, tools):
            rules.append(ProjectRule(rule.when, tool))
        else:
            unknown.append(_unknown_id(rule.line, rule.use, tools, "No tool here has this id, so the rule is idle."))
    return Loaded(replace(instructed, muted=frozenset(muted), rules=tuple(rules)), shared.mistakes, unknown)


def _find(name: str, tools: Sequence[Tool]) -> Tool | None:
    """A short name will do if only one tool has it, since hosts put different prefixes before it."""
    name = name.lstrip("/$")
    exact = [tool for tool in tools if name in (tool.id, tool.label)]
    short = [tool for tool in tools if name in (tool.name, tool.id.rpartition(":")[2])]
    if exact:
        return exact[0]
    return short[0] if len(short) == 1 else None


def _unknown_id(line: int, name: str, tools: Sequence[Tool], cause: str) -> Mistake:
    ids = [tool.id for tool in tools]
    meant = [known for known in ids if known.endswith(f":{name}")] or difflib.get_close_matches(name[:140], ids, n=1)
    advice = f"Did you mean {' or '.join(meant[:3])}?" if meant else f"{command('db list')} shows the ids."
    return Mistake(line, f"{cause} {advice}", name)
