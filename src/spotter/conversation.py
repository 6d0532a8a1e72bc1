"""All that a worker remembers of one conversation."""

import threading
from collections import OrderedDict
from typing import Any, TypeVar

State = TypeVar("State")
REMEMBERED_CONVERSATIONS = 32


class Conversation:
    """Its hooks can run side by side, since its sub-agents' do. Hold `lock` while changing a state."""

    def __init__(self, key: str, is_workers_first: bool) -> None:
        self.key = key
        """The host's id for it."""
        self.is_workers_first = is_workers_first
        """If so, this worker may have missed how it began."""
        self.lock = threading.RLock()
        self._states: dict[type, Any] = {}

    def state(self, kind: type[State]) -> State:
        """What one feature keeps about this conversation: an instance of `kind`, made on first use."""
        with self.lock:
            if kind not in self._states:
                self._states[kind] = kind()
            state: State = self._states[kind]
            return state


class Conversations:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_key: OrderedDict[str, Conversation] = OrderedDict()

    def get(self, key: str) -> Conversation:
        with self._lock:
            if key not in self._by_key:
                self._by_key[key] = Conversation(key, is_workers_first=not self._by_key)
            self._by_key.move_to_end(key)
            if len(self._by_key) > REMEMBERED_CONVERSATIONS:
                self._by_key.popitem(last=False)
            return self._by_key[key]

    @property
    def latest_key(self) -> str:
        """For the user's tools, whose calls do not name their conversation."""
        with self._lock:
            return next(reversed(self._by_key), "")
