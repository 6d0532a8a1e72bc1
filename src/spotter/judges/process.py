"""Keeps a judge's process waiting between questions, since starting one takes longer than a prompt should wait."""

from collections.abc import Awaitable, Callable
from typing import Protocol

import anyio

from spotter.judges.base import Answer, Question
from spotter.support.tasks import Task, Tasks

IDLE_SECONDS = 600
QUESTIONS_PER_PROCESS = 40  # Its memory grows with each.


class Session(Protocol):
    """One process. It takes one question at a time, and remembers none."""

    questions_asked: int

    async def ask(self, question: Question) -> Answer: ...

    def is_usable(self) -> bool: ...

    async def end(self) -> None: ...


class WarmProcess:
    """Keeps one judge's process waiting.

    A question that finds the process busy starts another. Only one is kept, and never one that has failed.
    """

    def __init__(self, start: Callable[[], Awaitable[Session]], tasks: Tasks) -> None:
        self._start = start
        self._tasks = tasks
        self._waiting: Session | None = None
        self._idle_timer: Task | None = None

    async def prepare(self) -> None:
        if self._waiting is None:
            self._keep(await self._start())

    async def ask(self, question: Question) -> Answer:
        if self._waiting and not self._waiting.is_usable():
            self.end()
        session = self._take() or await self._start()
        session.questions_asked += 1
        try:
            answer = await session.ask(question)
        except BaseException:  # Its time limit too.
            self._tasks.start(session.end)
            raise
        self._keep(session)
        return answer

    def end(self) -> None:
        """End the waiting process. The next question starts one."""
        if session := self._take():
            self._tasks.start(session.end)

    def _take(self) -> Session | None:
        if self._idle_timer:
            self._idle_timer.cancel()
        session = self._waiting
        self._waiting = None
        return session

    def _keep(self, session: Session) -> None:
        if self._waiting or session.questions_asked >= QUESTIONS_PER_PROCESS or not session.is_usable():
            self._tasks.start(session.end)
            return
        self._waiting = session
        self._idle_timer = self._tasks.group.start_soon(self._end_when_idle)

    async def _end_when_idle(self) -> None:
        await anyio.sleep(IDLE_SECONDS)
        self.end()
