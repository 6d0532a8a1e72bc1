"""Which turn an event belongs to, what was used in it, and which task each sub-agent was given."""

from collections import defaultdict

from spotter.audit.delivery import Delivery, Reopened
from spotter.audit.reasons import Reason
from spotter.events import AgentRequested, AgentStarted, Call, PromptSubmitted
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
    """The turn that this event belongs to. If no worker was there for its prompt, it starts now."""
    turn = latest(hook)
    event = hook.event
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
    turn = latest(hook)
    if not turn or not _was_started_by_later_hook(hook, turn):
        if turn:  # It is still open if the user interrupted it.
            delivery.close(turn, "unknown")
        turn = start(hook)
    if prompts.is_withdrawal(hook.typed.request):
        delivery.drop_held(turn)
    if used:
        return note_own_use(hook, turn, used)
    return turn


def note_own_use(hook: Hook, turn: Turn, used: set[str]) -> Turn:
    """Record calls that this turn's own agent made, and not a sub-agent of it."""
    if used:
        tools = [tool for tool in hook.tools if tool.label in used]
        turns.add_loaded(hook.db, turn, {tool.label for tool in tools if hook.host.stays_in_context(tool)})
    return Delivery(hook).note_use(turn, used)


def _was_started_by_later_hook(hook: Hook, turn: Turn) -> bool:
    """A prompt's hook that is slow, as at a cold start, can be overtaken by that of the first tool call."""
    return bool(turn.key) and turn.key == hook.event.turn_key and not audits.exists_for(hook.db, turn)


def share_a_key(earlier: Turn | None, turn: Turn) -> bool:
    return earlier is not None and earlier.id != turn.id and bool(turn.key) and earlier.key == turn.key


def reopen(hook: Hook) -> None:
    """Go on with the user's turn, after text that nobody typed, such as a background task's report."""
    with hook.db.transaction():
        turn = latest(hook) or start(hook)
        turns.reopen(hook.db, turn, hook.event.turn_key)
        audits.add(hook.db, turn, stage="user_input", route="skip", outcome="skipped", detail=Reason.machine_text.name)
    if turn.ended_at is not None:
        hook.conversation.state(Reopened).turn = turn.id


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


class SubAgentTasks:
    """Pairs each sub-agent with its task, since the host announces the two in separate events."""

    def __init__(self) -> None:
        self._tasks: dict[str, list[str | None]] = defaultdict(list)
        self._unpaired: dict[str, str] = {}
        self.types: dict[str, str] = {}
        """Of the agents that have started, by their ids."""

    def post(self, event: AgentRequested) -> None:
        self._tasks[event.agent_type].append(event.task)

    def claim(self, event: AgentStarted) -> str | None:
        """The task, unless several agents of this type start together: their order is not promised."""
        waiting = self._tasks[event.agent_type]
        if len(set(waiting)) > 1:
            waiting[:] = [None] * len(waiting)
        task = waiting.pop() if waiting else None
        if task is None:
            self._unpaired[event.agent] = event.agent_type
        return task

    def take_unpaired(self, agent: str) -> str | None:
        """The type of an agent that started without its task."""
        return self._unpaired.pop(agent, None)

    def clear(self) -> None:
        """Forget the requests that never became agents."""
        self._tasks.clear()
