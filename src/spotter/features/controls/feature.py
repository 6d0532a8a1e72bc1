"""`/spotter:mute` and `/spotter:pause`. The hook carries them out, so no model can get them wrong."""

import json
import sqlite3
from pathlib import Path
from typing import NamedTuple

from spotter.events import Reply
from spotter.features.controls import actions
from spotter.hook import Feature, Hook
from spotter.project import Project
from spotter.settings import how_to_turn_on
from spotter.store import findings, notices
from spotter.support.budget import Budget
from spotter.support.errors import SpotterError
from spotter.support.failures import explain
from spotter.support.text import clip, one_line

_EVERYWHERE = ("everywhere", "--everywhere")


class Arguments(NamedTuple):
    subject: str
    """A pattern, or a length of time."""
    everywhere: bool
    is_undo: bool


class Controls(Feature):
    async def handle(self, hook: Hook, budget: Budget) -> Reply:
        carry_out_queued_pauses(hook.project)
        command = hook.own_command
        if command and command.name == "handoff" and not hook.settings.handoff:
            return Reply.for_both(f"The handoff is off. {how_to_turn_on('handoff', hook.project.home)}")
        if not command or command.name not in ("mute", "pause"):
            return Reply()
        arguments = _parse(command.argument)
        try:
            if command.name == "mute":
                result = _mute(hook, arguments)
            else:
                result = _pause(hook.project, arguments, hook.event.received_at)
        except (SpotterError, sqlite3.Error) as error:  # A command gets its answer, even if the cause was told before.
            result = f"Nothing was changed. {explain(error, hook.project.home)}"
        return Reply.for_both(clip(one_line(result), 400))


def carry_out_queued_pauses(any_project: Project) -> None:
    """Those that a relay saved for want of a worker, in any project. Call it before reading or changing a pause."""
    db = any_project.db
    for file in sorted(db.home.glob("queued/*.json")):
        with db.transaction():
            if not file.exists():  # Another process was quicker.
                continue
            queued = json.loads(file.read_bytes())
            try:
                project = any_project.at(Path(queued["folder"]))
                result = _pause(project, _parse(queued["argument"]), queued["typed_at"])
            except SpotterError as error:
                result = f"Nothing was changed. {error}"
            notices.post(db, queued["conversation"], f"pause {result}", f"Spotter: {result}")
            file.unlink()


def _parse(text: str) -> Arguments:
    words = text.split()
    everywhere = any(word in _EVERYWHERE for word in words)
    is_undo = words[:1] == ["off"] or words == ["resume"]
    if is_undo:
        words = words[1:]
    subject = " ".join(word for word in words if word not in _EVERYWHERE)
    return Arguments(subject.strip("'\""), everywhere, is_undo)


def _mute(hook: Hook, arguments: Arguments) -> str:
    pattern = arguments.subject or _suggested_last(hook)
    if arguments.is_undo:
        return actions.unmute(hook.project, pattern, arguments.everywhere)
    return actions.mute(hook.project, pattern, hook.tools, arguments.everywhere)


def _suggested_last(hook: Hook) -> str:
    latest = findings.newest(hook.db, conversation=hook.event.conversation, limit=20)
    return next((finding.tool for finding in latest if finding.delivery == "shown"), "")


def _pause(project: Project, arguments: Arguments, typed_at: float | None) -> str:
    if arguments.is_undo:
        return actions.resume(project, arguments.everywhere, typed_at)
    duration = arguments.subject.removeprefix("for ") or None
    return actions.pause(project, duration, arguments.everywhere, typed_at)
