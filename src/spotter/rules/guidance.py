"""Loads a project's rules and instructions, and loads them again when its files or its catalog change."""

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
    """Names that match no tool. Only `lint` reports them, since a colleague or another host may have the tool."""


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
            self._loaded = _resolve_names(self.shared(), read_instructions(texts, tools), tools)
            self._disk = disk
            self._tools = tools
        return self._loaded


def _resolve_names(shared: SharedFile, instructed: Guidance, tools: Sequence[Tool]) -> Loaded:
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
        if named := _tools_named(rule.use, tools):
            rules.append(ProjectRule(rule.when, named, rule.paths, rule.commands))
        else:
            cause = "No tool, server or plugin here has this name, so the rule is idle."
            unknown.append(_unknown_id(rule.use_line, rule.use, cause))
    return Loaded(replace(instructed, muted=frozenset(muted), rules=tuple(rules)), shared.mistakes, unknown)


def _tools_named(use: str, tools: Sequence[Tool]) -> tuple[Tool, ...]:
    """Find the tool that a rule names, or else all the tools of the server or plugin with that name.

    Hosts' prefixes differ, so a name without its prefix will do if only one tool has it.
    """
    name = use.lstrip("/$")
    exact = [tool for tool in tools if name in (tool.id, tool.label)]
    if exact:
        return (exact[0],)
    short = [tool for tool in tools if name in (tool.name, tool.id.rpartition(":")[2])]
    if len(short) == 1:
        return (short[0],)
    return tuple(tool for tool in tools if use in tool.owners)


def _labels_by_name(tools: Sequence[Tool]) -> dict[str, list[str]]:
    labels = defaultdict(list)
    for tool in tools:
        for name in tool.names:
            labels[name].append(tool.label)
    return labels


def _unknown_id(line: int, name: str, cause: str) -> Mistake:
    return Mistake(line, f"{cause} {command('db list')} shows the ids.", name)
