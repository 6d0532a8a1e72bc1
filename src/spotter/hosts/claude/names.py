"""How Claude Code spells MCP tools, and how its rules match them."""

import re
from fnmatch import fnmatchcase

from spotter.catalog.sources import Server

OWN_PLUGIN = "spotter"
OWN_TOOL_PREFIX = f"mcp__plugin_{OWN_PLUGIN}_{OWN_PLUGIN}__"
# Those that become a prompt, then the short forms of ours. A later one is known once the transcript lists it.
BUILT_IN_COMMANDS = (
    *("batch", "claude-api", "code-review", "dataviz", "debug", "deep-research", "doctor", "fewer-permission-prompts"),
    *("goal", "init", "insights", "loop", "plan", "plugin-authoring", "review", "run", "run-skill-generator"),
    *("security-review", "simplify", "statusline", "team-onboarding", "update-config", "verify", "workflow-authoring"),
    *("handoff", "mute", "pause", "why"),
)
CONNECTOR_PREFIX = "mcp__claude_ai_"


def spell(name: str) -> str:
    # The host counts UTF-16 units, so a character beyond the basic plane gives two underscores.
    return re.sub(r"[^A-Za-z0-9_-]", lambda odd: "__" if odd[0] > "\uffff" else "_", name)


def id_prefix(server_name: str) -> str:
    spelled = spell(server_name)
    if server_name.startswith("claude.ai "):
        spelled = re.sub("_+", "_", spelled).strip("_")
    return f"mcp__{spelled}__"


def mcp_tool_id(server: Server, tool_name: str) -> str:
    return server.id_prefix + spell(tool_name)


def rule_covers(rule: str, tool_id: str) -> bool:
    """For rules such as `mcp__server`, `mcp__server__tool` and `mcp__server__get_*`."""
    return fnmatchcase(tool_id, rule) or (rule.count("__") == 1 and tool_id.startswith(f"{rule}__"))
