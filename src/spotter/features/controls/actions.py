"""Muting, pausing, forgetting and feedback. Each returns one sentence for the user."""

import re
import time
from collections.abc import Sequence

from spotter.model import Tool
from spotter.store import findings, lessons, rules
from spotter.store.database import Database
from spotter.store.rules import EVERYWHERE, Rule
from spotter.support.errors import SpotterError
from spotter.support.text import count, local_time

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DURATION = re.compile(r"(\d{1,4}(?:\.\d+)?) ?(s(?:ec(?:ond)?)?|m(?:in(?:ute)?)?|h(?:r|our)?|d(?:ay)?|w(?:eek)?)s?")


def mute(db: Database, project: str, pattern: str, tools: Sequence[Tool], everywhere: bool = False) -> str:
    if not pattern.strip():
        raise SpotterError("Name a tool, a server or a pattern such as 'mcp__github__*'.")
    rule = Rule(EVERYWHERE if everywhere else project, "mute", pattern.strip())
    rules.add(db, rule)
    muted = sum(map(rule.mutes, tools))
    covered = f"{count(muted, 'tool')} here" if muted else "no tool here: check it with `spotter db list`"
    return f"Muted {describe(rule)}. That covers {covered}."


def unmute(db: Database, project: str, pattern: str, everywhere: bool = False) -> str:
    rule = Rule(EVERYWHERE if everywhere else project, "mute", pattern.strip())
    was_set = rules.remove(db, rule)
    left = [other for other in rules.in_force(db, project) if other.action == "mute"]
    if not was_set:
        listed = "; ".join(map(describe, left)) or "nothing"
        raise SpotterError(f"There is no mute of {describe(rule)}. Muted: {listed}.")
    sentences = [f"Unmuted {describe(rule)}."]
    sentences += [f"Still muted: {describe(other)}." for other in left if other.pattern == pattern]
    return " ".join(sentences)


def pause(db: Database, project: str, duration: str | None, everywhere: bool = False) -> str:
    rule = Rule(
        EVERYWHERE if everywhere else project, "pause", until=time.time() + seconds(duration) if duration else None
    )
    rules.add(db, rule)
    return f"Paused {describe(rule)}."


def resume(db: Database, project: str, everywhere: bool = False) -> str:
    was_paused = rules.remove(db, Rule(EVERYWHERE if everywhere else project, "pause"))
    for rule in rules.in_force(db, project):
        if rule.action == "pause":
            command = "spotter resume" + (" --everywhere" if rule.project == EVERYWHERE else "")
            return f"Still paused {describe(rule)}. `{command}` ends that."
    return "Resumed." if was_paused else "Spotter was not paused here."


def forget(db: Database, project: str, everywhere: bool = False) -> str:
    forgotten = lessons.forget(db, None if everywhere else project)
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
