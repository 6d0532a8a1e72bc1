"""How tools are called in Codex, and by whom."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from spotter.catalog.disk import Disk, table
from spotter.events import Call
from spotter.hosts.codex.config import read_toml
from spotter.model import Tool

_PLAIN_PATH = re.compile(r"[\w ./:\\@+()~-]{1,190}")
_MENTION = re.compile(r"(?<!\w)\$([\w:-]{1,100})")
_SKILL_FILE = re.compile(r"(?<![^\s/'\"])[^\s/'\"]{1,100}/SKILL\.md")


def how_to_call(tool: Tool) -> str:
    if tool.kind == "skill":
        return f'the skill "{tool.id}"' + (f", in {tool.source}" if _PLAIN_PATH.fullmatch(tool.source) else "")
    if tool.kind == "agent":
        return f'spawn_agent with agent_type "{tool.id}"'
    return f"the MCP tool {tool.id}"


def skills_mentioned(prompt: str) -> tuple[Call, ...]:
    return tuple(Call("skill", name) for name in _MENTION.findall(prompt)[:50])


def skills_read(command: str) -> tuple[Call, ...]:
    """A skill has no tool of its own: the model reads its file."""
    return tuple(Call("skill", path) for path in _SKILL_FILE.findall(command[:20_000]))


def resolve(call: Call, tools: Sequence[Tool]) -> Tool | None:
    """A skill may be known only by the end of the path that was read."""
    for tool in tools:
        source = tool.source.replace("\\", "/")
        if tool.kind == call.kind and (call.name == tool.id or source.endswith(f"/{call.name}")):
            return tool
    return None


def callable_by(agent_type: str, tools: Sequence[Tool]) -> Callable[[Tool], bool]:
    """A sub-agent inherits its parent's tools, unless its own file says otherwise."""
    agent = resolve(Call("agent", agent_type), tools)
    own = read_toml(Disk(), Path(agent.source)) if agent and Path(agent.source).name != "config.toml" else {}
    return lambda tool: (
        (tool.kind == "skill" and "skills" not in own)
        or (tool.kind == "mcp" and tool.server not in table(own.get("mcp_servers")))
    )
