"""Hands questions to the hooks module, `hooks/judge.ts`, which asks the model from inside the host.

A server cannot call its host. So with each prompt and reply the module sends a courier: a call that is held here until
there is a question to carry, or until the hook that it came with has no more use for it.
"""

import threading
import time
import uuid
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

FIRST_VISIT_SECONDS = 6.0
"""A host whose module works has sent a courier by then."""
KNOWN_PATIENCE_SECONDS = 2.0
FIRST_PATIENCE_SECONDS = 0.2
CALLED_OFF = {"reason": "aborted"}


@dataclass
class _Errand:
    request: Mapping[str, object]
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    result: Mapping[str, Any] | None = None


class Couriers:
    def __init__(self) -> None:
        self.are_coming = False
        self._first_visit_by: float | None = None
        self._is_closed = False
        self._waiting: list[_Errand] = []
        self._carried: dict[str, _Errand] = {}
        self._dismissed: deque[str] = deque(maxlen=16)
        self._changed = threading.Condition()

    def expect(self) -> None:
        """This host may have the module, though some versions never run it."""
        self._first_visit_by = time.monotonic() + FIRST_VISIT_SECONDS

    def wait_for_first(self) -> bool:
        """Whether couriers come, once that is known."""
        with self._changed:
            if self._first_visit_by is not None:
                self._changed.wait_for(lambda: self._first_visit_by is None, self._first_visit_by - time.monotonic())
            return self.are_coming

    def carry(self, request: Mapping[str, object], seconds: float) -> Mapping[str, Any] | None:
        """The host's result, or None if no courier took the request. Raises `TimeoutError`."""
        errand, deadline = _Errand(request), time.monotonic() + seconds
        with self._changed:
            self._waiting.append(errand)
            self._changed.notify_all()
            self._changed.wait_for(lambda: errand not in self._waiting or self._is_closed, self._patience())
            if errand in self._waiting:
                self._waiting.remove(errand)
                self._settle(are_coming=False)
                return None
            self._changed.wait_for(lambda: errand.result is not None or self._is_closed, deadline - time.monotonic())
            del self._carried[errand.id]
        if errand.result is None and not self._is_closed:
            raise TimeoutError
        return errand.result or CALLED_OFF

    def note_visit(self) -> None:
        with self._changed:
            self._settle(are_coming=True)

    def accept(self, errand_id: str, result: Mapping[str, Any]) -> None:
        with self._changed:
            if errand := self._carried.get(errand_id):
                errand.result = result
                self._changed.notify_all()

    def next_errand(self, hook_key: str, seconds: float) -> dict[str, object] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or hook_key in self._dismissed or self._is_closed, seconds)
            if self._waiting:
                errand = self._waiting.pop(0)
                self._carried[errand.id] = errand
                self._changed.notify_all()
                return {"id": errand.id, "request": errand.request}
            if hook_key in self._dismissed:
                self._dismissed.remove(hook_key)
            return None

    def dismiss(self, hook_key: str) -> None:
        """That hook will ask nothing more. A courier that stayed would hold up the exit of `claude -p`."""
        with self._changed:
            self._dismissed.append(hook_key)
            self._changed.notify_all()

    def close(self) -> None:
        """The host has gone."""
        with self._changed:
            self._is_closed = True
            self._settle(self.are_coming)

    def _patience(self) -> float:
        if self.are_coming:
            return KNOWN_PATIENCE_SECONDS
        if self._first_visit_by is not None:
            return FIRST_PATIENCE_SECONDS
        return 0

    def _settle(self, are_coming: bool) -> None:
        self.are_coming, self._first_visit_by = are_coming, None
        self._changed.notify_all()
