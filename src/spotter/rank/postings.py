"""Scores documents by the terms that they share with a query."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from spotter.rank.embedding import Floats

K1 = 1.2
B = 0.75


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
