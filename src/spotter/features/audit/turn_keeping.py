"""Which turn an event belongs to, and what was used in it. Call these in a transaction."""

from spotter.events import Call
from spotter.features.audit.delivery import Delivery
from spotter.hook import Hook
from spotter.hosts import prompts
from spotter.store import findings, turns
from spotter.store.turns import Turn


def latest(hook: Hook) -> Turn | None:
    return turns.latest(hook.db, hook.event.conversation, hook.event.agent)


def start(hook: Hook) -> Turn:
    event = hook.event
    return turns.start(hook.db, hook.host.name, hook.project.root, event.conversation, event.agent, event.turn_key)


def in_progress(hook: Hook) -> Turn | None:
    """If no worker was there for the prompt, its turn starts now."""
    turn, event = latest(hook), hook.event
    if event.agent or not event.turn_key or (turn and turn.key == event.turn_key):
        return turn
    if turn:
        delivery = Delivery(hook)
        delivery.close(turn, "unknown")
        delivery.expire(delivery.held(turn))
    return start(hook)


def close(hook: Hook, turn: Turn) -> None:
    Delivery(hook).close(turn, "ignored")
    findings.settle_sub_agents(hook.db, turn.conversation)


def labels_of(hook: Hook, calls: tuple[Call, ...]) -> set[str]:
    labels = {tool.label for tool in hook.host.tools_called(calls, hook.tools)}
    # The catalog may be about to gain these, if their server is still being probed.
    return labels | {f"mcp:{call.name}" for call in calls if call.kind == "mcp"}


def leaves_something_open(turn: Turn, prompt: str, reply: str) -> bool:
    """Whether a bare "go on" could now set work in motion."""
    if reply.rstrip().endswith(("?", "？")):
        return True
    if prompts.is_withdrawal(prompt):
        return False
    if prompt and prompts.is_bare_follow_up(prompt) and not turn.chosen:
        return False
    return not turn.acted or not turn.used.issuperset(turn.chosen)
