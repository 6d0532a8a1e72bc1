"""All that a worker remembers of one conversation."""

from collections import OrderedDict
from typing import Any, TypeVar

from spotter.hosts.prompts import OwnCommand

State = TypeVar("State")
REMEMBERED_CONVERSATIONS = 32


class Conversation:
    """What a worker remembers of one conversation. Its sub-agents' hooks can run side by side."""

    def __init__(self, key: str, is_workers_first: bool) -> None:
        self.key = key
        """The host's id for it."""
        self.is_workers_first = is_workers_first
        """If so, this worker may have missed how it began."""
        self._states: dict[type, Any] = {}
        self._latest_command: tuple[str, OwnCommand] | None = None

    def state(self, kind: type[State]) -> State:
        """What one feature keeps about this conversation: an instance of `kind`, made on first use."""
        if kind not in self._states:
            self._states[kind] = kind()
        state: State = self._states[kind]
        return state

    def set_state(self, state: object) -> None:
        self._states[type(state)] = state

    def is_new_command(self, turn_key: str, command: OwnCommand) -> bool:
        """Whether this command has yet to be carried out. A host may announce one twice."""
        before = self._latest_command
        self._latest_command = (turn_key, command)
        return not turn_key or before != self._latest_command


class Conversations:
    def __init__(self) -> None:
        self._by_key: OrderedDict[str, Conversation] = OrderedDict()

    def get(self, key: str) -> Conversation:
        if key not in self._by_key:
            self._by_key[key] = Conversation(key, is_workers_first=not self._by_key)
        self._by_key.move_to_end(key)
        if len(self._by_key) > REMEMBERED_CONVERSATIONS:
            self._by_key.popitem(last=False)
        return self._by_key[key]

    @property
    def latest_key(self) -> str:
        """The key of the latest hook's conversation. It is for the user's tools, whose calls name none."""
        return next(reversed(self._by_key), "")
