"""Splits text into sentences, words and stemmed terms."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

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
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|(?<=[。！？])|\n\s*\n|\n(?=\s*[-*] )")
_LAST_LATIN = "\u024f"
_FOREIGN_WORDS = frozenset(
    """el los las una del que por para con como esta este pero de la en es se lo und der das den dem ein eine ist
    nicht mit bitte auf ich wir wie kannst le les des une est dans pour avec pas sur je nous qui cette du um uma os
    da em isso il gli che di della sono het een niet voor nie jest czy bir ve bu yang dan ini untuk och att det
    """.split()  # noqa: SIM905
)


def sentences(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := " ".join(part.split()))]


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
    import snowballstemmer  # Without PyStemmer it loads all its languages, and most commands stem nothing.

    stemmer = snowballstemmer.stemmer("english")  # A stemmer has state, so threads cannot share one.
    return str(stemmer.stemWord(word))


def is_foreign(text: str) -> bool:
    """Whether the text is not in English, the only language that the vectors know."""
    letters = [] if text.isascii() else [letter for letter in text if letter.isalpha()]
    if sum(letter > _LAST_LATIN for letter in letters) > 0.2 * len(letters):
        return True
    words = re.findall(r"[^\W\d_]+", text.lower())
    foreign = sum(word in _FOREIGN_WORDS or not word.isascii() for word in words)
    return foreign >= 2 and foreign > sum(word in STOP_WORDS for word in words)


def pairs(words: Sequence[str]) -> list[str]:
    return [f"{first} {second}" for first, second in pairwise(words)]
