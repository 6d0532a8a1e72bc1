"""Finds the instructions that a prompt withdraws in unmistakable English, for when the judge gives no verdict."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from spotter.prompts import Typed
from spotter.rank.lexical import terms
from spotter.standing.sentences import own_sentences

_LEAD_IN = re.compile(
    r"(?:(?:and|also|but|so|oh|ok|okay|btw|fyi|now|just|please|pls|plz|important|note|remember(?: to)?"
    r"|make sure(?: to| you)?|(?:can|could|would) you|i (?:want|need) you to|you (?:should|must))\b\W*|\W+)*"
)
_FILE_ENDING = re.compile(r"\.\w{1,4}\b")
_GENERIC_TERMS = frozenset(terms("always never ever dont use rule instruction now again said anymore need"))


def withdrawn_by(typed: Typed, kept: Sequence[str]) -> tuple[str, ...]:
    """The instructions that a prompt takes back. A sentence that fits several withdraws none, to avoid a wrong drop."""
    withdrawn = []
    for sentence in map(_normalized, own_sentences(typed)):
        if _has_cue(sentence, "this_once") or sentence.endswith("?"):
            continue
        if _has_cue(sentence, "takes_all_back"):
            return tuple(kept)
        meant = [text for text in kept if _withdraws(sentence, _normalized(text))]
        if len(meant) == 1:
            withdrawn += meant
    return tuple(withdrawn)


def _withdraws(sentence: str, instruction: str) -> bool:
    is_lifted = _has_cue(sentence, "withdraws") or (_has_cue(sentence, "allows") and _has_cue(instruction, "bans"))
    own_words = set(terms(_FILE_ENDING.sub("", instruction))) - _GENERIC_TERMS
    shared = own_words.intersection(terms(sentence))
    if _has_cue(sentence, "takes_back"):
        return bool(shared)
    return is_lifted and len(shared) > len(own_words) / 2


def _has_cue(plain: str, kind: str) -> bool:
    return bool(_cues()[kind].search(plain))


@cache
def _cues() -> dict[str, re.Pattern[str]]:
    listed = tomllib.loads(Path(__file__).with_name("withdrawal.toml").read_text(encoding="utf-8"))
    return {kind: re.compile("|".join(patterns)) for kind, patterns in listed.items()}


def _normalized(sentence: str) -> str:
    return _LEAD_IN.sub("", " ".join(sentence.lower().replace("’", "'").split()), count=1)
