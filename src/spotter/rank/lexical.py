"""Words, and BM25 over them."""

import math
import re
import threading
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
import snowballstemmer

from spotter.rank.embedder import Floats

K1 = 1.2
B = 0.75

_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(f"([{_CJK}]+)|([^\\W_{_CJK}]{{2,40}})")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z][a-z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_STOP_WORDS = frozenset(
    """about after again all also am an and any are as at be been before being but by can could did do does doing
    don for from had has have he her here him his how if in into is it its just let ll me might more must my no not
    of ok on once only or other our out over please re she should so some such than that the their them then there
    these they this those to too us ve very want was we were what when where which while who why will with would
    you your""".split()  # noqa: SIM905
)
_stemmer = snowballstemmer.stemmer("english")
_stemmer_lock = threading.Lock()


def spaced(name: str) -> str:
    """`getPullRequest` and `get_pull_request` both become words."""
    return re.sub(r"[\W_]+", " ", _CAMEL.sub(" ", name)).strip()


def terms(text: str) -> list[str]:
    """Stemmed words; scripts without spaces give pairs of characters."""
    found = []
    for run, word in _WORD.findall(_CAMEL.sub(" ", unicodedata.normalize("NFKC", text)).lower()):
        if run:
            found += [run[start : start + 2] for start in range(max(len(run) - 1, 1))]
        elif word not in _STOP_WORDS:
            found.append(_stem(word))
    return found


@lru_cache(maxsize=20_000)
def _stem(word: str) -> str:
    with _stemmer_lock:  # The stemmer keeps its word in shared state.
        return str(_stemmer.stemWord(word))


class Bm25:
    def __init__(self, documents: Sequence[Sequence[str]]) -> None:
        self._size = len(documents)
        average = max(sum(map(len, documents)) / max(self._size, 1), 1)
        postings: dict[str, list[tuple[int, float]]] = defaultdict(list)
        for row, document in enumerate(documents):
            damping = K1 * (1 - B + B * len(document) / average)
            for term, count in Counter(document).items():
                postings[term].append((row, count * (K1 + 1) / (count + damping)))
        self._postings = {}
        for term, entries in postings.items():
            rows, weights = zip(*entries, strict=True)
            # Divided by its own maximum, so that a score means the same in a catalog of any size.
            rarity = math.log(1 + (self._size + 1) / len(rows)) / math.log(2 + self._size)
            self._postings[term] = (
                np.array(rows, np.int32),
                np.array(weights, np.float32) * np.float32(rarity),
            )

    def scores(self, query: Iterable[str]) -> Floats:
        totals = np.zeros(self._size, np.float32)
        for term in sorted(self._postings.keys() & set(query)):
            rows, weights = self._postings[term]
            totals[rows] += weights
        return totals
