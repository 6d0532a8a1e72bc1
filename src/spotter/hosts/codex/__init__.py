"""The Codex CLI."""

from spotter.hosts.base import Host
from spotter.hosts.codex.catalog import CodexCatalog
from spotter.hosts.codex.hooks import CodexHooks
from spotter.hosts.codex.install import CodexInstaller
from spotter.hosts.codex.launch import codex_home
from spotter.transcripts.codex import CodexTranscripts

CODEX = Host(
    name="codex",
    own_judge="codex-cli",
    hooks=CodexHooks(),
    catalog=CodexCatalog(),
    transcripts=CodexTranscripts(codex_home),
    installer=CodexInstaller(),
)
