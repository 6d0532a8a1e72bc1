"""Claude Code."""

from spotter.hosts.base import Host
from spotter.hosts.claude.catalog import ClaudeCatalog
from spotter.hosts.claude.config import config_dir
from spotter.hosts.claude.hooks import ClaudeHooks
from spotter.hosts.claude.install import ClaudeInstaller
from spotter.hosts.claude.launch import current_launch
from spotter.transcripts.claude import ClaudeTranscripts

CLAUDE = Host(
    name="claude",
    own_judge="haiku",
    hooks=ClaudeHooks(),
    catalog=ClaudeCatalog(),
    transcripts=ClaudeTranscripts(config_dir, lambda: current_launch().started_at),
    installer=ClaudeInstaller(),
)
