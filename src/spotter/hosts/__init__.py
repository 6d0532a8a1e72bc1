"""The supported hosts. Each has a package that translates between its JSON and files and the core's values."""

from spotter.hosts.claude import CLAUDE
from spotter.hosts.codex import CODEX

HOSTS = {host.name: host for host in (CLAUDE, CODEX)}
INSTALLERS = {name: host.installer for name, host in HOSTS.items() if host.installer}
