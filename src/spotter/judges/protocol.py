"""What a judge backend is, and the ways in which it fails."""

import os
from dataclasses import dataclass
from typing import Literal, Protocol

from spotter.model import Usage
from spotter.settings import Settings
from spotter.support.errors import SpotterError

Failure = Literal["logged_out", "rate_limited", "timed_out", "unreadable", "unavailable"]


class JudgeError(SpotterError):
    def __init__(self, failure: Failure, message: str) -> None:
        super().__init__(message)
        self.failure = failure


def timed_out(seconds: float) -> JudgeError:
    return JudgeError("timed_out", f"The judge timed out after {seconds:g} s. Check the network.")


def unreadable(what: str) -> JudgeError:
    remedy = 'If this goes on, update Spotter and the host, or set judge = "none".'
    return JudgeError("unreadable", f"The judge's answer was unreadable: {what}. {remedy}")


@dataclass(frozen=True)
class Answer:
    content: object
    """Parsed JSON, or text that should hold some."""
    usage: Usage | None = None


class Judge(Protocol):
    """`Judges` makes one when it is first needed, and closes it when the settings change or the process ends."""

    def __init__(self, name: str, settings: Settings) -> None: ...

    def ask(self, instructions: str, schema: str, document: str, seconds: float) -> Answer:
        """One stateless call with no tools, which may run beside others. Raises `JudgeError`."""
        ...

    def credential(self) -> str:
        """The kind of credential that a call would use, without making one. Raises `JudgeError`."""
        ...

    def close(self) -> None:
        """End whatever it keeps running between calls."""
        return


def child_environment(judge: str) -> dict[str, str]:
    """The markers keep our hooks, the Node Spotter's and Throughline's from watching the judge."""
    return {**os.environ, "SPOTTER_CHILD_BACKEND": judge, "THROUGHLINE_IN_HAIKU_SUBPROCESS": "1"}
