"""How Claude Code spells MCP tools, and how its rules match them."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

from spotter.catalog.sources import Server
from spotter.model import Tool
from spotter.support.masking import mask_secrets

DESCRIPTION_CHARS = 4000
OWN_PLUGIN = "spotter"
OWN_TOOL_PREFIX = f"mcp__plugin_{OWN_PLUGIN}_{OWN_PLUGIN}__"
# Those that become a prompt, then the short forms of ours. A later one is known once the transcript lists it.
BUILT_IN_COMMANDS = (
    *("batch", "claude-api", "code-review", "dataviz", "debug", "deep-research", "doctor", "fewer-permission-prompts"),
    *("goal", "init", "insights", "loop", "plan", "plugin-authoring", "review", "run", "run-skill-generator"),
    *("security-review", "simplify", "statusline", "team-onboarding", "update-config", "verify", "workflow-authoring"),
    *("handoff", "history", "mute", "pause", "why"),
)
# The general ones, for which people also install a tool of their own.
BUILT_IN_TOOLS = (
    Tool("code-review", "skill", "code-review", "Reviews code changes or a pull request for bugs."),
    Tool("security-review", "skill", "security-review", "Reviews code changes for security vulnerabilities."),
    Tool("simplify", "skill", "simplify", "Simplifies changed code for clarity and maintainability."),
    Tool("debug", "skill", "debug", "Debugs a problem and finds its cause."),
    Tool("run", "skill", "run", "Launches and drives the app to see a change working."),
    Tool("verify", "skill", "verify", "Verifies that a change works."),
    Tool("init", "skill", "init", "Writes a CLAUDE.md file that documents the codebase."),
    Tool("deep-research", "skill", "deep-research", "Researches a question on the web in depth."),
    Tool("Explore", "agent", "Explore", "Searches and explores the codebase."),
    Tool("Plan", "agent", "Plan", "Designs an implementation plan for a task."),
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


def reported_tool(tool_id: str, description: str = "") -> Tool | None:
    """An MCP tool that the host told us of. None for any other."""
    server, _, name = tool_id.removeprefix("mcp__").partition("__")
    if not tool_id.startswith("mcp__") or not name:
        return None
    return Tool(tool_id, "mcp", name, _masked(description[:DESCRIPTION_CHARS]), server, deferred=True)


@lru_cache(maxsize=4096)  # The same descriptions come after every turn.
def _masked(description: str) -> str:
    return mask_secrets(description)


def rule_covers(rule: str, tool_id: str) -> bool:
    """For rules such as `mcp__server`, `mcp__server__tool` and `mcp__server__get_*`."""
    return fnmatchcase(tool_id, rule) or (rule.count("__") == 1 and tool_id.startswith(f"{rule}__"))
