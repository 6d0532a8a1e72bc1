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
from spotter.rules.shared_file import Mistake, SharedFile, WrittenRule
from spotter.support import shell

MAX_CANDIDATES = 10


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
    mistakes = list(shared.mistakes)
    names_in_rules = {rule.use.lstrip("/$") for rule in shared.rules} | {rule.use for rule in shared.rules}
    in_rules = [tool for tool in tools if not names_in_rules.isdisjoint((*tool.names, tool.label, _last_part(tool)))]
    for rule in shared.rules:
        candidates = _tools_called(rule.use, in_rules)
        named = candidates if len(candidates) == 1 else tuple(tool for tool in in_rules if rule.use in tool.owners)
        if named:
            rules.append(ProjectRule(rule.when, named, rule.paths, rule.commands, rule.before, rule.use, rule.key))
        elif candidates:
            mistakes.append(_ambiguous_name(rule, candidates))
        else:
            cause = "No tool, server or plugin here has this name, so the rule is idle."
            unknown.append(_unknown_id(rule.use_line, rule.use, cause))
    if any(rule.commands or rule.paths for rule in rules) and not shell.has_parser():
        mistakes.append(Mistake(0, f"Rules do not see shell commands here. {shell.NO_PARSER}"))
    return Loaded(replace(instructed, muted=frozenset(muted), rules=tuple(rules)), mistakes, unknown)


def _tools_called(use: str, tools: Sequence[Tool]) -> tuple[Tool, ...]:
    """Find the tool with this id. Hosts' prefixes differ, so failing that, find those that have it as a short name."""
    name = use.lstrip("/$")
    exact = [tool for tool in tools if name in (tool.id, tool.label, tool.common_id)]
    if exact:
        return (exact[0],)
    return tuple(tool for tool in tools if name in (tool.name, _last_part(tool)))


def _last_part(tool: Tool) -> str:
    return tool.id.rpartition(":")[2]


def _ambiguous_name(rule: WrittenRule, candidates: Sequence[Tool]) -> Mistake:
    ids = ", ".join(tool.id for tool in candidates[:MAX_CANDIDATES])
    message = f"{len(candidates)} tools have this name, so the rule is idle. Use one of their ids: {ids}."
    return Mistake(rule.use_line, message, rule.use)


def _labels_by_name(tools: Sequence[Tool]) -> dict[str, list[str]]:
    labels = defaultdict(list)
    for tool in tools:
        for name in tool.names:
            labels[name].append(tool.label)
    return labels


def _unknown_id(line: int, name: str, cause: str) -> Mistake:
    return Mistake(line, f"{cause} {command('db list')} shows the ids.", name)
