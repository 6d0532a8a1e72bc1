"""Makes, guards and closes the judges of one process."""

import logging
import pkgutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from spotter.judges import JUDGES
from spotter.judges.couriers import Couriers
from spotter.judges.protocol import CalledOffError, Judge, JudgeError, busy, unavailable
from spotter.judges.verdict import Verdict, consult
from spotter.model import Candidates, Request
from spotter.settings import Settings

log = logging.getLogger(__name__)

CALLS_AT_ONCE = 3  # Each may need a process of its own.


class GuardedJudge:
    """Whatever goes wrong in a judge comes out of here as a `JudgeError`, unless its call was called off."""

    def __init__(self, name: str, settings: Settings, couriers: Couriers) -> None:
        self.name, self.settings, self._couriers = name, settings, couriers
        self._free_calls = threading.Semaphore(CALLS_AT_ONCE)
        self._judge: Judge | None = None
        self._is_outdated = False
        self._calls_in_flight = 0
        self._lock = threading.RLock()

    def consult(self, request: Request, candidates: Candidates) -> Verdict:
        if not self._free_calls.acquire(blocking=False):
            raise busy()
        try:
            with self._guarded() as judge:
                return consult(judge, request, candidates, self.settings.judge_timeout)
        finally:
            self._free_calls.release()

    def credential(self) -> str:
        with self._guarded() as judge:
            return judge.credential()

    def prepare(self) -> None:
        with suppress(JudgeError), self._guarded() as judge:  # The first call meets the same fault, and tells of it.
            judge.prepare()

    def follow(self, settings: Settings) -> None:
        """New settings take a new judge, once the old one has finished its calls."""
        with self._lock:
            if settings != self.settings:
                self.settings, self._is_outdated = settings, True
                self._close_if_outdated()

    def close(self) -> None:
        with self._lock:
            judge, self._judge, self._is_outdated = self._judge, None, False
        try:
            if judge:
                judge.close()
        except Exception:  # Nothing depends on it any more.
            log.exception("the judge %s did not close", self.name)

    def _close_if_outdated(self) -> None:
        if self._is_outdated and not self._calls_in_flight:
            self.close()

    @contextmanager
    def _guarded(self) -> Iterator[Judge]:
        try:
            with self._lock:
                self._calls_in_flight += 1
                if self._judge is None:
                    self._judge = pkgutil.resolve_name(JUDGES[self.name])(self.name, self.settings, self._couriers)
                judge = self._judge
            yield judge
        except (JudgeError, CalledOffError):
            raise
        except Exception as error:
            log.exception("the judge %s failed", self.name)
            remedy = 'If this goes on, update Spotter, or set judge = "none".'
            raise unavailable(f"{type(error).__name__}: {error}", remedy) from error
        finally:
            with self._lock:
                self._calls_in_flight -= 1
                self._close_if_outdated()


class Judges:
    def __init__(self, hosts_own: str) -> None:
        self.couriers = Couriers()
        self._hosts_own = hosts_own
        self._lock = threading.Lock()
        self._by_name: dict[str, GuardedJudge] = {}

    def get(self, settings: Settings, choice: str | None = None) -> GuardedJudge | None:
        """There is no falling back: one vendor's conversation goes to another's model only by the user's choice."""
        name = choice or settings.judge
        if name == "auto":
            name = self._hosts_own
        with self._lock:
            for judge in self._by_name.values():
                judge.follow(settings)
            if name != "none" and name not in self._by_name:
                self._by_name[name] = GuardedJudge(name, settings, self.couriers)
            return self._by_name.get(name)

    def close(self) -> None:
        with self._lock:
            for judge in self._by_name.values():
                judge.close()
