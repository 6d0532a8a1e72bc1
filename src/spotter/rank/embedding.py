"""Text vectors: the sum of a table's rows for the text's word pieces, at unit length. `make table` builds the table."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
TABLE = Path(__file__).with_name("data") / "table.npz"
ROWS = TABLE.with_name("table-rows.npy")
"""The bulk of the table. It is a plain array, so that every window can map one copy of it into memory."""
DIMENSIONS = 256
MAX_PIECES = 128

_TEXT_CHARS = 16 * MAX_PIECES
_WORD = re.compile(r"[a-z0-9]{1,40}|[!-~]")
_ACCENT = re.compile("[\u0300-\u036f]")


def words_of(text: str) -> list[str]:
    """A text's words, in lower case and without accents. A punctuation mark is a word."""
    decomposed = unicodedata.normalize("NFD", text[:_TEXT_CHARS].lower())
    words = _WORD.findall(_ACCENT.sub("", decomposed))
    return words if any(map(str.isalpha, words)) else []


class Vocabulary:
    """The whole words and word pieces that have a vector. A piece that continues a word starts with `##`."""

    def __init__(self, pieces: Sequence[str]) -> None:
        self._rows = {piece: row for row, piece in enumerate(pieces)}
        self._rows_of_word = lru_cache(maxsize=5000)(self._split)

    def rows_of(self, text: str) -> list[int]:
        rows = [row for word in words_of(text) for row in self._rows_of_word(word)]
        return rows[:MAX_PIECES]

    def _split(self, word: str) -> list[int]:
        """Split a word into pieces, the longest known one first. A word with an unknown letter has none."""
        rows = []
        prefix = ""
        while word:
            length = len(word)
            while length and prefix + word[:length] not in self._rows:
                length -= 1
            if not length:
                return []
            rows.append(self._rows[prefix + word[:length]])
            word = word[length:]
            prefix = "##"
        return rows


class _Table(NamedTuple):
    vocabulary: Vocabulary
    rows: NDArray[np.int8]
    scales: Floats
    """A piece's vector is its row times its scale."""


@cache
def _table() -> _Table:
    with np.load(TABLE) as arrays:
        pieces = arrays["pieces"].tobytes().decode().split("\n")
        return _Table(Vocabulary(pieces), np.asarray(np.load(ROWS, mmap_mode="r")), arrays["scales"])


def table_digest() -> str:
    """Identifies the table that a set of weights was fitted with."""
    return hashlib.sha256(TABLE.read_bytes() + ROWS.read_bytes()).hexdigest()


def embed(text: str) -> Floats:
    """A text's vector. If the text has no word in Latin letters, the vector is all zeros and resembles nothing."""
    table = _table()
    rows = table.vocabulary.rows_of(text)
    if not rows:
        return np.zeros(DIMENSIONS, np.float32)
    vector: Floats = np.einsum("r,rd->d", table.scales[rows], table.rows[rows].astype(np.float32))
    return vector / np.float32(np.linalg.norm(vector))


def embed_all(texts: Sequence[str]) -> Floats:
    """The texts' vectors, a row for each."""
    vectors = np.empty((len(texts), DIMENSIONS), np.float32)
    for row, text in enumerate(texts):
        vectors[row] = embed(text)
    return vectors


def similarities(rows: Floats, vector: Floats) -> Floats:
    """Each row's dot product with a vector. `@` would make BLAS spin a thread per core while the host is busy."""
    result: Floats = np.einsum("rd,d->r", rows, vector)
    return result
