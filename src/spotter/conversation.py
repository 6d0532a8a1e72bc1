"""All that a worker remembers of one conversation."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from spotter.hosts.prompts import OwnCommand
from spotter.store import notices
from spotter.store.database import Database
from spotter.support.errors import Failures

State = TypeVar("State")
REMEMBERED_CONVERSATIONS = 32


class Conversation:
    """What a worker remembers of one conversation. Its sub-agents' hooks can run side by side."""

    def __init__(self, key: str, home: Path, is_workers_first: bool) -> None:
        self.key = key
        """The host's id for it."""
        self.is_workers_first = is_workers_first
        """If so, this worker may have missed how it began."""
        self._states: dict[type, Any] = {}
        self._failures = Failures(home)
        self._latest_command: tuple[str, OwnCommand] | None = None

    def state(self, kind: type[State]) -> State:
        """What one feature keeps about this conversation: an instance of `kind`, made on first use."""
        if kind not in self._states:
            self._states[kind] = kind()
        state: State = self._states[kind]
        return state

    def is_new_command(self, turn_key: str, command: OwnCommand) -> bool:
        """Whether this command has yet to be carried out. A host may announce one twice."""
        before = self._latest_command
        self._latest_command = (turn_key, command)
        return not turn_key or before != self._latest_command

    @contextmanager
    def reporting_failure_of(self, activity: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # One feature's failure must not cost the others' answers.
            self._failures.report(error, activity)

    def take_notices(self, db: Database, is_headless: bool) -> tuple[str, ...]:
        """What the user has yet to be told."""
        stored: list[str] = []
        with self.reporting_failure_of("a notice"):
            stored = notices.take(db, self.key, is_headless)
        return (*stored, *self._failures.take())


class Conversations:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._by_key: OrderedDict[str, Conversation] = OrderedDict()

    def get(self, key: str) -> Conversation:
        if key not in self._by_key:
            self._by_key[key] = Conversation(key, self._home, is_workers_first=not self._by_key)
        self._by_key.move_to_end(key)
        if len(self._by_key) > REMEMBERED_CONVERSATIONS:
            self._by_key.popitem(last=False)
        return self._by_key[key]

    @property
    def latest_key(self) -> str:
        """The key of the latest hook's conversation. It is for the user's tools, whose calls name none."""
        return next(reversed(self._by_key), "")
