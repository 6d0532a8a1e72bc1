"""Some servers open a dashboard or a login page as they start. Our copy should not open a second one.

A server that calls the system's own interface, as is usual on Windows, cannot be stopped this way.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

from spotter.catalog.sources import Connection

_OPENERS = ("open", "xdg-open", "gio", "sensible-browser", "x-www-browser", "www-browser", "wslview")
# A library's own copy of xdg-open obeys BROWSER only where it sees no desktop.
_DESKTOP = ("DISPLAY", "WAYLAND_DISPLAY", "XDG_CURRENT_DESKTOP", "DESKTOP_SESSION", "KDE_FULL_SESSION")


def without_browser(connections: list[Connection], scratch: Path) -> list[Connection]:
    if sys.platform == "win32":
        return connections
    for name in _OPENERS:
        (scratch / name).write_text("#!/bin/sh\n", encoding="utf-8")
        (scratch / name).chmod(0o700)
    return [_with_idle_openers(connection, scratch) for connection in connections]


def _with_idle_openers(connection: Connection, openers: Path) -> Connection:
    path = {**connection.inherited_env, **connection.env}.get("PATH", os.defpath)
    inherited = {name: value for name, value in connection.inherited_env.items() if name not in _DESKTOP}
    # A display in the server's own entry is one that it needs.
    env = {**connection.env, "BROWSER": str(openers / "www-browser"), "PATH": f"{openers}{os.pathsep}{path}"}
    return replace(connection, env=env, inherited_env=inherited)
