"""Finding Claude Code."""

import os
from pathlib import Path

from spotter.hosts.process import HostProcess, host_process
from spotter.support.processes import find_program


def running_claude() -> HostProcess | None:
    """The one that started us, if one did. Its own installer names the binary after its version."""
    host = host_process()
    if host and (host.executable.name.startswith("claude") or host.executable.parts[-3:-1] == ("claude", "versions")):
        return host
    return None


def find_claude() -> str | None:
    host = running_claude()
    if host and host.executable.exists():  # An update may have removed it.
        return str(host.executable)
    installed_by_itself = os.pathsep.join(str(Path.home() / folder) for folder in (".local/bin", ".claude/local"))
    return find_program("claude") or find_program("claude", installed_by_itself)
