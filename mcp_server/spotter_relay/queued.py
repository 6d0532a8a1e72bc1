"""Keeps Spotter's own commands that were typed while no worker could carry them out."""

from __future__ import annotations

import json
import os
import re
import time
from pathlib import Path

from spotter_relay.paths import make_private_dir
from spotter_relay.wire import Message

# An editor may put its context before the command.
_COMMAND = re.compile(r"(?:\A|</ide_\w+>|\n## My request.*)\s*[/$]spotter:(pause|mute|keep)(?!\S)(.{0,100})")


class QueuedCommands:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._hooks: list[Message] = []

    def add_if_command(self, hook: Message) -> bool:
        """Queue a hook, given by its arguments, if its prompt is one of these commands. Return whether it was."""
        command = _COMMAND.search(str(hook.get("prompt", "")))
        if not command:
            return False
        if command[1] != "pause":
            self._hooks.append(hook)
            return True
        try:
            self._save_pause(hook, command[2])
        except OSError:
            return False
        return True

    def take(self) -> list[Message]:
        """The queued hooks, oldest first, for the next worker."""
        hooks = self._hooks
        self._hooks = []
        return hooks

    def _save_pause(self, hook: Message, argument: str) -> None:
        """Write a pause to a file for `audit/controls.py`, so that it holds in other windows and after an exit."""
        pause = {
            "argument": argument,
            "folder": os.environ.get("CLAUDE_PROJECT_DIR") or str(hook.get("cwd")),
            "conversation": str(hook.get("session_id")),
            "typed_at": hook["received_at"],
        }
        draft = make_private_dir(self._home, "queued") / f"{time.time_ns()}.draft"
        draft.write_text(json.dumps(pause), encoding="utf-8")
        draft.replace(draft.with_suffix(".json"))
