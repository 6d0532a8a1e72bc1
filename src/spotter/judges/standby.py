"""Keeps a judge's process waiting between questions, since starting one takes longer than a prompt should wait."""

import threading
from collections.abc import Callable
from typing import Protocol

from spotter.judges.protocol import Answer, Question, timed_out

IDLE_SECONDS = 600
QUESTIONS_PER_PROCESS = 40  # Its memory grows with each.


class Session(Protocol):
    """One process. It takes one question at a time, and remembers none."""

    def ask(self, question: Question, seconds: float) -> Answer: ...

    def is_usable(self) -> bool: ...

    def end(self) -> None: ...


class Standby:
    """A question that finds the process busy starts another. Only one is kept, and never one that has failed."""

    def __init__(self, start: Callable[[], Session]) -> None:
        self._start = start
        self._lock = threading.Lock()
        self._idle: Session | None = None
        self._questions_asked = 0
        self._idle_timer: threading.Timer | None = None
        self._is_closed = False

    def prepare(self) -> None:
        if self._idle is None:
            self._keep(self._start(), 0)

    def ask(self, question: Question, seconds: float) -> Answer:
        session, questions_asked = self._take()
        try:
            answer = session.ask(question, seconds)
        except TimeoutError:
            session.end()
            raise timed_out(seconds) from None
        except BaseException:
            session.end()
            raise
        if questions_asked + 1 < QUESTIONS_PER_PROCESS:
            self._keep(session, questions_asked + 1)
        else:
            session.end()
        return answer

    def rest(self) -> None:
        """End the waiting process. The next question starts one."""
        with self._lock:
            session = self._remove_idle()
        if session:
            session.end()

    def close(self) -> None:
        self._is_closed = True
        self.rest()

    def _take(self) -> tuple[Session, int]:
        with self._lock:
            session, questions_asked = self._remove_idle(), self._questions_asked
        if session and session.is_usable():
            return session, questions_asked
        if session:
            session.end()
        return self._start(), 0

    def _keep(self, session: Session, questions_asked: int) -> None:
        with self._lock:
            if self._idle or self._is_closed:
                session.end()
                return
            self._idle, self._questions_asked = session, questions_asked
            self._idle_timer = threading.Timer(IDLE_SECONDS, self.rest)
            self._idle_timer.daemon = True
            self._idle_timer.start()

    def _remove_idle(self) -> Session | None:
        if self._idle_timer:
            self._idle_timer.cancel()
        session, self._idle, self._idle_timer = self._idle, None, None
        return session
