"""What a tool adds to every conversation in Codex, and how to be rid of it."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from spotter.catalog.groups import Group
from spotter.model import Tool
from spotter.support.text import byte_size

BYTES_PER_TOKEN = 4


def context_tokens(tools: Sequence[Tool]) -> dict[str, float]:
    """By default Codex shows a skill's name and path, and of a server only its name and instructions."""
    siblings = Counter(tool.server for tool in tools)
    tokens = {}
    for tool in tools:
        size: float
        if tool.kind == "skill":
            size = byte_size(f"- {tool.id}: (file: r1/{Path(tool.source).parent.name}/SKILL.md)\n")
        elif tool.kind == "agent":
            size = byte_size(f"{tool.id}: {{\n{tool.description}\n}}\n")
        else:
            size = byte_size(f"- mcp__{tool.server}: {tool.background}\n") / siblings[tool.server]
        tokens[tool.label] = size / BYTES_PER_TOKEN
    return tokens


def how_to_disable(group: Group, everywhere: bool) -> str:
    match group.kind:
        case "plugin":
            return f"/plugins, and turn {group.name} off"
        case "server":
            return f"enabled = false under [mcp_servers.{json.dumps(group.name)}] in Codex's config.toml"
        case "skills":
            return "/skills"
    return "move their files out of that folder"
