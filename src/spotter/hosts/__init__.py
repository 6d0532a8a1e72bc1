"""One package for each host. It turns the host's JSON and files into the core's values, and back."""

from spotter.hosts.claude import CLAUDE
from spotter.hosts.codex import CODEX

HOSTS = {host.name: host for host in (CLAUDE, CODEX)}
INSTALLERS = {name: host.installer for name, host in HOSTS.items() if host.installer}
