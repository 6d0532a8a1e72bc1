"""Claude Code."""

from pathlib import Path

from spotter.hosts.base import Host
from spotter.hosts.claude import (
    calling,
    config,
    costs,
    discovery,
    hooks,
    instructions,
    launch,
    listing,
    plugins,
    transcript,
)


class Claude(Host):
    name = "claude"
    own_judge = "haiku"
    own_tool_prefix = calling.OWN_TOOL_PREFIX
    built_in_commands = calling.BUILT_IN_COMMANDS
    built_in_abilities = f"{Host.built_in_abilities}; web search and fetch"
    built_in_tools = calling.BUILT_IN_TOOLS
    has_hooks_module = True
    marks_pastes = True

    find_binary = staticmethod(launch.find_claude)
    discover = staticmethod(discovery.discover)
    read_repository = staticmethod(discovery.read_repository)
    mcp_tool_id = staticmethod(calling.mcp_tool_id)
    startup_folder = staticmethod(launch.startup_folder)
    plugin_switches = staticmethod(plugins.own_switches)
    instructions = staticmethod(instructions.instructions)
    parse = staticmethod(hooks.parse)
    parse_module_call = staticmethod(hooks.parse_module_call)
    context_size = staticmethod(hooks.context_size)
    how_to_call = staticmethod(calling.how_to_call)
    resolve = staticmethod(calling.resolve)
    brought_in_by = staticmethod(calling.brought_in_by)
    stays_in_context = staticmethod(calling.stays_in_context)
    callable_by = staticmethod(calling.callable_by)
    listing = staticmethod(listing.TranscriptListing)
    may_hold_dialogue = staticmethod(transcript.may_hold_dialogue)
    has_waiting_command = staticmethod(transcript.has_waiting_command)
    withdrawn_period = staticmethod(transcript.withdrawn_period)
    is_run_by_script = staticmethod(launch.is_run_by_script)
    agent_task = staticmethod(transcript.agent_task)
    entries = staticmethod(transcript.entries)
    past_conversations = staticmethod(transcript.conversations)
    context_tokens = staticmethod(costs.context_tokens)
    trimmed = staticmethod(costs.trimmed)
    how_to_disable = staticmethod(costs.how_to_disable)

    def is_headless(self) -> bool:
        return launch.current_launch().is_headless

    def is_one_shot(self) -> bool:
        return launch.is_one_shot()

    def account_files(self) -> list[Path]:
        return [config.config_dir() / name for name in ("settings.json", ".credentials.json")]
