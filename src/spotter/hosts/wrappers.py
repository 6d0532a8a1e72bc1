"""Separates what a person typed from what hosts, editors and other agents put around it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from spotter.support.text import FROM_SPOTTER

MAX_TAGS = 200

_Origin = Literal["typed", "pasted", "surrounding"]

_PASTE_TAGS = r"pasted[_-](?:content|text)|terminal"
_SURROUNDING_TAGS = (
    r"ide_\w{1,30}|system[_-]\w{1,30}|browser(?:_instruction)?|environment_context|user_instructions"
    r"|(?:agent|teammate|cross-session)-message|task-notification"
)
_OPENING_TAG = re.compile(rf"<(?:(?P<paste>{_PASTE_TAGS})|(?P<other>{_SURROUNDING_TAGS}))(?:\s[^<>]{{0,1000}})?>")
_CODEX_CONTEXT = re.compile(r"\s*# (?:Context from my IDE setup|Files mentioned by the user|Selected text):")
_CODEX_REQUEST = "## My request for Codex:"
_MARKER = re.compile(r"\[(?:Image|Pasted text|Pasted Content|Attachment)(?: #?\d|:)[^\]\n]{0,300}\]")
_OWN_WORDS = re.compile(
    rf"{re.escape(FROM_SPOTTER)}.*(?:\n[ \t]*(?:- |> ).*)*"
    r"|Spotter suggested (?:(?:the \S+ (?:skill|agent)|mcp__\S+)[,; ]*)+"
)


@dataclass(frozen=True)
class Typed:
    request: str
    """The person's own words."""
    pasted: str
    in_full: str
    """Both, in their order."""


def separate(prompt: str) -> Typed:
    parts = [(origin, text) for origin, text in _parts(_without_codex_context(prompt)) if origin != "surrounding"]
    request = "".join(text for origin, text in parts if origin == "typed")
    pasted = "\n".join(text for origin, text in parts if origin == "pasted")
    in_full = "".join(text for _, text in parts)
    return Typed(_without_markers(request), _without_markers(pasted), in_full.strip())


def _without_codex_context(prompt: str) -> str:
    if not _CODEX_CONTEXT.match(prompt):
        return prompt
    return prompt.rpartition(_CODEX_REQUEST)[2]


def _parts(prompt: str) -> Iterator[tuple[_Origin, str]]:
    """A tag that is never closed is only being talked about, and stays."""
    position = 0
    never_closed = set()
    for opening in islice(_OPENING_TAG.finditer(prompt), MAX_TAGS):
        name = opening["paste"] or opening["other"]
        if opening.start() < position or name in never_closed:
            continue
        # Claude Code repeats a paste's id in the closing tag, so that the paste itself cannot end it.
        closing = prompt.find(f"</{opening[0][1:]}", opening.end())
        if closing < 0:
            closing = prompt.find(f"</{name}>", opening.end())
        if closing < 0:
            never_closed.add(name)
            continue
        yield "typed", prompt[position : opening.start()]
        yield "pasted" if opening["paste"] else "surrounding", prompt[opening.end() : closing]
        position = prompt.index(">", closing) + 1
    yield "typed", prompt[position:]


def _without_markers(text: str) -> str:
    return _OWN_WORDS.sub("", _MARKER.sub("", text)).strip()
