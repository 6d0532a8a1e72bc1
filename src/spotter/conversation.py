"""All that a worker remembers of one conversation."""

from collections import OrderedDict
from pathlib import Path
from typing import Any, TypeVar

from spotter.events import Reply
from spotter.prompts import OwnCommand
from spotter.support.errors import Failures

State = TypeVar("State")
REMEMBERED_CONVERSATIONS = 32


class Conversation:
    """What a worker remembers of one conversation. Its sub-agents' hooks can run side by side."""

    def __init__(self, key: str, is_workers_first: bool) -> None:
        self.key = key
        """The host's id for it."""
        self.is_workers_first = is_workers_first
        """If so, this worker may have missed how it began."""
        self.folder: Path | None = None
        self.transcript: Path | None = None
        self.turns_begun = 0
        """How many turns of the main agent this worker has seen begin."""
        self.overtaken_at: float | None = None
        """When a prompt of the latest turn overtook a waiting command, which may be a pause."""
        self.pending_replies: list[PendingReply] = []
        self._states: dict[type, Any] = {}
        self._latest_command: tuple[str, OwnCommand] | None = None

    def state(self, kind: type[State]) -> State:
        """What one feature keeps about this conversation: an instance of `kind`, made on first use."""
        if kind not in self._states:
            self._states[kind] = kind()
        state: State = self._states[kind]
        return state

    def is_on_its_way(self, topic: str) -> bool:
        """Whether an answer that the host has yet to take already says this."""
        return any(receipt.topic == topic for answer in self.pending_replies for receipt in answer.reply.receipts)

    def is_new_command(self, turn_key: str, command: OwnCommand) -> bool:
        """Whether this command has yet to be carried out. A host may announce one twice."""
        before = self._latest_command
        self._latest_command = (turn_key, command)
        return not turn_key or before != self._latest_command


class PendingReply:
    """What one hook will tell the host. None of it counts as said until `mark_said`.

    An answer that is closed without that, as after Esc, is simply given again by a later hook.
    """

    def __init__(self, conversation: Conversation, reply: Reply | None = None) -> None:
        self.reply = reply or Reply()
        self._conversation = conversation
        conversation.pending_replies.append(self)

    def add(self, reply: Reply) -> None:
        self.reply += reply

    def mark_said(self, failures: Failures) -> Reply:
        """Note that the host takes this answer, and return it."""
        self.close()
        for receipt in self.reply.receipts:
            with failures.reporting("an audit"):
                receipt.mark_said()
        return self.reply

    def close(self) -> None:
        if self in self._conversation.pending_replies:
            self._conversation.pending_replies.remove(self)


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
