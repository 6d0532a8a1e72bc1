"""What a tool adds to every conversation in Claude Code, and how to be rid of it."""

import shlex
from collections import Counter
from collections.abc import Sequence

from spotter.catalog.groups import Group
from spotter.hosts.claude.flaws import BUILT_IN_CHARS, DESCRIPTION_CHARS, LISTING_CHARS
from spotter.model import Tool
from spotter.support.text import byte_size

BYTES_PER_TOKEN = 3  # As the host's own `/skills` counts.
INSTRUCTIONS_CHARS = 2048
TYPICAL_SCHEMA_BYTES = 500  # No schema is stored.


def context_tokens(tools: Sequence[Tool]) -> dict[str, float]:
    share_described = _share_described([tool for tool in tools if tool.kind == "skill"])
    siblings = Counter(tool.server for tool in tools)
    tokens = {}
    for tool in tools:
        size: float
        if tool.kind == "skill":
            size = byte_size(f"- {tool.id}: \n") + share_described * byte_size(tool.description[:DESCRIPTION_CHARS])
        elif tool.kind == "agent":
            size = byte_size(f"- {tool.id}: {tool.description} (Tools: All tools)\n")
        else:
            size = byte_size(f"{tool.id}\n") + byte_size(tool.background[:INSTRUCTIONS_CHARS]) / siblings[tool.server]
            if not tool.deferred:
                size += byte_size(tool.description) + TYPICAL_SCHEMA_BYTES
        tokens[tool.label] = size / BYTES_PER_TOKEN
    return tokens


def _share_described(skills: Sequence[Tool]) -> float:
    """Past its budget, the listing drops descriptions and keeps the names."""
    room = LISTING_CHARS - BUILT_IN_CHARS - sum(len(f"- {skill.id}: \n") for skill in skills)
    wanted = sum(len(skill.description[:DESCRIPTION_CHARS]) for skill in skills)
    if wanted <= room:
        return 1
    return max(room, 0) / max(wanted, 1)


def how_to_disable(group: Group, everywhere: bool) -> str:
    match group.kind:
        case "plugin" if everywhere:
            return f"claude plugin disable {shlex.quote(group.plugin_id)}"
        case "plugin":
            return f"claude plugin disable {shlex.quote(group.plugin_id)} --scope local"
        case "server":
            return f"/mcp disable {group.name}"
        case "skills":
            return "/skills"
    return "/permissions, and deny Agent(NAME)"
