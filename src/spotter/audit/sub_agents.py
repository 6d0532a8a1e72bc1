"""Hints for sub-agents. Each is audited on its own task, by local ranking alone."""

from collections import defaultdict
from collections.abc import Callable

from anyio import to_thread

from spotter.audit.audit import Audit
from spotter.audit.delivery import Delivery
from spotter.audit.pipeline import request_of
from spotter.audit.turn import Turns, labels_of
from spotter.events import AgentRequested, AgentStarted, Reply, ToolsCalled
from spotter.hook import Hook
from spotter.model import Tool
from spotter.prompts import separate


class SubAgents:
    """Pairs each sub-agent of one conversation with its task, since the host announces the two in separate events."""

    def __init__(self) -> None:
        self._tasks: dict[str, list[str | None]] = defaultdict(list)
        """The tasks whose agents have not started yet, by agent type."""
        self._without_task: set[str] = set()
        self._types: dict[str, str] = {}

    def on_request(self, event: AgentRequested) -> None:
        self._tasks[event.agent_type].append(event.task)

    def forget_requests(self) -> None:
        """Forget the requests that never became agents."""
        self._tasks.clear()

    async def on_start(self, hook: Hook, event: AgentStarted) -> Reply:
        self._types[event.agent] = event.agent_type or self._types.get(event.agent, "")
        task = event.task or self._claim_task(event.agent_type)
        if not task:
            self._without_task.add(event.agent)
            return Reply()
        self._without_task.discard(event.agent)
        return await self._advise(hook, task)

    async def on_tools(self, hook: Hook, event: ToolsCalled) -> Reply:
        """Record a sub-agent's calls. If its task was not known at its start, its transcript has it by now."""
        turns = hook.conversation.state(Turns)
        delivery = Delivery(hook)
        used = labels_of(hook, event.calls)
        if used and (parent := turns.latest(hook)):
            delivery.note_use(parent.row, used)
        if turn := turns.latest(hook, event.agent):
            turn.note_calls(hook, event.calls)
            return delivery.show_held(turn.row, "tool_choice", "user_input")
        if event.agent in self._without_task:
            self._without_task.remove(event.agent)
            if task := await to_thread.run_sync(hook.host.transcripts.agent_task, event):
                return await self._advise(hook, task)
        if used:  # Start a turn anyway, so that a rule does not name a tool that this agent already uses.
            turns.start(hook).note_calls(hook, event.calls)
        return Reply()

    def can_call(self, hook: Hook) -> Callable[[Tool], bool]:
        """Return a test of whether this hook's sub-agent can call a tool."""
        return hook.host.catalog.callable_by(self._types.get(hook.event.agent, ""), hook.tools)

    def _claim_task(self, agent_type: str) -> str | None:
        """Take the waiting task for this agent type, or None if several differ, since agents may start in any order."""
        waiting = self._tasks[agent_type]
        if len(set(waiting)) > 1:
            waiting[:] = [None] * len(waiting)
        return waiting.pop() if waiting else None

    async def _advise(self, hook: Hook, task: str) -> Reply:
        turn = hook.conversation.state(Turns).start(hook)
        if isinstance(hook.event, ToolsCalled):
            turn.note_calls(hook, hook.event.calls)
        await Audit(hook, turn.row, request_of(separate(task)), can_call=self.can_call(hook)).wait_with_prompt()
        return Delivery(hook).show_held(turn.row, "user_input")
