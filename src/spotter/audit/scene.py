"""The circumstances of one event: its project, the settings and the user's rules, as they are now."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from spotter import prompts
from spotter.audit.delivery import Delivery
from spotter.audit.pacing import Patience
from spotter.audit.workspace import Workspace
from spotter.conversation import Conversation
from spotter.events import Call, CommandExpanded, Event, PromptSubmitted
from spotter.hosts.base import Host
from spotter.model import Exchange, Tool
from spotter.settings import Settings
from spotter.store import notices, rules, turns
from spotter.store.database import Database
from spotter.store.turns import Turn


@dataclass
class Scene:
    db: Database
    host: Host
    workspace: Workspace
    conversation: Conversation
    event: Event
    settings: Settings
    tools: tuple[Tool, ...]
    patience: Patience
    afterwards: list[Callable[[], object]] = field(default_factory=list)
    """Jobs to start once the hook has been answered."""

    def __post_init__(self) -> None:
        self._rules = rules.in_force(self.db, self.workspace.project)
        self.is_paused = any(rule.action == "pause" for rule in self._rules)
        try:  # The judge reads the transcript later, and must not see what was written since.
            self._transcript_end = self.event.transcript.stat().st_size if self.event.transcript else 0
        except (OSError, ValueError):
            self._transcript_end = 0

    @cached_property
    def delivery(self) -> Delivery:
        return Delivery(self.db, self.settings, self._advisable, self.host.how_to_call, self.patience)

    @cached_property
    def exchanges(self) -> tuple[Exchange, ...]:
        if not self.event.transcript or not self._transcript_end:
            return ()
        return tuple(self.host.exchanges(self.event.transcript, self._transcript_end))

    @cached_property
    def own_command(self) -> str:
        """The command that this event is to carry out. One typed in full comes twice, and counts the first time."""
        event = self.event
        if not isinstance(event, PromptSubmitted | CommandExpanded) or event.agent:
            return ""
        if not prompts.is_own_command(command := event.prompt[:400]):
            return ""
        is_first = notices.claim(self.db, event.conversation, f"command {event.turn_key}")
        return command if is_first or isinstance(event, PromptSubmitted) else ""

    def allows(self, tool: Tool) -> bool:
        return not self.is_paused and not any(rule.mutes(tool) for rule in self._rules)

    def labels(self, calls: tuple[Call, ...]) -> set[str]:
        known = {tool.label for call in calls if call.kind and (tool := self.host.resolve(call, self.tools))}
        # The catalog may be about to gain these, if their server is still being probed.
        return known | {f"mcp:{call.name}" for call in calls if call.kind == "mcp"}

    def latest_turn(self) -> Turn | None:
        return turns.latest(self.db, self.event.conversation, self.event.agent)

    def start_turn(self) -> Turn:
        event = self.event
        return turns.start(
            self.db, self.host.name, self.workspace.project, event.conversation, event.agent, event.turn_key
        )

    def tell_once(self, topic: str, text: str) -> None:
        notices.post(self.db, self.event.conversation, topic, text)

    def _advisable(self, label: str) -> Tool | None:
        return next((tool for tool in self.tools if tool.label == label and self.allows(tool)), None)
