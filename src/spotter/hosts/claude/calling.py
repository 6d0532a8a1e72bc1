"""How tools are called in Claude Code, and by whom."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from spotter.catalog import frontmatter
from spotter.catalog.disk import Disk
from spotter.events import Call
from spotter.hosts.claude.names import rule_covers
from spotter.model import Tool

DEFAULT_AGENT = "general-purpose"
_BUILT_IN_AGENTS_WITH_ADDED_TOOLS = ("general-purpose", "claude", "Explore", "Plan")


def how_to_call(tool: Tool) -> str:
    if tool.kind == "skill":
        return f'the Skill tool with skill "{tool.id}"'
    if tool.kind == "agent":
        return f'the Agent tool with subagent_type "{tool.id}"'
    return f'{tool.id} (ToolSearch "select:{tool.id}" loads it)' if tool.deferred else tool.id


def call_of(name: str, arguments: dict[str, Any]) -> Call:
    if name == "Skill":
        return Call("skill", str(arguments.get("skill")).strip().removeprefix("/"))
    if name in ("Agent", "Task"):
        return Call("agent", str(arguments.get("subagent_type") or DEFAULT_AGENT))
    return Call("mcp" if name.startswith("mcp__") else None, name)


def names_of(skill: Tool) -> tuple[str, ...]:
    """A plugin's skill can be called without its prefix, and any skill by the name in its front matter."""
    return skill.id, skill.id.partition(":")[2], skill.name


def resolve(call: Call, tools: Sequence[Tool]) -> Tool | None:
    same_kind = [tool for tool in tools if tool.kind == call.kind]
    exact = (tool for tool in same_kind if tool.id == call.name)
    aliased = (tool for tool in same_kind if tool.kind == "skill" and call.name in names_of(tool))
    return next(exact, None) or next(aliased, None)


def callable_by(agent_type: str, tools: Sequence[Tool]) -> Callable[[Tool], bool]:
    """A sub-agent is never pointed at another agent: it was given the task to do it."""
    agent = resolve(Call("agent", agent_type), tools)
    if agent is None:
        return lambda tool: tool.kind != "agent" and agent_type in _BUILT_IN_AGENTS_WITH_ADDED_TOOLS
    definition = _definition(agent)
    granted = definition.items("tools") if "tools" in definition.fields else ["*"]
    refused, preloaded = definition.items("disallowedTools"), definition.items("skills")

    def covered(rules: list[str], tool: Tool) -> bool:
        return any(rule_covers(rule, "Skill" if tool.kind == "skill" else tool.id) for rule in rules)

    return lambda tool: (
        tool.kind != "agent" and covered(granted, tool) and not covered(refused, tool) and tool.id not in preloaded
    )


def brought_in_by(tool: Tool) -> list[Call]:
    """An agent may preload skills, and a skill may run as an agent."""
    if tool.kind == "agent":
        return [Call("skill", name) for name in _definition(tool).items("skills")]
    if tool.kind == "skill":
        return [Call("agent", name) for name in _definition(tool).items("agent")]
    return []


def _definition(tool: Tool) -> frontmatter.Document:
    return frontmatter.parse(Disk().text(Path(tool.source)) or "")
