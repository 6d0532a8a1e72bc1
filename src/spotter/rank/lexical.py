"""Splits text into stemmed terms, and scores documents by the terms that they share with a query."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
import snowballstemmer

from spotter.rank.embedding import Floats

K1 = 1.2
B = 0.75

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(f"([{_CJK}]+)|([^\\W_{_CJK}]{{2,40}})")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
STOP_WORDS = frozenset(
    """about after again all also am an and any are as at be been before being but by can could did do does doing
    don for from had has have he her here him his how if in into is it its just let ll me might more must my no not
    of ok on once only or other our out over please re she should so some such than that the their them then there
    these they this those to too us ve very want was we were what when where which while who why will with would
    you your""".split()  # noqa: SIM905
)
_LAST_LATIN = "\u024f"
_FOREIGN_WORDS = frozenset(
    """el los las una del que por para con como esta este pero de la en es se lo und der das den dem ein eine ist
    nicht mit bitte auf ich wir wie kannst le les des une est dans pour avec pas sur je nous qui cette du um uma os
    da em isso il gli che di della sono het een niet voor nie jest czy bir ve bu yang dan ini untuk och att det
    """.split()  # noqa: SIM905
)


def spaced(name: str) -> str:
    """Turn `getPullRequest` and `get_pull_request` into words."""
    return re.sub(r"[\W_]+", " ", _CAMEL.sub(" ", name)).strip()


def terms(text: str) -> list[str]:
    """A text's stemmed words, without stop words. Scripts without spaces give pairs of characters instead."""
    found = []
    for run, word in _WORD.findall(_CAMEL.sub(" ", unicodedata.normalize("NFKC", text)).lower()):
        if run:
            found += [run[start : start + 2] for start in range(max(len(run) - 1, 1))]
        elif word not in STOP_WORDS:
            found.append(_stem(word))
    return found


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    stemmer = snowballstemmer.stemmer("english")  # A stemmer has state, so threads cannot share one.
    return str(stemmer.stemWord(word))


def is_foreign(text: str) -> bool:
    """Whether the text is not in English, the only language that the vectors know."""
    letters = [letter for letter in text if letter.isalpha()]
    if sum(letter > _LAST_LATIN for letter in letters) > 0.2 * len(letters):
        return True
    words = re.findall(r"[^\W\d_]+", text.lower())
    foreign = sum(word in _FOREIGN_WORDS or not word.isascii() for word in words)
    return foreign >= 2 and foreign > sum(word in STOP_WORDS for word in words)


def pairs(words: Sequence[str]) -> list[str]:
    return [f"{first} {second}" for first, second in pairwise(words)]


class Postings:
    """For each term, the documents that hold it and its weight in each."""

    def __init__(self, documents: Sequence[Mapping[str, float]]) -> None:
        # One sorted array for all terms: an array per term would take several times the memory.
        self._size = len(documents)
        hashes = np.fromiter((hash(term) for document in documents for term in document), np.int64)
        weights = np.fromiter((weight for document in documents for weight in document.values()), np.float32)
        rows = np.repeat(np.arange(self._size, dtype=np.int32), [len(document) for document in documents])
        order = np.argsort(hashes, kind="stable")
        self._hashes = hashes[order]
        self._rows = rows[order]
        self._weights = weights[order]

    def scores(self, query: Mapping[str, float]) -> Floats:
        totals = np.zeros(self._size, np.float32)
        hashes = np.fromiter(map(hash, query), np.int64)
        starts = self._hashes.searchsorted(hashes, "left")
        ends = self._hashes.searchsorted(hashes, "right")
        for start, end, weight in zip(starts.tolist(), ends.tolist(), query.values(), strict=True):
            if start < end:
                totals[self._rows[start:end]] += weight * self._weights[start:end]
        return totals


def bm25(documents: Sequence[Sequence[str]]) -> Postings:
    counts = [Counter(document) for document in documents]
    average = max(sum(map(len, documents)) / max(len(documents), 1), 1)
    holders_of = Counter(term for count in counts for term in count)
    # Rarity is divided by its maximum, so that a score means the same in a catalog of any size.
    rarity = {
        term: math.log(1 + (len(documents) + 1) / holders) / math.log(2 + len(documents))
        for term, holders in holders_of.items()
    }
    dampings = (K1 * (1 - B + B * len(document) / average) for document in documents)
    return Postings(
        [
            {term: rarity[term] * times * (K1 + 1) / (times + damping) for term, times in count.items()}
            for count, damping in zip(counts, dampings, strict=True)
        ]
    )


def coverage(documents: Iterable[set[str]]) -> Postings:
    """Scores the share of each document's terms that the query holds."""
    return Postings([dict.fromkeys(document, 1 / max(len(document), 1)) for document in documents])
