"""How well a request fits the `when` of a project's rule."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import NamedTuple

from spotter.rank.embedder import Floats, embed
from spotter.rank.language import is_foreign
from spotter.rank.lexical import terms
from spotter.rank.naming import EVERYDAY_VERBS
from spotter.rank.reading import Reading
from spotter.rank.weights import DATA

# Set with bench/rules.py. A fit is the similarity, plus the bonuses.
SURE_FIT = 0.56
LIKELY_FIT = 0.42
WORD_BONUS = 0.12
TOPIC_BONUS = 0.5
BY_WORDS_ALONE = 0.5
"""For a rule in another language, this much stands in for the similarity if the request has all of its words."""

# Nearly every request is to add or change something, so these say nothing about which.
_ANY_WORK = re.compile(
    r"\b(?:any(?:thing|one)?|every|all|whenever|someone|touch\w*|involv\w+|work(?:ing)? (?:on|with)"
    r"|chang(?:e|es|ed|ing)(?: to)?|add(?:s|ing)?|edit(?:s|ing)?|modif\w+|updat\w+)\b ?",
    re.IGNORECASE,
)


class _Topic(NamedTuple):
    names: re.Pattern[str]
    signs: re.Pattern[str]


class _Subject(NamedTuple):
    terms: frozenset[str]
    vector: Floats | None
    signs: list[re.Pattern[str]]


def fit(when: str, reading: Reading, vector: Floats, everyday_terms: Mapping[str, int]) -> float:
    subject = _subject(when)
    shared = subject.terms.intersection(_terms_of(reading.words))
    if subject.vector is None:
        likeness = BY_WORDS_ALONE * len(shared) / max(len(subject.terms), 1)
    else:
        likeness = max(float(subject.vector @ vector), 0)
    telling = sum(1 / (1 + everyday_terms.get(term, 0) / 20) for term in shared)
    is_on_topic = any(signs.search(reading.words) for signs in subject.signs)
    return likeness + WORD_BONUS * min(telling, 2) + (TOPIC_BONUS if is_on_topic else 0)


def is_ordered(job: str, reading: Reading) -> bool:
    """As "code reviews" are by "review this for races"."""
    verbs = reading.verbs - EVERYDAY_VERBS
    return not verbs.isdisjoint(terms(job)[-1:])


@lru_cache(maxsize=1)
def _terms_of(text: str) -> frozenset[str]:
    return frozenset(terms(text))


@lru_cache(maxsize=200)
def _subject(when: str) -> _Subject:
    words = _ANY_WORK.sub("", when).strip() or when
    vector = None if is_foreign(words) else embed(words)
    return _Subject(frozenset(terms(words)), vector, [topic.signs for topic in _topics() if topic.names.search(when)])


@cache
def _topics() -> list[_Topic]:
    tables = tomllib.loads((DATA / "topics.toml").read_text(encoding="utf-8")).values()
    return [_Topic(*(re.compile(table[key], re.IGNORECASE) for key in ("names", "signs"))) for table in tables]
