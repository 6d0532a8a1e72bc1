"""Puts one question to a judge, and lets only the tools that it was shown out of its answer."""

import json
import time
from dataclasses import dataclass, replace
from typing import Any

from spotter.judges import instructions
from spotter.judges.document import write_document
from spotter.judges.protocol import Judge, Question, unreadable
from spotter.model import Candidates, Request, Tool, Usage, Way
from spotter.support.text import clip, one_line, valid_unicode

REASON_CHARS = 200
MAX_PICKS = 3
DESCRIBED_OF_GROUP = 40

_PICK = {
    "type": "object",
    "properties": {"id": {"type": "string"}, "reason": {"type": "string"}},
    "required": ["id", "reason"],
    "additionalProperties": False,
}
SCHEMA: dict[str, object] = {
    "type": "object",
    "properties": {"tools": {"type": "array", "items": _PICK}},
    "required": ["tools"],
    "additionalProperties": False,
}
_ACCEPTED = SCHEMA | {"additionalProperties": {"type": "array"}}  # Not every endpoint holds a model to the schema.


@dataclass(frozen=True)
class Verdict:
    picks: dict[Tool, str]
    """Each with the judge's reason, best first."""
    way: Way
    usage: Usage | None


def consult(judge: Judge, request: Request, candidates: Candidates, seconds: float) -> Verdict:
    """A judge that chooses a whole server or plugin is asked once more, with that one's tools."""
    deadline = time.monotonic() + seconds
    first, grouped = _ask(judge, request, candidates, seconds)
    if not grouped:
        return first
    tools = [*first.picks, *grouped]
    narrowed = replace(candidates, shortlist=tools[:DESCRIBED_OF_GROUP], others=tools[DESCRIBED_OF_GROUP:])
    second, _ = _ask(judge, request, narrowed, max(round(deadline - time.monotonic(), 1), 0.1))
    return replace(second, usage=(first.usage or Usage()) + (second.usage or Usage()))


def _ask(judge: Judge, request: Request, candidates: Candidates, seconds: float) -> tuple[Verdict, list[Tool]]:
    """The verdict, and the tools of the groups that were chosen."""
    document = write_document(request, candidates)
    told = instructions.FOR_PROMPT if request.reply is None else instructions.FOR_REPLY
    answer = judge.ask(Question(told, SCHEMA, valid_unicode(document.text)), seconds)
    named = _validated(answer.text)
    # A tool that it knows of but may not choose, such as one that was used, is a wrong pick and no fault.
    if named and all(pick["id"] not in document.text for pick in named):
        raise unreadable("it named only tools that it was not shown")
    reasons = {pick["id"]: pick["reason"] for pick in named if pick["id"] in document.choices}
    picks, grouped = {}, []
    for shown_id in list(reasons)[:MAX_PICKS]:
        if shown_id.endswith("*"):
            grouped += document.choices[shown_id]
        else:
            picks[document.choices[shown_id][0]] = clip(one_line(reasons[shown_id]), REASON_CHARS)
    return Verdict(picks, answer.way, answer.usage), grouped


def _validated(text: str) -> list[dict[str, str]]:
    import jsonschema

    try:  # A model that answers in text often wraps the JSON in a fence or a remark.
        parsed: Any = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        raise unreadable("it held no JSON") from None
    if not jsonschema.Draft202012Validator(_ACCEPTED).is_valid(parsed):
        raise unreadable("it did not fit the schema")
    return list(parsed["tools"])
