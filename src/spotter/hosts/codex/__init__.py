"""The Codex CLI."""

from collections.abc import Callable
from pathlib import Path

from spotter.events import Event, TurnEnded
from spotter.hosts.base import Host
from spotter.hosts.codex import calling, discovery, hooks, launch, other_hooks, scope, servers, transcript, windows
from spotter.settings import spotter_home


class Codex(Host):
    name = "codex"
    own_judge = "codex-cli"
    command_prefix = "$"
    built_in_abilities = f"{Host.built_in_abilities}; web search; viewing images"

    find_binary = staticmethod(launch.find_codex)
    is_headless = staticmethod(launch.is_headless)
    discover = staticmethod(discovery.discover)
    read_repository = staticmethod(discovery.read_repository)
    mcp_tool_id = staticmethod(servers.mcp_tool_id)
    instructions = staticmethod(discovery.instructions)
    parse = staticmethod(hooks.parse)
    how_to_call = staticmethod(calling.how_to_call)
    resolve = staticmethod(calling.resolve)
    callable_by = staticmethod(calling.callable_by)
    may_hold_dialogue = staticmethod(transcript.may_hold_dialogue)
    folder_of = staticmethod(transcript.folder_of)
    withdrawn_period = staticmethod(transcript.withdrawn_period)
    may_block_prompts = staticmethod(other_hooks.may_block_prompts)
    agent_task = staticmethod(transcript.agent_task)
    skills_attached = staticmethod(transcript.skills_attached)
    entries = staticmethod(transcript.entries)
    past_conversations = staticmethod(transcript.conversations)
    context_tokens = staticmethod(calling.context_tokens)
    how_to_disable = staticmethod(calling.how_to_disable)
    window = staticmethod(windows.window)
    predecessor = staticmethod(windows.predecessor)

    def covers(self, folder: Path) -> bool:
        return scope.covers(spotter_home(), folder)

    def account_files(self) -> list[Path]:
        return [launch.codex_home() / name for name in ("config.toml", "auth.json")]

    def context_output(self, event: Event, context: str) -> dict[str, object]:
        """The output that adds context. Codex fails a hook for any key that its event does not allow."""
        if isinstance(event, TurnEnded):
            return {"decision": "block", "reason": context}
        return super().context_output(event, context)

    def typed_command(self, prompt: str, is_installed: Callable[[str], bool]) -> str:
        """Always none: `$name` only adds a skill to a request, which may need other tools too."""
        return ""
