"""How tools are called in Codex, what each costs there, and how to be rid of one."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from spotter.catalog.disk import Disk, table
from spotter.catalog.sources import Group
from spotter.events import Call
from spotter.hosts.codex.config import read_toml
from spotter.hosts.skill_files import skill_with_file
from spotter.model import Tool
from spotter.support.text import byte_size

_PLAIN_PATH = re.compile(r"[\w ./:\\@+()~-]{1,190}")
_MENTION = re.compile(r"(?<!\w)\$([\w:-]{1,100})")

BYTES_PER_TOKEN = 4


def how_to_call(tool: Tool) -> str:
    if tool.kind == "skill":
        return f'the skill "{tool.id}"' + (f", in {tool.source}" if _PLAIN_PATH.fullmatch(tool.source) else "")
    if tool.kind == "agent":
        return f'spawn_agent with agent_type "{tool.id}"'
    return f"the MCP tool {tool.id}"


def skills_mentioned(prompt: str) -> tuple[Call, ...]:
    return tuple(Call("skill", name) for name in _MENTION.findall(prompt)[:50])


def resolve(call: Call, tools: Sequence[Tool]) -> Tool | None:
    by_id = (tool for tool in tools if (tool.kind, tool.id) == (call.kind, call.name))
    return next(by_id, None) or skill_with_file(call, tools)


def callable_by(agent_type: str, tools: Sequence[Tool]) -> Callable[[Tool], bool]:
    """Which tools a sub-agent has: its parent's, unless its own file says otherwise."""
    agent = resolve(Call("agent", agent_type), tools)
    own = read_toml(Disk(), Path(agent.source)) if agent and Path(agent.source).name != "config.toml" else {}

    def is_inherited(tool: Tool) -> bool:
        if tool.kind == "skill":
            return "skills" not in own
        return tool.kind == "mcp" and tool.server not in table(own.get("mcp_servers"))

    return is_inherited


def context_tokens(tools: Sequence[Tool]) -> dict[str, float]:
    """What each tool adds to a conversation: a skill's name and path, or a server's name and instructions."""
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
