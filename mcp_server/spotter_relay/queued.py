"""Commands that were typed while no worker could carry them out. They wait in a file, since the host may exit first."""

from __future__ import annotations

import os
import re
import zlib
from pathlib import Path

from spotter_relay.paths import make_private_dir
from spotter_relay.wire import Message, decode, encode

# An editor may put its context before the command.
_COMMAND = re.compile(r"(?:^|>)[/$]spotter:(?:pause|mute|keep)\b", re.MULTILINE)


class QueuedCommands:
    def __init__(self, home: Path, host: str) -> None:
        self._home, self._host = home, host

    def add_if_command(self, hook: Message) -> bool:
        """`hook` holds a hook's arguments."""
        if not _COMMAND.search(str(hook.get("prompt", ""))):
            return False
        try:
            make_private_dir(self._home, "queued")
            with self._path(str(hook.get("cwd"))).open("ab") as file:
                file.write(encode(hook))
        except OSError:
            return False
        return True

    def take(self, folder: str) -> list[Message]:
        """The oldest first."""
        path = self._path(folder)
        try:
            lines = path.read_bytes().splitlines()
            path.unlink()
        except OSError:  # Usually there are none.
            return []
        return [hook for hook in map(decode, lines) if hook]

    def _path(self, folder: str) -> Path:
        """A worker acts only in its own host's project."""
        project = os.environ.get("CLAUDE_PROJECT_DIR") or folder
        return self._home / "queued" / f"{self._host}-{zlib.crc32(project.encode('utf-8', 'replace')):x}.jsonl"
