"""Advises Spotter's own `notes_record`, which is in no catalog, when the user wants a note written."""

import re
from collections.abc import Callable, Sequence

from spotter.model import Advice, Tool

PROMPT_CHARS = 2000

_ASKS = r"(?:^|[.!?;:,] |\b(?:and|then|also|please|now|you|let'?s) )"
_RECORD = r"(?:save|record|capture|remember|note|(?:note|write|jot) (?:down|up))"
_KEEP = rf"(?:{_RECORD}|keep|store|write|jot|add|log|put|turn)"
_TRAP = r"(?:trap|gotcha|pitfall|workaround|lesson)s?\b"
_JUST_SEEN = r"(?:this|that|it|what|how|the (?:fix|error|problem|solution))\b"
_AS_A_NOTE = rf"{_KEEP} {_JUST_SEEN}[^.!?]{{0,60}}?\b(?:as|into|in) a (?:\w+ )?note\b"
_A_NOTE_OF_IT = (
    rf"(?:save|record|write|add|create|make) a (?:trap )?note(?: (?:about|of|on|for) {_JUST_SEEN}|(?=[.!?]|$))"
)
_A_TRAP = rf"{_RECORD} (?:(?:this|that|the|it|as|a) ){{1,4}}(?:[\w-]+ ){{0,2}}{_TRAP}"
# A note "in the README" or "to the ticket" is none of Spotter's.
_NOWHERE_ELSE = r"(?![^.!?,]{0,80}\b(?:(?:in|into|inside) (?!case|future|the future)|(?:to|on) (?:the|my|our)\b))"

_ASKS_FOR_A_NOTE = re.compile(rf"{_ASKS}(?:{_AS_A_NOTE}|{_A_NOTE_OF_IT}){_NOWHERE_ELSE}", re.IGNORECASE)
_ASKS_TO_RECORD_A_TRAP = re.compile(rf"{_ASKS}{_A_TRAP}{_NOWHERE_ELSE}", re.IGNORECASE)


def advice_for_note(prompt: str, own_tool: Tool, recorders: Callable[[], Sequence[Tool]]) -> Advice | None:
    """Advise `own_tool` if the prompt asks for a note, or for a trap to be recorded and the user has no `recorders`."""
    text = " ".join(prompt[-PROMPT_CHARS:].split())
    if _ASKS_FOR_A_NOTE.search(text):
        return Advice(own_tool, 1, "local", "the request asks for a note", is_asked_for=True)
    if _ASKS_TO_RECORD_A_TRAP.search(text) and not recorders():
        return Advice(own_tool, 1, "local", "the request asks to record a trap", is_asked_for=True)
    return None
