"""Muting, pausing, forgetting and feedback. Each action returns one sentence for the user."""

import re
import sqlite3
import time
from collections.abc import Sequence
from typing import NamedTuple

from spotter.command_line import command
from spotter.events import Reply
from spotter.hook import Hook
from spotter.model import PATTERN_CHARS, Tool, ids_of
from spotter.project import Project
from spotter.rules import shared_file
from spotter.settings import how_to_turn_on
from spotter.store import findings, lessons, mutes
from spotter.store.database import Database
from spotter.store.mutes import EVERYWHERE, Control
from spotter.support.errors import SpotterError, explain
from spotter.support.text import clip, count, local_time, one_line

RESULT_CHARS = 2000

_EVERYWHERE = ("everywhere", "--everywhere")

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DURATION = re.compile(r"(\d{1,4}(?:\.\d+)?) ?(s(?:ec(?:ond)?)?|m(?:in(?:ute)?)?|h(?:r|our)?|d(?:ay)?|w(?:eek)?)s?")


class Arguments(NamedTuple):
    subject: str
    """The pattern to mute, or the length of the pause."""
    everywhere: bool
    is_undo: bool


def carry_out_command(hook: Hook) -> Reply:
    """Carry out `/spotter:mute` or `/spotter:pause`. The hook does it, so no model can get it wrong."""
    typed = hook.own_command
    if typed and typed.name == "handoff" and hook.settings.handoff is False:
        return hook.command_result(f"The handoff is turned off. {how_to_turn_on('handoff', hook.project.home)}")
    if not typed or typed.name not in ("mute", "pause"):
        return Reply()
    arguments = _parse(typed.argument)
    try:
        result = _mute(hook, arguments) if typed.name == "mute" else _pause(hook, arguments)
    except (SpotterError, sqlite3.Error) as error:  # Answer even if this error has been reported before.
        result = f"Nothing was changed. {explain(error, hook.project.home)}"
    return hook.command_result(clip(one_line(result), RESULT_CHARS))


def _parse(text: str) -> Arguments:
    words = text.split()
    everywhere = any(word in _EVERYWHERE for word in words)
    is_undo = words[:1] == ["off"] or words == ["resume"]
    if is_undo:
        words = words[1:]
    subject = " ".join(word for word in words if word not in _EVERYWHERE)
    return Arguments(subject.strip("'\""), everywhere, is_undo)


def _mute(hook: Hook, arguments: Arguments) -> str:
    if arguments.is_undo and not arguments.subject:
        return undo_last_mute(hook.project, arguments.everywhere)
    if arguments.is_undo:
        return unmute(hook.project, arguments.subject, arguments.everywhere)
    if arguments.subject == "list":
        return list_mutes(hook.project)
    pattern = arguments.subject or _suggested_last(hook)
    return mute(hook.project, pattern, hook.tools, arguments.everywhere)


def _suggested_last(hook: Hook) -> str:
    latest = findings.newest(hook.db, conversation=hook.event.conversation, limit=20)
    return next((finding.tool for finding in latest if finding.delivery == "shown"), "")


def _pause(hook: Hook, arguments: Arguments) -> str:
    """Pause or resume. If a later prompt arrived while the command was queued, the pause covers that prompt too."""
    if arguments.is_undo:
        return resume(hook.project, arguments.everywhere)
    duration = arguments.subject.removeprefix("for ") or None
    return pause(
        hook.project, duration, arguments.everywhere, hook.conversation.overtook_command_at or hook.event.received_at
    )


def mute(project: Project, pattern: str, tools: Sequence[Tool], everywhere: bool = False) -> str:
    control = Control(_scope(project, everywhere), "mute", _required(pattern))
    mutes.add(project.db, control)
    return f"Muted {describe(control)}. {_coverage(control.pattern, tools)}"


def mute_for_team(project: Project, pattern: str, tools: Sequence[Tool]) -> str:
    path = project.guidance.shared_path
    pattern = _required(pattern)
    shared_file.add_mute(path, pattern)
    return f"Muted {pattern} in {path}, which you can commit. {_coverage(pattern, tools)}"


def unmute(project: Project, pattern: str, everywhere: bool = False) -> str:
    control = Control(_scope(project, everywhere), "mute", pattern.strip())
    was_set = mutes.remove(project.db, control, project.checkouts)
    left = _mutes_of(project)
    still = [f"Still muted: {describe(other)}." for other in left if other.pattern == control.pattern]
    if control.pattern in project.guidance.shared().patterns:
        still.append(f"{shared_file.NAME} mutes it for the team. {command('unmute --shared')} takes that back.")
    if not was_set:
        listed = "; ".join(map(describe, left)) or "nothing"
        raise SpotterError(" ".join([f"There is no mute of {describe(control)}.", *(still or [f"Muted: {listed}."])]))
    return " ".join([f"Unmuted {describe(control)}.", *still])


