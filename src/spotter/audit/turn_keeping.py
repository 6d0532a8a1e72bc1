"""Which turn an event belongs to, and what was used in it."""

from spotter.audit.delivery import Delivery, Reopened
from spotter.audit.reasons import Reason
from spotter.events import Call, PromptSubmitted
from spotter.hook import Hook
from spotter.hosts import prompts
from spotter.store import audits, findings, turns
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
        delivery.drop_held(turn)
    return start(hook)


def begin(hook: Hook, used: set[str]) -> Turn:
    """The turn of a typed prompt, which may itself invoke tools."""
    delivery = Delivery(hook)
    turn = start(hook)
    if prompts.is_withdrawal(hook.typed.request):
        delivery.drop_held(turn)
    if used:
        return delivery.note_use(turn, used)
    return turn


def reopen(hook: Hook) -> None:
    """Text that nobody typed, such as a background task's report, goes on with the user's turn."""
    with hook.db.transaction():
        turn = latest(hook) or start(hook)
        turns.reopen(hook.db, turn, hook.event.turn_key)
        audits.add(hook.db, turn, stage="user_input", route="skip", outcome="skipped", detail=Reason.machine_text.name)
    if turn.ended_at is not None:
        hook.conversation.state(Reopened).turn = turn.id


def close_previous(hook: Hook) -> None:
    """It is still open if the user interrupted it."""
    if previous := latest(hook):
        Delivery(hook).close(previous, "unknown")


def close(hook: Hook, turn: Turn) -> None:
    Delivery(hook).close(turn, "ignored")
    findings.settle_sub_agents(hook.db, turn.conversation)


def used_by_prompt(hook: Hook, event: PromptSubmitted) -> set[str]:
    calls = event.calls
    if command := hook.project.typed_command(hook.typed.request):
        calls = (*calls, Call("skill", command))
    return labels_of(hook, calls)


def labels_of(hook: Hook, calls: tuple[Call, ...]) -> set[str]:
    labels = {tool.label for tool in hook.host.tools_called(calls, hook.tools)}
    # The catalog may be about to gain these, if their server is still being probed.
    return labels | {f"mcp:{call.name}" for call in calls if call.kind == "mcp"}


def is_work_open(hook: Hook) -> bool:
    previous = latest(hook)
    return previous is not None and bool(previous.left_open or findings.pending(hook.db, previous))


def leaves_something_open(turn: Turn, prompt: str, reply: str) -> bool:
    """Whether a bare "go on" could now set work in motion."""
    if reply.rstrip().endswith(("?", "？")):
        return True
    if prompts.is_withdrawal(prompt):
        return False
    if prompt and prompts.is_bare_follow_up(prompt) and not turn.chosen:
        return False
    return not turn.acted or not turn.used.issuperset(turn.chosen)
