"""Makes, guards and closes the judges of one process."""

import logging
import pkgutil
import time
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

from spotter.judges import JUDGES
from spotter.judges.base import Judge, JudgeError, NoVerdictError, timed_out, unavailable
from spotter.judges.host_bridge import HostBridge
from spotter.judges.verdict import Verdict, consult
from spotter.model import Candidates, Request
from spotter.settings import Settings
from spotter.support.tasks import Tasks

log = logging.getLogger(__name__)

CALLS_AT_ONCE = 3  # Each call may need a process of its own.
MOST_OF_PLAN_PERCENT = 90


class GuardedJudge:
    """Wraps a judge, so that whatever goes wrong in it comes out as a `JudgeError`."""

    def __init__(self, name: str, settings: Settings, bridge: HostBridge, tasks: Tasks) -> None:
        self.name = name
        self._settings = settings
        self._bridge = bridge
        self._tasks = tasks
        self._judge: Judge | None = None
        self._open_calls = 0
        self._is_closed = False

    async def consult(self, request: Request, candidates: Candidates) -> Verdict:
        if self._open_calls >= CALLS_AT_ONCE:
            raise NoVerdictError("busy", "The judge has yet to answer earlier calls, so it was not asked.")
        self._open_calls += 1
        try:
            with self._guarded() as judge:
                with anyio.move_on_after(self._settings.judge_timeout):
                    return await consult(judge, request, candidates)
                raise timed_out(self._settings.judge_timeout, judge.remedy_if_slow)
        finally:
            self._open_calls -= 1

    @property
    def remedy_if_slow(self) -> str:
        with self._guarded() as judge:
            return judge.remedy_if_slow

    def stands_down_until(self) -> float | None:
        """The time until which this judge is not asked, so that what is left of the user's plan stays theirs."""
        if self.name != "haiku":
            return None
        nearly_spent = (limit for limit in self._bridge.plan_limits if limit.percent_used > MOST_OF_PLAN_PERCENT)
        return max((limit.resets_at for limit in nearly_spent if limit.resets_at > time.time()), default=None)

    async def credential(self) -> str:
        with self._guarded() as judge:
            return await judge.credential()

    def close(self) -> None:
        self._is_closed = True
        if self._judge:
            self._judge.close()

    @contextmanager
    def _guarded(self) -> Iterator[Judge]:
        try:
            if self._judge is None:
                self._judge = pkgutil.resolve_name(JUDGES[self.name])(self._settings, self._bridge, self._tasks)
            yield self._judge
        except JudgeError:
            raise
        except Exception as error:
            log.exception("the judge %s failed", self.name)
            remedy = 'If this goes on, update Spotter, or set judge = "none".'
            raise unavailable(f"{type(error).__name__}: {error}", remedy) from error
        finally:
            if self._is_closed:  # The call may have left a process waiting.
                self.close()


class Judges:
    def __init__(self, tasks: Tasks) -> None:
        self.bridge = HostBridge()
        self._tasks = tasks
        self._settings: Settings | None = None
        self._by_name: dict[str, GuardedJudge] = {}

    def get(self, name: str, settings: Settings) -> GuardedJudge | None:
        """The judge with this name, or None for "none". When the settings change, all judges are replaced."""
        if settings != self._settings:
            self.close()
            self._settings = settings
        if name != "none" and name not in self._by_name:
            self._by_name[name] = GuardedJudge(name, settings, self.bridge, self._tasks)
        return self._by_name.get(name)

    def close(self) -> None:
        for judge in self._by_name.values():
            judge.close()
        self._by_name.clear()
