"""Pairs each sub-agent with its task: the host announces the two in separate events."""

from collections import defaultdict

from spotter.events import AgentRequested, AgentStarted


class SubAgentTasks:
    def __init__(self) -> None:
        self._tasks: dict[str, list[str | None]] = defaultdict(list)
        self._unpaired: dict[str, str] = {}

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
