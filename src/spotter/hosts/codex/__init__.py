"""The Codex CLI."""

from collections.abc import Callable
from pathlib import Path

from spotter.events import Event, TurnEnded
from spotter.hosts.base import Host
from spotter.hosts.codex import binary, calling, costs, discovery, hooks, instructions, servers, transcript, windows


class Codex(Host):
    name = "codex"
    own_judge = "codex-cli"
    command_prefix = "$"
    built_in_abilities = f"{Host.built_in_abilities}; web search; viewing images"

    find_binary = staticmethod(binary.find_codex)
    is_headless = staticmethod(binary.is_headless)
    discover = staticmethod(discovery.discover)
    read_repository = staticmethod(discovery.read_repository)
    mcp_tool_id = staticmethod(servers.mcp_tool_id)
    instructions = staticmethod(instructions.instructions)
    parse = staticmethod(hooks.parse)
    how_to_call = staticmethod(calling.how_to_call)
    resolve = staticmethod(calling.resolve)
    callable_by = staticmethod(calling.callable_by)
    may_hold_dialogue = staticmethod(transcript.may_hold_dialogue)
    agent_task = staticmethod(transcript.agent_task)
    entries = staticmethod(transcript.entries)
    past_conversations = staticmethod(transcript.conversations)
    context_tokens = staticmethod(costs.context_tokens)
    how_to_disable = staticmethod(costs.how_to_disable)
    window = staticmethod(windows.window)
    predecessor = staticmethod(windows.predecessor)

    def account_files(self) -> list[Path]:
        return [binary.codex_home() / name for name in ("config.toml", "auth.json")]

    def context_output(self, event: Event, context: str) -> dict[str, object]:
        """Codex fails a hook whose output has a key that its event does not allow."""
        if isinstance(event, TurnEnded):
            return {"decision": "block", "reason": context}
        return super().context_output(event, context)

    def typed_command(self, prompt: str, is_installed: Callable[[str], bool]) -> str:
        """`$name` only adds a skill to a request, which may need other tools too."""
        return ""
