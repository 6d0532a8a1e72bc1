"""Asks a judge for a verdict, and keeps from its answer only the tools that it was shown."""

import json
from dataclasses import dataclass, replace
from typing import Any

from pydantic_core import SchemaValidator
from pydantic_core.core_schema import list_schema, str_schema, typed_dict_field, typed_dict_schema

from spotter.judges.base import Judge, JudgeError, Question, unreadable
from spotter.judges.prompt import Document, instructions_for, standing_keys, write_document
from spotter.model import Candidates, Request, StandingAnswer, StandingQuestion, Tool, Usage, Way
from spotter.support.text import clip, one_line, valid_unicode

TEXT_BYTES = 13_200
"""The limit for the instructions and the document together. With Claude Code's additions, a call is under 16 KB."""
REASON_CHARS = 200
MAX_PICKS = 3
DESCRIBED_OF_GROUP = 40

_PICK = {
    "type": "object",
    "properties": {"id": {"type": "string"}, "reason": {"type": "string"}},
    "required": ["id", "reason"],
    "additionalProperties": False,
}
_PICKS = {"type": "array", "items": _PICK}
_NUMBERS = {"type": "array", "items": {"type": "integer"}}

_TEXT = typed_dict_field(str_schema())
_ACCEPTED_PICK = typed_dict_schema({"id": _TEXT, "reason": _TEXT}, extra_behavior="forbid")
_ACCEPTED = SchemaValidator(
    typed_dict_schema(
        {"tools": typed_dict_field(list_schema(_ACCEPTED_PICK))}, extra_behavior="allow", extras_schema=list_schema()
    )
)
"""Checks an answer. It is looser than the schema that is sent, since not every endpoint enforces that one."""


@dataclass(frozen=True)
class Verdict:
    picks: dict[Tool, str]
    """The chosen tools, best first, each with the judge's reason."""
    way: Way
    usage: Usage | None
    standing: StandingAnswer


async def consult(judge: Judge, request: Request, candidates: Candidates) -> Verdict:
    """Ask for a verdict. A judge that chooses a whole server or plugin is asked once more, with its tools."""
    first, grouped = await _ask(judge, request, candidates)
    if not grouped:
        return first
    tools = [*first.picks, *grouped]
    narrowed = replace(candidates, shortlist=tools[:DESCRIBED_OF_GROUP], others=tools[DESCRIBED_OF_GROUP:], featured=())
    without_standing = replace(request, standing=None)
    try:
        second, _ = await _ask(judge, without_standing, narrowed)
    except JudgeError as error:
        error.usage = (first.usage or Usage()) + (error.usage or Usage())
        raise
    return replace(second, standing=first.standing, usage=(first.usage or Usage()) + (second.usage or Usage()))


async def _ask(judge: Judge, request: Request, candidates: Candidates) -> tuple[Verdict, list[Tool]]:
    """Ask once. Returns the verdict, and the tools of any servers or plugins that the judge chose by wildcard."""
    instructions = instructions_for(request, candidates)
    keys = standing_keys(request)
    document = write_document(request, candidates, TEXT_BYTES - len(instructions))
    answer = await judge.ask(Question(instructions, _schema(keys), valid_unicode(document.text), request.stage))
    try:
        parsed = _validated(answer.text, document)
    except JudgeError as error:
        error.usage = answer.usage
        raise
    named = parsed["tools"]
    reasons = {pick["id"]: pick["reason"] for pick in named if pick["id"] in document.choices}
    picks = {}
    grouped = []
    for shown_id in list(reasons)[:MAX_PICKS]:
        if shown_id.endswith("*"):
            grouped += document.choices[shown_id]
        else:
            picks[document.choices[shown_id][0]] = clip(one_line(reasons[shown_id]), REASON_CHARS)
    standing = _standing(request.standing or StandingQuestion(), {key: parsed.get(key, []) for key in keys})
    return Verdict(picks, answer.way, answer.usage, standing), grouped


def _schema(standing_keys: list[str]) -> dict[str, object]:
    properties = {"tools": _PICKS} | dict.fromkeys(standing_keys, _NUMBERS)
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _standing(question: StandingQuestion, numbers: dict[str, list[object]]) -> StandingAnswer:
    def chosen(key: str, texts: tuple[str, ...]) -> tuple[str, ...]:
        named = {str(number) for number in numbers.get(key, [])}
        return tuple(text for number, text in enumerate(texts, 1) if str(number) in named)

    return StandingAnswer(
        chosen("keep", question.sentences), chosen("drop", question.kept), chosen("broken", question.kept)
    )


def _validated(text: str, document: Document) -> dict[str, Any]:
    try:  # A model that answers in text often wraps the JSON in a fence or a remark.
        parsed: Any = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        raise unreadable("it held no JSON") from None
    if not _ACCEPTED.isinstance_python(parsed, strict=True):
        raise unreadable("it did not fit the schema")
    # Naming a tool that was shown but may not be chosen, such as one already used, is a wrong pick, not a failure.
    named = [pick["id"] for pick in parsed["tools"]]
    if named and not any(tool_id in document.choices or tool_id in document.text for tool_id in named):
        raise unreadable("it named only tools that it was not shown")
    return dict(parsed)
