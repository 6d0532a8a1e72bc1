"""What a worker remembers of each conversation between hooks, including replies that the host has not yet taken."""

from collections import OrderedDict
from pathlib import Path
from typing import Any, TypeVar

from spotter.events import Reply
from spotter.prompts import OwnCommand
from spotter.support.errors import Failures

State = TypeVar("State")
REMEMBERED_CONVERSATIONS = 32


class Conversation:
    """One conversation's state. Its sub-agents share it, so several hooks may use it at the same time."""

    def __init__(self, key: str, is_workers_first: bool) -> None:
        self.key = key
        """The host's id for the conversation."""
        self.is_workers_first = is_workers_first
        """Whether this is the first conversation that the worker has seen. If so, it may have missed the start."""
        self.folder: Path | None = None
        self.transcript: Path | None = None
        self.turns_begun = 0
        """How many turns of the main agent this worker has seen begin."""
        self.overtook_command_at: float | None = None
        """When the user typed a prompt of the latest turn that got ahead of a queued command, which may be a pause."""
        self.pending_replies: list[PendingReply] = []
        self._states: dict[type, Any] = {}
        self._latest_command: tuple[str, OwnCommand] | None = None

    def state(self, kind: type[State]) -> State:
        """Return one feature's state for this conversation: an instance of `kind`, created on first use."""
        if kind not in self._states:
            self._states[kind] = kind()
        state: State = self._states[kind]
        return state

    def is_pending(self, topic: str) -> bool:
        """Whether a pending reply already covers this topic."""
        return any(receipt.topic == topic for pending in self.pending_replies for receipt in pending.reply.receipts)

    def is_new_command(self, turn_key: str, command: OwnCommand) -> bool:
        """Record the command, and return whether it is new. A host may report the same command in two hooks."""
        before = self._latest_command
        self._latest_command = (turn_key, command)
        return not turn_key or before != self._latest_command


class PendingReply:
    """What one hook will tell the host. None of it counts as said until `mark_said`.

    If the reply is closed without `mark_said`, as happens after Esc, a later hook says the same things again.
    """

    def __init__(self, conversation: Conversation, reply: Reply | None = None) -> None:
        self.reply = reply or Reply()
        self._conversation = conversation
        conversation.pending_replies.append(self)

    def add(self, reply: Reply) -> None:
        self.reply += reply

    def mark_said(self, failures: Failures) -> Reply:
        """Record that the host takes this reply, and return the reply."""
        self.close()
        for receipt in self.reply.receipts:
            with failures.reporting("an audit"):
                receipt.mark_said()
        return self.reply

    def close(self) -> None:
        if self in self._conversation.pending_replies:
            self._conversation.pending_replies.remove(self)


class Conversations:
    """The most recently active conversations, by key."""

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
        """The key of the latest hook's conversation. The MCP tools use it, because their calls do not name one."""
        return next(reversed(self._by_key), "")
