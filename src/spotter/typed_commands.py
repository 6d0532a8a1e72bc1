"""`/spotter:mute` and `/spotter:pause`. The hook carries them out, so no model can get them wrong."""

import re

from spotter import controls
from spotter.audit.scene import Scene
from spotter.errors import SpotterError
from spotter.events import Reply
from spotter.settings import how_to_turn_on
from spotter.store import findings
from spotter.text import FROM_SPOTTER, clip, one_line

_COMMAND = re.compile(r"\s*[/$]spotter:(mute|pause)(?:\s+(.{0,200}?))?\s*")
_HANDOFF = re.compile(r"\s*([/$]spotter:handoff)(?:\s+(.*?))?\s*", re.DOTALL)


def run(scene: Scene) -> Reply:
    if handoff(scene.own_command) and not scene.settings.handoff:
        return answer(f"The handoff is off. {how_to_turn_on('handoff', scene.db.home)}")
    if not (match := _COMMAND.fullmatch(scene.own_command)):
        return Reply()
    words = (match[2] or "").split()
    everywhere, is_undo = bool({"everywhere", "--everywhere"} & set(words)), "off" in words[:1] or words == ["resume"]
    argument = " ".join(word for word in words[is_undo:] if word.lstrip("-") != "everywhere").strip("'\"")
    try:
        result = (_mute if match[1] == "mute" else _pause)(scene, argument, everywhere, is_undo)
    except SpotterError as error:
        result = f"Nothing was changed. {error}"
    return answer(clip(one_line(result), 400))


def handoff(prompt: str) -> tuple[str, str] | None:
    """That command as this host spells it, and its argument. The `handoff` package carries it out."""
    match = _HANDOFF.fullmatch(prompt)
    return (match[1], one_line(match[2] or "")) if match else None


def answer(result: str) -> Reply:
    return Reply(f"{FROM_SPOTTER} {result}", (f"Spotter: {result}",))


def _mute(scene: Scene, pattern: str, everywhere: bool, is_undo: bool) -> str:
    if not pattern:  # The tool that was suggested last.
        latest = findings.newest(scene.db, conversation=scene.event.conversation, limit=20)
        pattern = next((finding.tool for finding in latest if finding.delivery == "shown"), "")
    if is_undo:
        return controls.unmute(scene.db, scene.workspace.project, pattern, everywhere)
    return controls.mute(scene.db, scene.workspace.project, pattern, scene.tools, everywhere)


def _pause(scene: Scene, duration: str, everywhere: bool, is_undo: bool) -> str:
    if is_undo:
        return controls.resume(scene.db, scene.workspace.project, everywhere)
    return controls.pause(scene.db, scene.workspace.project, duration.removeprefix("for ") or None, everywhere)
