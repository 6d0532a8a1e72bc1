"""Claude Code."""

from pathlib import Path

from spotter.hosts.base import Host
from spotter.hosts.claude import (
    binary,
    calling,
    config,
    costs,
    discovery,
    hooks,
    instructions,
    launch,
    listing,
    names,
    repository,
    transcript,
)


class Claude(Host):
    name = "claude"
    own_judge = "haiku"
    own_tool_prefix = names.OWN_TOOL_PREFIX
    built_in_commands = names.BUILT_IN_COMMANDS
    built_in_abilities = f"{Host.built_in_abilities}; web search and fetch"
    built_in_tools = names.BUILT_IN_TOOLS
    may_send_couriers = True
    marks_pastes = True

    find_binary = staticmethod(binary.find_claude)
    discover = staticmethod(discovery.discover)
    read_repository = staticmethod(repository.read_repository)
    mcp_tool_id = staticmethod(names.mcp_tool_id)
    startup_folder = staticmethod(hooks.startup_folder)
    instructions = staticmethod(instructions.instructions)
    parse = staticmethod(hooks.parse)
    parse_visit = staticmethod(hooks.parse_visit)
    context_size = staticmethod(hooks.context_size)
    how_to_call = staticmethod(calling.how_to_call)
    resolve = staticmethod(calling.resolve)
    brought_in_by = staticmethod(calling.brought_in_by)
    callable_by = staticmethod(calling.callable_by)
    listing = staticmethod(listing.Listing)
    may_hold_dialogue = staticmethod(transcript.may_hold_dialogue)
    agent_task = staticmethod(transcript.agent_task)
    entries = staticmethod(transcript.entries)
    past_conversations = staticmethod(transcript.conversations)
    context_tokens = staticmethod(costs.context_tokens)
    how_to_disable = staticmethod(costs.how_to_disable)

    def is_headless(self) -> bool:
        return launch.current_launch().is_headless

    def account_files(self) -> list[Path]:
        return [config.config_dir() / name for name in ("settings.json", ".credentials.json")]
