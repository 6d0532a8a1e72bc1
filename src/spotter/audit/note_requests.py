"""Advises Spotter's own `notes_record`, which is in no catalog, when the user wants a note written."""

import re
from collections.abc import Callable, Sequence

from spotter.model import Advice, Tool

PROMPT_CHARS = 2000

_OPENS_A_CLAUSE = r"(?:^|[.!?;:,—-] |\b(?:and|then|also|please|pls|now|let'?s|(?:can|could|would|will) you|you to) )"
_FILLER = r"(?:ok|okay|yes|yeah|yep|sure|great|good|nice|cool|perfect|thanks|so|just|maybe|you (?:should|can))"
_ASKS = rf"{_OPENS_A_CLAUSE}(?:{_FILLER} ){{0,3}}"
_RECORD = r"(?:save|record|capture|(?:note|write|jot) (?:down|up))"
_KEEP = rf"(?:{_RECORD}|remember|note|keep|store|write|jot|add|log|put|turn)"
_TRAP = r"(?:[\w-]+ ){0,2}(?:trap|gotcha|pitfall|workaround|lesson)s?\b"
_JUST_SEEN = (
    r"(?:(?:all (?:of )?)?(?:this|that|these|those|it|what|how|everything|the above)\b"
    rf"|(?:the|your|our) (?:{_TRAP}|(?:[\w-]+ ){{0,2}}(?:fix|error|problem|solution|findings?)\b))"
)
_IN_SENTENCE = r"(?:[^.!?]|\.(?=\w))"
# Any other word next to "note" makes it something else, such as a release note or a note field.
_A_NOTE = (
    r"an? (?:(?:new|quick|short|brief|trap|troubleshooting|spotter|personal|project|team|shared) ){0,2}note"
    r"(?=$|[^\w -]| [^\w]| (?:about|of|on|for|in|to|with|so|and|that|saying|please|too|now|then|before|called)\b)"
)
_AS_A_NOTE = rf"{_KEEP} (?:{_JUST_SEEN}{_IN_SENTENCE}{{0,60}}?)?\b(?:as|into|in) {_A_NOTE}"
_A_NOTE_ON_ANYTHING = (
    rf"(?:(?:save|record) {_A_NOTE} (?:about|of|on|that|saying)|(?:write|create|make|take) {_A_NOTE} about)\b"
)
# "Add a note about the limit" more likely asks for a comment in the code.
_A_NOTE_OF_IT = (
    rf"(?:save|record|write|create|make|take|add) {_A_NOTE}"
    rf"(?: (?:about|of|on|for) {_JUST_SEEN}|(?=[.!?:]|$| (?:in|to) spotter))"
)
_NOTE_IT_DOWN = r"note (?:(?:this|that|it) down|down (?:this|that))\b"
_A_TRAP = rf"{_RECORD} (?:(?:this|that|the|it|as|a) ){{1,4}}{_TRAP}"
# "Note" and "remember" also mean "bear in mind", and then a statement about the trap follows.
_A_TRAP_TO_REMEMBER = (
    rf"(?:note|remember) (?:this|that)(?: as a)? {_TRAP}(?=[.!?,:]|$| so | for (?:later|next|(?:the )?future))"
)
# A note "in the README" or "to Notion" is none of Spotter's.
_NO_OTHER_PLACE = (
    r"(?:spotter|(?:this|the|our|my) (?:project|repo|repository)(?!'s| readme| wiki)|case|(?:the )?future)\b"
)
_A_PLACE = r"(?:(?:in|into|inside) |(?:to|on) (?=(?:the|this|my|our)\b|(?-i:[A-Z])|[\w-]*[./]\w))"
_NOWHERE_ELSE = rf"(?!(?:(?!,| so ){_IN_SENTENCE}){{0,80}}\b{_A_PLACE}(?!{_NO_OTHER_PLACE}))"

_ASKS_FOR_A_NOTE = re.compile(
    rf"{_ASKS}(?:{_AS_A_NOTE}|{_A_NOTE_ON_ANYTHING}|{_A_NOTE_OF_IT}|{_NOTE_IT_DOWN}){_NOWHERE_ELSE}", re.IGNORECASE
)
_ASKS_TO_RECORD_A_TRAP = re.compile(rf"{_ASKS}(?:{_A_TRAP}|{_A_TRAP_TO_REMEMBER}){_NOWHERE_ELSE}", re.IGNORECASE)


def advice_for_note(prompt: str, own_tool: Tool, recorders: Callable[[], Sequence[Tool]]) -> Advice | None:
    """Advise `own_tool` if the prompt asks for a note, or for a trap to be recorded and the user has no `recorders`."""
    text = " ".join(prompt[-PROMPT_CHARS:].split())
    if _ASKS_FOR_A_NOTE.search(text):
        return Advice(own_tool, 1, "local", "the request asks for a note", is_asked_for=True)
    if _ASKS_TO_RECORD_A_TRAP.search(text) and not recorders():
        return Advice(own_tool, 1, "local", "the request asks to record a trap", is_asked_for=True)
    return None
