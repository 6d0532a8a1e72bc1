"""How Claude Code names an MCP tool, and which tool a call used. Its hooks and its transcripts write calls alike."""

import re
from typing import Any

from spotter.catalog.skill_files import skill_at, skills_read
from spotter.events import Call

DEFAULT_AGENT = "general-purpose"


def as_id_part(name: str) -> str:
    # The host counts UTF-16 units, so a character beyond the basic plane gives two underscores.
    return re.sub(r"[^A-Za-z0-9_-]", lambda odd: "__" if odd[0] > "\uffff" else "_", name)


def id_prefix(server_name: str) -> str:
    spelled = as_id_part(server_name)
    if server_name.startswith("claude.ai "):
        spelled = re.sub("_+", "_", spelled).strip("_")
    return f"mcp__{spelled}__"


def calls_of(name: str, arguments: dict[str, Any]) -> tuple[Call, ...]:
    """The tools that one call used. There is always at least one, which may be a built-in tool."""
    if name == "Skill":
        return (Call("skill", str(arguments.get("skill")).strip().removeprefix("/")),)
    if name in ("Agent", "Task"):
        return (Call("agent", str(arguments.get("subagent_type") or DEFAULT_AGENT)),)
    if name.startswith("mcp__"):
        return (Call("mcp", name),)
    if name == "ReadMcpResourceTool":
        return (Call("mcp", id_prefix(str(arguments.get("server")))),)
    read = skill_at(str(arguments.get("file_path"))) if name == "Read" else skills_read(str(arguments.get("command")))
    return read or (Call(None, name),)
