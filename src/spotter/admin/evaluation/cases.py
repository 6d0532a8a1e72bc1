"""Audit requests as JSON: the lines of `spotter audit --batch`, and the labelled cases of `spotter eval`."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ValidationError, model_validator

from spotter.features.audit.plan import request_from_text
from spotter.hosts.wrappers import separate
from spotter.model import Exchange, Request
from spotter.support.errors import SpotterError
from spotter.support.text import decode_file

CASES_REMEDY = 'A case is {"prompt": "...", "expect": ["id"]} or {"query": "...", "should_trigger": true}.'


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
        return replace(request_from_text(self.prompt, reply), used=frozenset(self.used), earlier=earlier)


class LabelledCase(Case):
    expect: list[str]
    """Any one of these is right. With none, and nothing forbidden, silence is right."""
    forbid: list[str] = []
    catalog: str | None = None
    source: str = ""


class _TriggerCase(BaseModel):
    query: str
    should_trigger: bool

    def about(self, skill: str) -> LabelledCase:
        expect, forbid = ([skill], []) if self.should_trigger else ([], [skill])
        return LabelledCase(prompt=self.query, expect=expect, forbid=forbid)


def read_cases(path: Path, skill: str | None = None) -> list[LabelledCase]:
    """JSON lines or one JSON array. `skill` is the tool that trigger cases are about."""
    cases = []
    for place, item in _items(path):
        try:
            if not (isinstance(item, dict) and "should_trigger" in item):
                cases.append(LabelledCase.model_validate(item))
            elif skill:
                cases.append(_TriggerCase.model_validate(item).about(skill))
            else:
                raise SpotterError(f"{path} does not say which skill it tests. Name it with --tool.")
        except ValidationError as error:
            raise bad_input(place, error, CASES_REMEDY) from error
    if not cases:
        raise SpotterError(f"{path} holds no cases. {CASES_REMEDY}")
    return cases


def _items(path: Path) -> Iterator[tuple[str, object]]:
    try:
        text = decode_file(path.read_bytes())
    except OSError as error:
        raise SpotterError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    is_array = text.lstrip().startswith("[")
    for number, chunk in enumerate([text] if is_array else text.split("\n"), start=1):
        if not chunk.strip():
            continue
        try:
            parsed = json.loads(chunk)
        except (ValueError, RecursionError) as error:
            line = getattr(error, "lineno", 1) if is_array else number
            raise bad_input(f"{path}, line {line}", error, CASES_REMEDY) from error
        if is_array:
            yield from ((f"{path}, case {position}", item) for position, item in enumerate(parsed, start=1))
        else:
            yield f"{path}, line {number}", parsed


def bad_input(place: str, error: Exception, remedy: str) -> SpotterError:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"]), first["msg"]])
    else:
        cause = f"not JSON ({getattr(error, 'msg', 'nested too deeply')})"
    return SpotterError(f"{place}: {cause}. {remedy}")
