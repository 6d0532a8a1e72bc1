"""Work that goes on in the background, on the process's one event loop."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVarTuple

import anyio
from anyio.abc import TaskGroup

Arguments = TypeVarTuple("Arguments")
Task = anyio.TaskHandle[None]
Progress = Callable[[int, int], None]
"""A long job calls this with how many of its steps are done, and how many there are."""

# The delay before a hook's background work. That work takes a core, which the host first needs to send its request.
HOST_FIRST_SECONDS = 0.06


class Tasks:
    """A task group in which a failure is reported, and does not end the other tasks."""

    def __init__(self, group: TaskGroup, report: Callable[[Exception], None]) -> None:
        self.group = group
        """The underlying group. Start a timer in it directly, so that `finish` does not wait for the timer."""
        self.closing = anyio.Event()
        """Set once the process is about to end."""
        self._report = report
        self._running: list[Task] = []

    def start(self, work: Callable[[*Arguments], Awaitable[object]], *arguments: *Arguments, after: float = 0) -> Task:
        async def run() -> None:
            try:
                await anyio.sleep(after)
                await work(*arguments)
            except Exception as error:  # A task has no caller to raise to.
                self._report(error)
            finally:
                self._running.remove(task)

        task = self.group.start_soon(run)
        self._running.append(task)
        return task

    async def finish(self) -> None:
        """Wait until every task has ended, including tasks that start in the meantime."""
        while self._running:
            await self._running[0].wait()


def is_running(task: Task) -> bool:
    return task.status is anyio.TaskHandle.Status.PENDING


@asynccontextmanager
async def open_tasks(report: Callable[[Exception], None]) -> AsyncIterator[Tasks]:
    """Tasks that are still running when the block ends are cancelled."""
    try:
        async with anyio.create_task_group() as group:
            yield Tasks(group, report)
            group.cancel()
    except ExceptionGroup as wrapped:  # Only the block itself can raise, so the group holds one error.
        raise wrapped.exceptions[0] from None
