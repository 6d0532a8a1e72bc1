"""Muting, pausing, forgetting and feedback. Each returns one sentence for the user."""

import re
import time
from collections.abc import Sequence

from spotter.command_line import command
from spotter.guidance import editing, shared_file
from spotter.model import Tool
from spotter.project import Project
from spotter.store import findings, lessons, rules
from spotter.store.database import Database
from spotter.store.rules import EVERYWHERE, Rule
from spotter.support.errors import SpotterError
from spotter.support.text import count, local_time

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DURATION = re.compile(r"(\d{1,4}(?:\.\d+)?) ?(s(?:ec(?:ond)?)?|m(?:in(?:ute)?)?|h(?:r|our)?|d(?:ay)?|w(?:eek)?)s?")


def mute(project: Project, pattern: str, tools: Sequence[Tool], everywhere: bool = False) -> str:
    rule = Rule(_place(project, everywhere), "mute", _required(pattern))
    rules.add(project.db, rule)
    return f"Muted {describe(rule)}. {_coverage(rule.pattern, tools)}"


def mute_for_team(project: Project, pattern: str, tools: Sequence[Tool]) -> str:
    path, pattern = project.guidance.shared_path, _required(pattern)
    editing.add_mute(path, pattern)
    return f"Muted {pattern} in {path}, which you can commit. {_coverage(pattern, tools)}"


def unmute(project: Project, pattern: str, everywhere: bool = False) -> str:
    rule = Rule(_place(project, everywhere), "mute", pattern.strip())
    was_set = rules.remove(project.db, rule, project.checkouts)
    left = [other for other in project.rules() if other.action == "mute"]
    still = [f"Still muted: {describe(other)}." for other in left if other.pattern == rule.pattern]
    if rule.pattern in project.guidance.shared().patterns:
        still.append(f"{shared_file.NAME} mutes it for the team. {command('unmute --shared')} takes that back.")
    if not was_set:
        listed = "; ".join(map(describe, left)) or "nothing"
        raise SpotterError(" ".join([f"There is no mute of {describe(rule)}.", *(still or [f"Muted: {listed}."])]))
    return " ".join([f"Unmuted {describe(rule)}.", *still])


def unmute_for_team(project: Project, pattern: str) -> str:
    path, pattern = project.guidance.shared_path, pattern.strip()
    editing.remove_mute(path, pattern)
    return f"Unmuted {pattern} in {path}."


def pause(project: Project, duration: str | None, everywhere: bool = False, asked_at: float | None = None) -> str:
    since = asked_at or time.time()
    until = since + seconds(duration) if duration else None
    rule = Rule(_place(project, everywhere), "pause", until=until)
    rules.begin_pause(project.db, rule, project.checkouts, since)
    return f"Paused {describe(rule)}."


def resume(project: Project, everywhere: bool = False, asked_at: float | None = None) -> str:
    pause = Rule(_place(project, everywhere), "pause")
    was_paused = rules.end_pause(project.db, pause, project.checkouts, asked_at or time.time())
    for rule in project.rules():
        if rule.action == "pause":
            arguments = "resume" + (" --everywhere" if rule.project == EVERYWHERE else "")
            return f"Still paused {describe(rule)}. {command(arguments)} ends that."
    return "Resumed." if was_paused else "Spotter was not paused here."


def forget(project: Project, everywhere: bool = False) -> str:
    forgotten = lessons.forget(project.db, None if everywhere else project.repository)
    place = "in every project" if everywhere else "in this project"
    return f"Forgot {count(forgotten, 'prompt')} {place}. To stop learning, put `learn = false` in config.toml."


def mark(db: Database, finding_id: int, verdict: findings.Feedback) -> str:
    finding = findings.get(db, finding_id)
    findings.give_feedback(db, finding, verdict)
    effect = "needs a higher score" if verdict == "wrong" else "needs only the usual score"
    return f"Marked finding {finding_id} as {verdict}. {finding.tool} now {effect} in that project."


def describe(rule: Rule) -> str:
    place = "everywhere" if rule.project == EVERYWHERE else "in this project"
    if rule.action == "mute":
        return f"{rule.pattern} {place}"
    if rule.until:
        return f"{place} until {local_time(rule.until):%Y-%m-%d %H:%M}"
    return f"{place} until resumed"


def seconds(duration: str) -> float:
    match = _DURATION.fullmatch(duration.strip().lower())
    if not match or not float(match[1]):
        raise SpotterError(f"{duration!r} is not a length of time. Write it like 30m, 2h or 1d.")
    return float(match[1]) * _UNIT_SECONDS[match[2][0]]


def _place(project: Project, everywhere: bool) -> str:
    return EVERYWHERE if everywhere else project.repository


def _required(pattern: str) -> str:
    if not pattern.strip():
        raise SpotterError("Name a tool, a server, a plugin or a pattern such as 'mcp__github__*'.")
    return pattern.strip()


def _coverage(pattern: str, tools: Sequence[Tool]) -> str:
    if muted := sum(tool.matches(pattern) for tool in tools):
        return f"That covers {count(muted, 'tool')} here."
    return f"That covers no tool here: check it with {command('db list')}."
