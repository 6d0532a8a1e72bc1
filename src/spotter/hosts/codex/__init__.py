"""The Codex CLI."""

from pathlib import Path

from spotter.hosts.codex import calling, discovery, entries, hooks, outcomes, rollout, servers, windows


class Codex:
    name = "codex"
    own_judge = "codex-cli"

    discover = staticmethod(discovery.discover)
    mcp_tool_id = staticmethod(servers.mcp_tool_id)
    parse = staticmethod(hooks.parse)
    render = staticmethod(hooks.render)
    context_size = staticmethod(hooks.context_size)
    outcomes = staticmethod(outcomes.outcomes)
    own_tool = staticmethod(calling.own_tool)
    how_to_call = staticmethod(calling.how_to_call)
    resolve = staticmethod(calling.resolve)
    callable_by = staticmethod(calling.callable_by)
    exchanges = staticmethod(rollout.exchanges)
    agent_task = staticmethod(rollout.agent_task)
    entries = staticmethod(entries.entries)
    window = staticmethod(windows.window)
    predecessor = staticmethod(windows.predecessor)

    def startup_folder(self) -> None:
        """The server starts in the plugin's cache, with no word of the project."""

    def listing(self, transcript: Path) -> None:
        """A rollout does not say which tools were on offer."""
