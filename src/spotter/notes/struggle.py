"""Notices the same failure several times, and then success."""

import hashlib
import re
from dataclasses import dataclass, field

from spotter.events import CallResult
from spotter.notes.aims import Aim, aim_of, only_looks
from spotter.support.trouble import trouble_lines

FAILURES = 3
REMEMBERED = 20
CALLS_APART = 40

_VARYING = re.compile(
    r"\b(?:0x)?[0-9a-f]{7,}\b|\d+(?:[.:]\d+)+|\b\d+ ?(?:ms|s)\b|\d{4,}|(?<=:)\d+|(?<=line )\d+|/tmp/\S+"
)


@dataclass
class Struggle:
    signature: str
    aims: set[Aim] = field(default_factory=set)
    failures: int = 0
    last_call: int = 0
    last_action: str = ""
    took_work: bool = False
    """Something was tried in between. Otherwise the agent was only waiting for it to come right."""
    has_note: bool = False


class Struggles:
    """One agent's failures that are still open."""

    def __init__(self) -> None:
        self._open: dict[str, Struggle] = {}
        self._calls = 0

    def follow(self, result: CallResult, has_note: bool = False) -> Struggle | None:
        """The struggle that this call ends, if it was a real one that no note covers."""
        self._calls += 1
        aim, action = aim_of(result), _without_pause(result.action)
        self._open = {key: s for key, s in self._open.items() if self._calls - s.last_call <= CALLS_APART}
        if self._open and action and not only_looks(result):
            for struggle in self._open.values():
                struggle.took_work |= action != struggle.last_action
        if result.state == "failed" and aim and (signature := _signature(result.output)):
            struggle = self._open.pop(signature, Struggle(signature))
            self._open = dict([*self._open.items(), (signature, struggle)][-REMEMBERED:])
            struggle.aims.add(aim)
            struggle.failures += 1
            struggle.has_note |= has_note
            struggle.last_call, struggle.last_action = self._calls, action
        if result.state != "succeeded":
            return None
        solved = [key for key, struggle in self._open.items() if any(old <= aim for old in struggle.aims)]
        ended = [self._open.pop(key) for key in solved]
        return next((s for s in ended if s.failures >= FAILURES and s.took_work and not s.has_note), None)


def _signature(output: str) -> str:
    lines = trouble_lines(output) or output.strip().splitlines()[-3:]
    text = "\n".join(sorted({_VARYING.sub("#", line) for line in lines}))
    return hashlib.sha256(text.encode("utf-8", "replace")).hexdigest()[:16] if text else ""


def _without_pause(command: str) -> str:
    return re.sub(r"\bsleep [\d.]+\w?\s*(?:&&|;)?", "", command).strip()
