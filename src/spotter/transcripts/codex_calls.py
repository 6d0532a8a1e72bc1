"""How Codex names an MCP tool, and which tool a call or a prompt used. Its hooks and transcripts both need this."""

import re
from typing import Any

from spotter.catalog.skill_files import skills_read
from spotter.events import Call
from spotter.support.json_values import text_field

_MENTION = re.compile(r"(?<!\w)\$([\w:-]{1,100})")


def as_id_part(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]", "_", name)


def skills_mentioned(prompt: str) -> tuple[Call, ...]:
    return tuple(Call("skill", name) for name in _MENTION.findall(prompt)[:50])


def calls_of(name: str, arguments: dict[str, Any]) -> tuple[Call, ...]:
    if name.startswith("mcp__"):
        return (Call("mcp", name),)
    if name.endswith("spawn_agent"):
        return (Call("agent", str(arguments.get("agent_type"))),)
    if name == "Bash" and (read := skills_read(text_field(arguments, "command"), text_field(arguments, "workdir"))):
        return read
    return (Call(None, name),)
