"""Claude Code."""

from collections.abc import Collection

from spotter.hosts.claude import calling, discovery, entries, hooks, names, outcomes, transcript


class Claude:
    name = "claude"
    own_judge = "haiku"

    discover = staticmethod(discovery.discover)
    mcp_tool_id = staticmethod(names.mcp_tool_id)
    startup_folder = staticmethod(hooks.startup_folder)
    parse = staticmethod(hooks.parse)
    render = staticmethod(hooks.render)
    context_size = staticmethod(hooks.context_size)
    outcomes = staticmethod(outcomes.outcomes)
    own_tool = staticmethod(calling.own_tool)
    how_to_call = staticmethod(calling.how_to_call)
    resolve = staticmethod(calling.resolve)
    callable_by = staticmethod(calling.callable_by)
    listing = staticmethod(transcript.Listing)
    exchanges = staticmethod(transcript.exchanges)
    agent_task = staticmethod(transcript.agent_task)
    entries = staticmethod(entries.entries)

    def window(self, conversation: str) -> str:
        """A window keeps its relay across `/clear`, so nothing more is needed."""
        return ""

    def predecessor(self, conversation: str, nearby: Collection[str], ruled_out: Collection[str]) -> str:
        return ""
