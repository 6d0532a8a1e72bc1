"""The prompt that the main agent is answering, and getting its verdict to the agent before the turn ends."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import anyio

from spotter.audit.delivery import Delivery
from spotter.events import (
    Action,
    Reply,
    ToolsCalled,
)
from spotter.hook import Hook
from spotter.store import turns
from spotter.store.turns import Turn
from spotter.support.tasks import Task, is_running

CALL_CHARS = 500


@dataclass
class LatestPrompt:
    """`turn` is 0 if this worker did not see it."""

    turn: int = 0
    text: str = ""
    calls: dict[str, None] = field(default_factory=dict)
    """What the agent has called since, in short, each once and the latest last."""
    judging: Task | None = None
    """Its call to the judge, if later hooks are to wait for that."""
    verdict_due: float = 0
    is_queued: bool = False
    """It was typed during an earlier turn, and the agent has yet to see it."""
    may_reopen: bool = False
    was_reopened: bool = False
    awaits_sub_agents: bool = False

    def note_calls(self, actions: Iterable[Action]) -> None:
        for action in actions:
            call = str(action)[:CALL_CHARS]
            self.calls.pop(call, None)
            self.calls[call] = None


def follow_queued_prompt(hook: Hook) -> None:
    """A queued prompt joins the running turn at its next tool call, or else gets a turn of its own, with a new key."""
    latest = hook.conversation.state(LatestPrompt)
    if not latest.is_queued:
        return
    turn = turns.get(hook.db, latest.turn)
    if turn.key != hook.event.turn_key:
        turns.reopen(hook.db, turn, hook.event.turn_key)
        latest.is_queued = False
    elif isinstance(hook.event, ToolsCalled):
        latest.is_queued = False


async def wait_for_late_verdict(hook: Hook) -> None:
    """Give a verdict that its prompt did not wait for the rest of its `wait_seconds`."""
    latest = hook.conversation.state(LatestPrompt)
    seconds_left = latest.verdict_due - anyio.current_time()
    if latest.judging and is_running(latest.judging) and seconds_left > 0 and not latest.is_queued:
        hook.make_time_for(seconds_left)
        with hook.wait_at_most(seconds_left):
            await latest.judging.wait()


def reopen_for_late_verdict(hook: Hook, turn: Turn, latest: LatestPrompt) -> Reply:
    """A turn goes on, once, for a pick that the agent never got to see."""
    if not latest.may_reopen or latest.was_reopened:
        return Reply()
    delivery = Delivery(hook)
    picks = delivery.unseen_picks(turn)
    if not picks or hook.host.is_one_shot():
        return Reply()
    reply = delivery.show(turn, picks, "reopen")
    latest.was_reopened = bool(reply.context)
    return reply
