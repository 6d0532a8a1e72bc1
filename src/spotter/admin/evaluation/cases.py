"""Audit requests as JSON: the lines of `spotter audit --batch`, and the labelled cases of `spotter eval`."""

from dataclasses import replace
from typing import Literal, Self

from pydantic import AliasChoices, BaseModel, Field, ValidationError, model_validator

from spotter.audit.pipeline import request_from_text
from spotter.hosts.wrappers import separate
from spotter.model import Exchange, Request
from spotter.support.errors import SpotterError


class Case(BaseModel):
    prompt: str
    stage: Literal["user_input", "turn_end"] | None = None
    reply: str | None = None
    used: list[str] = []
    earlier: list[Exchange] = []
    called: list[str] = []
    """What the agent went on to call, for `--learn`."""

    @model_validator(mode="after")
    def _has_its_reply(self) -> Self:
        if self.stage == "turn_end" and self.reply is None:
            raise ValueError('a turn_end audit needs "reply"')
        return self

    def request(self) -> Request:
        reply = None if self.stage == "user_input" else self.reply
        earlier = tuple(Exchange(separate(turn.prompt).in_full, turn.reply) for turn in self.earlier)
        request = request_from_text(self.prompt, reply)
        return replace(request, used=frozenset(self.used), earlier=earlier, follows_open_work=bool(earlier))


class LabelledCase(Case):
    expect: list[str]
    """Any one of these is right. With none, and nothing forbidden, silence is right."""
    forbid: list[str] = []
    catalog: str | None = None
    source: str = ""


class TriggerCase(BaseModel):
    """It is about one skill, which its file may not name."""

    prompt: str = Field(validation_alias=AliasChoices("query", "prompt"))
    should_trigger: bool

    def about(self, skill: str) -> LabelledCase:
        if self.should_trigger:
            return LabelledCase(prompt=self.prompt, expect=[skill])
        return LabelledCase(prompt=self.prompt, expect=[], forbid=[skill])


def bad_input(place: str, error: Exception, remedy: str) -> SpotterError:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"]), first["msg"]])
    else:
        cause = f"not JSON ({getattr(error, 'msg', 'nested too deeply')})"
    return SpotterError(f"{place}: {cause}. {remedy}")
