"""Apart from the hosts' registry, so that a worker does not load them."""

from spotter.hosts.claude.install import ClaudeInstaller
from spotter.hosts.codex.install import CodexInstaller
from spotter.hosts.installing import Installer

INSTALLERS: dict[str, Installer] = {"claude": ClaudeInstaller(), "codex": CodexInstaller()}
