"""An audit request as JSON: one line of `spotter audit --batch`."""

from typing import Literal, Self

from pydantic import BaseModel, ValidationError, model_validator

from spotter.errors import SpotterError
from spotter.model import Exchange, Request


class Case(BaseModel):
    prompt: str
    stage: Literal["user_input", "turn_end"] | None = None
    reply: str | None = None
    used: list[str] = []
    earlier: list[Exchange] = []

    @model_validator(mode="after")
    def _has_its_reply(self) -> Self:
        if self.stage == "turn_end" and self.reply is None:
            raise ValueError('a turn_end audit needs "reply"')
        return self

    def request(self) -> Request:
        reply = None if self.stage == "user_input" else self.reply
        return Request(self.prompt, reply, frozenset(self.used), tuple(self.earlier))


def bad_input(place: str, error: Exception, remedy: str) -> SpotterError:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"]), first["msg"]])
    else:
        cause = f"not JSON ({getattr(error, 'msg', 'nested too deeply')})"
    return SpotterError(f"{place}: {cause}. {remedy}")
