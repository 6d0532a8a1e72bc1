"""How tools are named and called in Claude Code, and by whom."""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Any

from spotter.catalog import frontmatter
from spotter.catalog.disk import Disk
from spotter.catalog.sources import Server
from spotter.events import Call
from spotter.hosts.skill_files import skill_at, skill_with_file, skills_read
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

DEFAULT_AGENT = "general-purpose"
_BUILT_IN_AGENTS_WITH_ADDED_TOOLS = ("general-purpose", "claude", "Explore", "Plan")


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
    """Whether a rule such as `mcp__server`, `mcp__server__tool` or `mcp__server__get_*` covers the tool."""
    return fnmatchcase(tool_id, rule) or (rule.count("__") == 1 and tool_id.startswith(f"{rule}__"))


def how_to_call(tool: Tool) -> str:
    if tool.kind == "skill":
        return f'the Skill tool with skill "{tool.id}"'
    if tool.kind == "agent":
        return f'the Agent tool with subagent_type "{tool.id}"'
    return f'{tool.id} (ToolSearch "select:{tool.id}" loads it)' if tool.deferred else tool.id


def calls_of(name: str, arguments: dict[str, Any]) -> tuple[Call, ...]:
    """What one tool call used: at least the tool itself."""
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


def names_of(skill: Tool) -> tuple[str, ...]:
    """The names that call a tool. A plugin's skill needs no prefix, and any answers to its front matter's name."""
    return skill.id, skill.id.partition(":")[2], skill.name


def resolve(call: Call, tools: Sequence[Tool]) -> Tool | None:
    same_kind = [tool for tool in tools if tool.kind == call.kind]
    exact = (tool for tool in same_kind if tool.id == call.name)
    aliased = (tool for tool in same_kind if tool.kind == "skill" and call.name in names_of(tool))
    return next(exact, None) or next(aliased, None) or skill_with_file(call, tools)


def callable_by(agent_type: str, tools: Sequence[Tool]) -> Callable[[Tool], bool]:
    """Which tools a sub-agent may be pointed at. Never another agent: it was given the task to do it."""
    agent = resolve(Call("agent", agent_type), tools)
    if agent is None:
        return lambda tool: tool.kind != "agent" and agent_type in _BUILT_IN_AGENTS_WITH_ADDED_TOOLS
    definition = _definition(agent)
    granted = definition.items("tools") if "tools" in definition.fields else ["*"]
    refused = definition.items("disallowedTools")
    preloaded = definition.items("skills")

    def covered(rules: list[str], tool: Tool) -> bool:
        return any(rule_covers(rule, "Skill" if tool.kind == "skill" else tool.id) for rule in rules)

    return lambda tool: (
        tool.kind != "agent" and covered(granted, tool) and not covered(refused, tool) and tool.id not in preloaded
    )


def brought_in_by(tool: Tool) -> list[Call]:
    """The skills that an agent preloads, or the agent that a skill runs as."""
    if tool.kind == "agent":
        return [Call("skill", name) for name in _definition(tool).items("skills")]
    if tool.kind == "skill":
        return [Call("agent", name) for name in _definition(tool).items("agent")]
    return []


def stays_in_context(tool: Tool) -> bool:
    """A skill's text does, unless it runs in a context of its own."""
    return tool.kind == "skill" and _definition(tool).text("context") != "fork"


def _definition(tool: Tool) -> frontmatter.FrontMatter:
    return frontmatter.parse(Disk().text(Path(tool.source)) or "")
