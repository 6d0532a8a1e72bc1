"""Standing instructions and their withdrawal, as far as English wording alone makes them unmistakable."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from spotter.hosts.prompts import Typed
from spotter.rank.lexical import terms
from spotter.standing.sentences import own_sentences

TYPED_CHARS = 1000
"""A longer prompt is mostly a pasted brief, even where the host does not mark it so."""

_QUOTED = re.compile(r""""[^"]*"|“[^”]*”|`[^`]*`|(?<!\w)'[^']*'(?!\w)""")
_LEAD_IN = re.compile(
    r"(?:(?:and|also|but|so|oh|ok|okay|btw|fyi|now|just|please|pls|plz|important|note|remember(?: to)?"
    r"|make sure(?: to| you)?|(?:can|could|would) you|i (?:want|need) you to|you (?:should|must))\b\W*|\W+)*"
)
_LASTING = ("from_now", "for_a_while", "called_a_rule", "always_or_never", "of_all_work")
_LIFTING = ("takes_back", "takes_all_back", "withdraws")
_FILE_ENDING = re.compile(r"\.\w{1,4}\b")
_ONLY_A_HEADING = re.compile(r"(?:\w+ ){0,2}rules?\W*|.*:")
_QUESTION = re.compile(
    r"^(?:why|what'?s?|how|where|who|which|did|does|do (?:i|we|you)|is|are|was|should|shall|can (?:i|we))\b"
)
_POLITE_ORDER = re.compile(r"\b(?:can|could|would) (?:you|u)\b", re.IGNORECASE)
_EMPTY_TERMS = frozenset(terms("always never ever dont use rule instruction now again said anymore need"))


def instructions_in(typed: Typed) -> tuple[str, ...]:
    if len(typed.request) > TYPED_CHARS:
        return ()
    return tuple(sentence for sentence in own_sentences(typed) if _is_instruction(sentence))


def withdrawn_by(typed: Typed, kept: Sequence[str]) -> tuple[str, ...]:
    """The instructions that a prompt takes back. A sentence must point to just one, as a wrong drop is worse."""
    withdrawn = []
    for sentence in map(_plain, own_sentences(typed)):
        if _has(sentence, "this_once") or sentence.endswith("?"):
            continue
        if _has(sentence, "takes_all_back"):
            return tuple(kept)
        meant = [text for text in kept if _withdraws(sentence, _plain(text))]
        if len(meant) == 1:
            withdrawn += meant
    return tuple(withdrawn)


def _withdraws(sentence: str, instruction: str) -> bool:
    is_lifted = _has(sentence, "withdraws") or (_has(sentence, "allows") and _has(instruction, "bans"))
    own_words = set(terms(_FILE_ENDING.sub("", instruction))) - _EMPTY_TERMS
    shared = own_words.intersection(terms(sentence))
    if _has(sentence, "takes_back"):
        return bool(shared)
    return is_lifted and len(shared) > len(own_words) / 2


def _is_instruction(sentence: str) -> bool:
    plain = _QUOTED.sub("…", _plain(sentence))
    if _is_question(sentence, plain) or _ONLY_A_HEADING.fullmatch(plain) or _has(plain, "this_once", *_LIFTING):
        return False
    if _has(plain, "to_the_agent"):
        return True
    return _has(plain, *_LASTING) and not _has(plain, "of_a_program")


def _has(plain: str, *kinds: str) -> bool:
    return any(_cues()[kind].search(plain) for kind in kinds)


@cache
def _cues() -> dict[str, re.Pattern[str]]:
    listed = tomllib.loads(Path(__file__).with_name("cues.toml").read_text(encoding="utf-8"))
    parts = listed.pop("parts")
    joined = {kind: "|".join(patterns) for kind, patterns in listed.items()}
    return {kind: re.compile(re.sub(r"<(\w+)>", lambda part: parts[part[1]], text)) for kind, text in joined.items()}


def _is_question(sentence: str, plain: str) -> bool:
    if sentence.endswith("?"):
        return not _POLITE_ORDER.search(sentence)
    return bool(_QUESTION.match(plain))


def _plain(sentence: str) -> str:
    return _LEAD_IN.sub("", " ".join(sentence.lower().replace("’", "'").split()), count=1)
