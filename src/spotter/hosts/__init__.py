"""The supported hosts. Each has a package that translates between its JSON and files and the core's values."""

from spotter.hosts.claude import CLAUDE
from spotter.hosts.codex import CODEX
from spotter.hosts.copilot import COPILOT

HOSTS = {host.name: host for host in (CLAUDE, CODEX, COPILOT)}
INSTALLERS = {name: host.installer for name, host in HOSTS.items() if host.installer}
