"""How Claude Code's tools are called, and which of them a sub-agent can call. `discovery` finds the tools."""

from collections.abc import Callable, Sequence
from pathlib import Path

from spotter.catalog import frontmatter
from spotter.catalog.disk import Disk
from spotter.catalog.skill_files import skill_with_file
from spotter.catalog.sources import Server
from spotter.events import Call
from spotter.hosts.base import HostCatalog
from spotter.hosts.claude import costs, discovery, instructions
from spotter.hosts.claude.listing import TranscriptListing
from spotter.hosts.claude.tool_ids import OWN_TOOL_PREFIX, names_of, rule_covers
from spotter.model import Tool
from spotter.transcripts.claude_calls import as_id_part

# Only the general-purpose built-ins are listed, since people install tools of their own for the same jobs.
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

_BUILT_IN_AGENTS_WITH_ADDED_TOOLS = ("general-purpose", "claude", "Explore", "Plan")


class ClaudeCatalog(HostCatalog):
    own_tool_prefix = OWN_TOOL_PREFIX
    built_in_abilities = f"{HostCatalog.built_in_abilities}; web search and fetch"
    built_in_tools = BUILT_IN_TOOLS

    discover = staticmethod(discovery.discover)
    read_repository = staticmethod(discovery.read_repository)
    listing = staticmethod(TranscriptListing)
    instructions = staticmethod(instructions.instructions)
    context_tokens = staticmethod(costs.context_tokens)
    trimmed = staticmethod(costs.trimmed)
    how_to_disable = staticmethod(costs.how_to_disable)

    def how_to_call(self, tool: Tool) -> str:
        if tool.kind == "skill":
            return f'the Skill tool with skill "{tool.id}"'
        if tool.kind == "agent":
            return f'the Agent tool with subagent_type "{tool.id}"'
        return f'{tool.id} (ToolSearch "select:{tool.id}" loads it)' if tool.deferred else tool.id

    def mcp_tool_id(self, server: Server, tool_name: str) -> str:
        return server.id_prefix + as_id_part(tool_name)

    def resolve(self, call: Call, tools: Sequence[Tool]) -> Tool | None:
        same_kind = [tool for tool in tools if tool.kind == call.kind]
        exact = (tool for tool in same_kind if tool.id == call.name)
        aliased = (tool for tool in same_kind if tool.kind == "skill" and call.name in names_of(tool))
        return next(exact, None) or next(aliased, None) or skill_with_file(call, tools)

    def callable_by(self, agent_type: str, tools: Sequence[Tool]) -> Callable[[Tool], bool]:
        """Another agent is never suggested to a sub-agent, which was given its task to do it itself."""
        agent = self.resolve(Call("agent", agent_type), tools)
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

    def brought_in_by(self, tool: Tool) -> list[Call]:
        """The skills that an agent preloads, or the agent that a skill runs as."""
        if tool.kind == "agent":
            return [Call("skill", name) for name in _definition(tool).items("skills")]
        if tool.kind == "skill":
            return [Call("agent", name) for name in _definition(tool).items("agent")]
        return []

    def stays_in_context(self, tool: Tool) -> bool:
        """A skill's text stays in the context, unless the skill runs in a forked context."""
        return tool.kind == "skill" and _definition(tool).text("context") != "fork"


def _definition(tool: Tool) -> frontmatter.FrontMatter:
    return frontmatter.parse(Disk().text(Path(tool.source)) or "")
