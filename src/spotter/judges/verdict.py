"""Puts one question to a judge, and lets only shortlisted tools out of its answer."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from spotter.judges import instructions
from spotter.judges.protocol import Judge, unreadable
from spotter.model import Request, Tool, Usage
from spotter.support.masking import mask_secrets
from spotter.support.text import clip, head_and_tail, one_line

MESSAGE_CHARS = 2000
EARLIER_TURNS = 2
EARLIER_CHARS = 600
DESCRIPTION_BYTES = 5000
LONGEST_DESCRIPTION_BYTES = 600
REASON_CHARS = 200
MAX_PICKS = 3

_PICK = {
    "type": "object",
    "properties": {"id": {"type": "string"}, "reason": {"type": "string"}},
    "required": ["id", "reason"],
    "additionalProperties": False,
}
SCHEMA = {
    "type": "object",
    "properties": {"tools": {"type": "array", "items": _PICK}},
    "required": ["tools"],
    "additionalProperties": False,
}


@dataclass(frozen=True)
class Verdict:
    picks: dict[Tool, str]
    """Each with the judge's reason, best first."""
    usage: Usage | None


def consult(judge: Judge, request: Request, shortlist: Sequence[Tool], seconds: float) -> Verdict:
    uses = Counter(tool.id for tool in shortlist)
    by_id = {tool.id if uses[tool.id] == 1 else tool.label: tool for tool in shortlist}
    told = instructions.FOR_PROMPT if request.reply is None else instructions.FOR_REPLY
    answer = judge.ask(told, json.dumps(SCHEMA), _document(request, by_id), seconds)
    named = _validated(answer.content)
    valid = [pick for pick in named if pick["id"] in by_id][:MAX_PICKS]
    if named and not valid:
        raise unreadable("it named only tools that it was not shown")
    picks = {by_id[pick["id"]]: clip(one_line(pick["reason"]), REASON_CHARS) for pick in valid}
    return Verdict(picks, answer.usage)


def _document(request: Request, by_id: dict[str, Tool]) -> str:
    document: dict[str, object] = {
        "tools": _entries(by_id),
        "earlier": [
            {"user": _message(turn.prompt, EARLIER_CHARS), "agent": _message(turn.reply, EARLIER_CHARS)}
            for turn in request.earlier[-EARLIER_TURNS:]
        ],
        "prompt": _message(request.prompt, MESSAGE_CHARS),
    }
    if request.reply is not None:
        document |= {"reply": _message(request.reply, MESSAGE_CHARS), "used": sorted(request.used)[:20]}
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))


def _message(text: str, limit: int) -> str:
    # Masked before the last cut, which could otherwise part a secret from the label that gives it away.
    return head_and_tail(mask_secrets(head_and_tail(text, 4 * limit)), limit)


def _entries(by_id: dict[str, Tool]) -> list[tuple[str, str, str]]:
    """Descriptions share one budget, and the better matches get more of it."""
    entries, left = [], DESCRIPTION_BYTES
    for position, (shown_id, tool) in enumerate(by_id.items()):
        share = left // (len(by_id) - position) * (3 if position < 5 else 1)
        whole = one_line(mask_secrets(tool.description[: 2 * LONGEST_DESCRIPTION_BYTES])).encode()
        description = whole[: min(share, LONGEST_DESCRIPTION_BYTES)]
        left -= len(description)
        entries.append((shown_id, str(tool.kind), description.decode(errors="ignore")))
    return entries


def _validated(content: object) -> list[dict[str, str]]:
    import jsonschema

    parsed: Any = content
    if isinstance(content, str):  # A model that answers in text often wraps the JSON in a fence or a remark.
        try:
            parsed = json.JSONDecoder().raw_decode(content, content.index("{"))[0]
        except (ValueError, RecursionError):
            raise unreadable("it held no JSON") from None
    if not jsonschema.Draft202012Validator(SCHEMA).is_valid(parsed):
        raise unreadable("it did not fit the schema")
    return list(parsed["tools"])
