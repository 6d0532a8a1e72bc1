"""Claude Code's ids for tools: Spotter's own, those that the host reports, and those that a permission covers."""

from fnmatch import fnmatchcase
from functools import lru_cache

from spotter.model import Tool
from spotter.support.masking import mask_secrets

DESCRIPTION_CHARS = 4000
OWN_PLUGIN = "spotter"
OWN_TOOL_PREFIX = f"mcp__plugin_{OWN_PLUGIN}_{OWN_PLUGIN}__"
CONNECTOR_PREFIX = "mcp__claude_ai_"


def reported_tool(tool_id: str, description: str = "") -> Tool | None:
    """The `Tool` for an id that the host reported, or None if it is not the id of an MCP tool."""
    server, _, name = tool_id.removeprefix("mcp__").partition("__")
    if not tool_id.startswith("mcp__") or not name:
        return None
    return Tool(tool_id, "mcp", name, _masked(description[:DESCRIPTION_CHARS]), server, deferred=True)


@lru_cache(maxsize=4096)  # The host reports the same descriptions after every turn.
def _masked(description: str) -> str:
    return mask_secrets(description)


def rule_covers(rule: str, tool_id: str) -> bool:
    """Whether a rule such as `mcp__server`, `mcp__server__tool` or `mcp__server__get_*` covers the tool."""
    return fnmatchcase(tool_id, rule) or (rule.count("__") == 1 and tool_id.startswith(f"{rule}__"))


def names_of(skill: Tool) -> tuple[str, ...]:
    """The names by which a skill can be called: its id, its id without a plugin's prefix, and its declared name."""
    return skill.id, skill.id.partition(":")[2], skill.name
