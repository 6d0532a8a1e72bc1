"""The supported hosts. Each has a package that translates between its JSON and files and the core's values."""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from spotter.hosts.base import Host
    from spotter.hosts.installing import Installer

HOSTS = {
    "claude": "spotter.hosts.claude:CLAUDE",
    "codex": "spotter.hosts.codex:CODEX",
    "copilot": "spotter.hosts.copilot:COPILOT",
}


def load_host(name: str) -> "Host":
    """Import a host. A worker needs only its own."""
    host: Host = pkgutil.resolve_name(HOSTS[name])
    return host


def installers() -> "dict[str, Installer]":
    return {host.name: host.installer for host in map(load_host, HOSTS) if host.installer}