def undo_last_mute(project: Project, only_everywhere: bool = False) -> str:
    for control in reversed(_mutes_of(project)):
        if control.project == EVERYWHERE or not only_everywhere:
            return unmute(project, control.pattern, control.project == EVERYWHERE)
    raise SpotterError("There is no mute of yours to undo.")


def list_mutes(project: Project) -> str:
    """List the user's own mutes.

    A team's mutes are only counted, because the agent may read this list and anyone may have written their patterns.
    """
    muted = [describe(control) for control in _mutes_of(project)]
    if shared := project.guidance.shared().patterns:
        muted.append(f"whatever {shared_file.NAME} lists, in {count(len(shared), 'pattern')}")
    return f"Muted: {'; '.join(muted)}." if muted else "Nothing is muted here."


def _mutes_of(project: Project) -> list[Control]:
    return [control for control in project.controls() if control.action == "mute"]


def unmute_for_team(project: Project, pattern: str) -> str:
    path = project.guidance.shared_path
    pattern = pattern.strip()
    shared_file.remove_mute(path, pattern)
    return f"Unmuted {pattern} in {path}."


def pause(project: Project, duration: str | None, everywhere: bool = False, since: float | None = None) -> str:
    """Pause for `duration` from now. With `since`, the pause also covers what was typed from that time on."""
    until = time.time() + seconds(duration) if duration else None
    control = Control(_scope(project, everywhere), "pause", until=until)
    mutes.begin_pause(project.db, control, project.checkouts, since or time.time())
    return f"Paused {describe(control)}."


def resume(project: Project, everywhere: bool = False) -> str:
    pause = Control(_scope(project, everywhere), "pause")
    was_paused = mutes.end_pause(project.db, pause, project.checkouts, time.time())
    for control in project.controls():
        if control.action == "pause":
            arguments = "resume" + (" --everywhere" if control.project == EVERYWHERE else "")
            return f"Still paused {describe(control)}. {command(arguments)} ends that."
    return "Resumed." if was_paused else "Spotter was not paused here."


def forget(project: Project, everywhere: bool = False) -> str:
    forgotten = lessons.forget(project.db, None if everywhere else project.repository)
    place = "in every project" if everywhere else "in this project"
    return f"Forgot {count(forgotten, 'prompt')} {place}. To stop learning, put `learn = false` in config.toml."


def mark(db: Database, finding_id: int, verdict: findings.Feedback) -> str:
    finding = findings.get(db, finding_id)
    findings.give_feedback(db, finding, verdict)
    effect = "less often" if verdict == "wrong" else "as often as it fits"
    return f"Marked that suggestion of {finding.tool} as {verdict}. In that project it is now suggested {effect}."


def mark_last_hint_wrong(hook: Hook, tool: str) -> str:
    """Mark the latest hint that the user saw, or the latest for `tool`. If the agent has not seen it, drop it."""
    db = hook.db
    shows_under_reply = hook.project.bridge.is_connected and hook.settings.shows_every_hint

    def was_seen(finding: findings.Finding) -> bool:
        is_under_reply = shows_under_reply and (finding.delivery, finding.stage) == ("queued", "turn_end")
        return finding.delivery == "shown" or is_under_reply

    seen = list(filter(was_seen, findings.newest(db, conversation=hook.event.conversation, limit=100)))
    if tool:
        seen = [finding for finding in seen if tool in ids_of(finding.labels)]
    if not seen:
        raise SpotterError(f"This conversation has had no hint{' for that tool' if tool else ''}.")
    results = []
    for finding in seen:
        if finding.audit != seen[0].audit:
            continue
        results.append(mark(db, finding.id, "wrong"))
        if finding.delivery == "queued":
            findings.expire(db, finding)
    return " ".join(dict.fromkeys(results))


def describe(control: Control) -> str:
    place = "everywhere" if control.project == EVERYWHERE else "in this project"
    if control.action == "mute":
        return f"{control.pattern} {place}"
    if control.until:
        return f"{place} until {local_time(control.until):%Y-%m-%d %H:%M}"
    return f"{place} until resumed"


def seconds(duration: str) -> float:
    match = _DURATION.fullmatch(duration.strip().lower())
    if not match or not float(match[1]):
        raise SpotterError(f"{duration!r} is not a length of time. Write it like 30m, 2h or 1d.")
    return float(match[1]) * _UNIT_SECONDS[match[2][0]]


def _scope(project: Project, everywhere: bool) -> str:
    return EVERYWHERE if everywhere else project.repository


def _required(pattern: str) -> str:
    if not pattern.strip():
        raise SpotterError("Name a tool, a server, a plugin or a pattern such as 'mcp__github__*'.")
    if len(pattern) > PATTERN_CHARS:
        raise SpotterError(f"That pattern is over {PATTERN_CHARS} characters. Shorten it with *.")
    return pattern.strip()


def _coverage(pattern: str, tools: Sequence[Tool]) -> str:
    if muted := sum(tool.matches(pattern) for tool in tools):
        return f"That covers {count(muted, 'tool')} here."
    return f"That covers no tool here: check it with {command('db list')}."
