"""The GitHub Copilot CLI. Its hooks are commands, which reach the relay through `spotter_relay.copilot_hook`."""

from spotter.hosts.base import Host
from spotter.hosts.copilot.catalog import CopilotCatalog
from spotter.hosts.copilot.hooks import CopilotHooks
from spotter.hosts.copilot.install import CopilotInstaller

COPILOT = Host(
    name="copilot",
    own_judge="none",  # A nested Copilot would spend the user's credits, and bypass their own provider.
    hooks=CopilotHooks(),
    catalog=CopilotCatalog(),
    installer=CopilotInstaller(),
    lacks=("replies", "handoff", "history", "keep", "trim", "extend"),
)
