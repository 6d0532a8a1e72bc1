"""Codex's catalog: how its tools are called, what each costs, and how to turn one off. `discovery` finds them."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from spotter.catalog.disk import Disk
from spotter.catalog.sources import Group, Server
from spotter.events import Call
from spotter.hosts.base import HostCatalog
from spotter.hosts.codex import discovery
from spotter.hosts.codex.config import read_toml
from spotter.model import Tool
from spotter.support.json_values import table
from spotter.support.text import byte_size
from spotter.transcripts.codex_calls import as_id_part

_PLAIN_PATH = re.compile(r"[\w ./:\\@+()~-]{1,190}")

BYTES_PER_TOKEN = 4


class CodexCatalog(HostCatalog):
    built_in_abilities = f"{HostCatalog.built_in_abilities}; web search; viewing images"

    discover = staticmethod(discovery.discover)
    read_repository = staticmethod(discovery.read_repository)
    instructions = staticmethod(discovery.instructions)

    def how_to_call(self, tool: Tool) -> str:
        if tool.kind == "skill":
            return f'the skill "{tool.id}"' + (f", in {tool.source}" if _PLAIN_PATH.fullmatch(tool.source) else "")
        if tool.kind == "agent":
            return f'spawn_agent with agent_type "{tool.id}"'
        return f"the MCP tool {tool.id}"

    def mcp_tool_id(self, server: Server, tool_name: str) -> str:
        return server.id_prefix + as_id_part(tool_name)

    def callable_by(self, agent_type: str, tools: Sequence[Tool]) -> Callable[[Tool], bool]:
        """A sub-agent inherits its parent's tools, unless its own file configures them."""
        agent = self.resolve(Call("agent", agent_type), tools)
        own = read_toml(Disk(), Path(agent.source)) if agent and Path(agent.source).name != "config.toml" else {}

        def is_inherited(tool: Tool) -> bool:
            if tool.kind == "skill":
                return "skills" not in own
            return tool.kind == "mcp" and tool.server not in table(own.get("mcp_servers"))

        return is_inherited

    def context_tokens(self, tools: Sequence[Tool]) -> dict[str, float]:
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

    def how_to_disable(self, group: Group, everywhere: bool) -> str:
        match group.kind:
            case "plugin":
                return f"/plugins, and turn {group.name} off"
            case "server":
                return f"enabled = false under [mcp_servers.{json.dumps(group.name)}] in Codex's config.toml"
            case "skills":
                return "/skills"
        return "move their files out of that folder"
