"""Keeps one project's guidance current with its files and its catalog."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from spotter.catalog.disk import Disk
from spotter.command_line import command
from spotter.hosts.base import Host
from spotter.model import NO_GUIDANCE, Guidance, ProjectRule, Tool
from spotter.rules import shared_file
from spotter.rules.instructions import read_instructions
from spotter.rules.shared_file import Mistake, SharedFile


@dataclass(frozen=True)
class Loaded:
    guidance: Guidance
    mistakes: list[Mistake]
    unknown_ids: list[Mistake]
    """Only `lint` tells of these, since a colleague or the other host may have the tool."""


class GuidanceFiles:
    def __init__(self, host: Host, root: Path, folder: Path) -> None:
        self.shared_path = root / shared_file.NAME
        self._host = host
        self._folder = folder
        self._disk = Disk()
        self._tools: Sequence[Tool] | None = None
        self._loaded = Loaded(NO_GUIDANCE, [], [])

    def shared(self) -> SharedFile:
        return shared_file.load(self.shared_path)

    def load(self, tools: Sequence[Tool]) -> Loaded:
        if tools is not self._tools or self._disk.changed():
            disk = Disk()
            disk.is_file(self.shared_path)  # So that its change is noticed.
            texts = self._host.catalog.instructions(self._folder, disk)
            self._loaded = _joined(self.shared(), read_instructions(texts, tools), tools)
            self._disk = disk
            self._tools = tools
        return self._loaded


def _joined(shared: SharedFile, instructed: Guidance, tools: Sequence[Tool]) -> Loaded:
    muted: set[str] = set()
    rules = []
    unknown = []
    labels_by_name = _labels_by_name(tools)
    for mute in shared.mutes:
        names = [mute.pattern, *filter(re.compile(fnmatch.translate(mute.pattern)).match, labels_by_name)]
        covered = {label for name in names for label in labels_by_name.get(name, ())}
        muted |= covered
        if not covered:
            unknown.append(_unknown_id(mute.line, mute.pattern, "This mute covers no tool here."))
    for rule in shared.rules:
        if tool := _find(rule.use, tools):
            rules.append(ProjectRule(rule.when, (tool,), rule.paths, rule.commands))
        elif owned := tuple(tool for tool in tools if rule.use in tool.owners):
            rules.append(ProjectRule(rule.when, owned, rule.paths, rule.commands))
        else:
            unknown.append(
                _unknown_id(rule.line, rule.use, "No tool, server or plugin here has this name, so the rule is idle.")
            )
    return Loaded(replace(instructed, muted=frozenset(muted), rules=tuple(rules)), shared.mistakes, unknown)


def _find(name: str, tools: Sequence[Tool]) -> Tool | None:
    """The tool that a rule names. A short name will do if only one tool has it, since hosts' prefixes differ."""
    name = name.lstrip("/$")
    exact = [tool for tool in tools if name in (tool.id, tool.label)]
    short = [tool for tool in tools if name in (tool.name, tool.id.rpartition(":")[2])]
    if exact:
        return exact[0]
    return short[0] if len(short) == 1 else None


def _labels_by_name(tools: Sequence[Tool]) -> dict[str, list[str]]:
    labels = defaultdict(list)
    for tool in tools:
        for name in tool.names:
            labels[name].append(tool.label)
    return labels


def _unknown_id(line: int, name: str, cause: str) -> Mistake:
    return Mistake(line, f"{cause} {command('db list')} shows the ids.", name)
