"""What one project's earlier prompts say about the next. It predicts calls, so it never buries an unused tool."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from spotter.rank.embedder import DIMENSIONS, Floats, embed
from spotter.rank.language import is_foreign

MAX_LESSONS = 600
ALIKE = 0.48
NEIGHBOURS = 7
# A word is the project's own when this share of its prompts hold it, and they called no tool.
FAMILIAR_SHARE = 0.04
FAMILIAR_AT_LEAST = 3


@dataclass(frozen=True, eq=False, slots=True)
class Gist:
    """What is kept of a prompt."""

    terms: frozenset[str] = frozenset()
    vector: Floats | None = None

    @classmethod
    def of(cls, terms: Iterable[str]) -> "Gist":
        """Its vector comes from the terms alone. So none is stored, and all are of the present table."""
        distinct = frozenset(terms)
        text = " ".join(sorted(distinct))
        if not text or is_foreign(text):
            return cls(distinct)
        return cls(distinct, embed(text))


@dataclass(frozen=True, eq=False, slots=True)
class Lesson:
    """One earlier prompt. Tools are given by id."""

    gist: Gist
    wanted: frozenset[str]
    """Called, marked useful, or chosen by the judge and not then ignored."""
    unwanted: frozenset[str]
    """Advised and then ignored, or overruled by the judge."""
    wrong: frozenset[str] = frozenset()
    """Marked so by the user."""


@dataclass(frozen=True)
class Precedents:
    """What became of the earlier prompts that are most like this one. Each counts by how alike it is, from 0 to 1."""

    wanted: Counter[str]
    unwanted: Counter[str]
    wrong: Counter[str]
    no_tool: float
    total: float


class Experience:
    def __init__(self, lessons: Sequence[Lesson] = ()) -> None:
        self.lessons = lessons[-MAX_LESSONS:]
        self.uses = Counter(tool for lesson in self.lessons for tool in lesson.wanted)
        self._comparable = [lesson for lesson in self.lessons if lesson.gist.vector is not None]
        self._vectors = np.array([lesson.gist.vector for lesson in self._comparable], np.float32).reshape(
            -1, DIMENSIONS
        )
        self.familiar_terms = _familiar_terms(self.lessons)

    def precedents(self, vector: Floats | None) -> Precedents:
        wanted, unwanted, wrong = Counter[str](), Counter[str](), Counter[str]()
        no_tool = total = 0.0
        for lesson, weight in self._neighbours(vector):
            wanted.update(dict.fromkeys(lesson.wanted, weight))
            unwanted.update(dict.fromkeys(lesson.unwanted, weight))
            wrong.update(dict.fromkeys(lesson.wrong, weight))
            total += weight
            if not lesson.wanted:
                no_tool += weight
        return Precedents(wanted, unwanted, wrong, no_tool, total)

    def _neighbours(self, vector: Floats | None) -> list[tuple[Lesson, float]]:
        if vector is None:
            return []
        likeness = np.einsum("ld,d->l", self._vectors, vector)
        nearest = [row for row in np.argsort(-likeness, kind="stable")[:NEIGHBOURS] if likeness[row] > ALIKE]
        return [(self._comparable[row], float(likeness[row] - ALIKE) / (1 - ALIKE)) for row in nearest]


def _familiar_terms(lessons: Sequence[Lesson]) -> frozenset[str]:
    """One that goes with calls more often than other words do is a cue, however common."""
    with_tool = Counter(chain.from_iterable(lesson.gist.terms for lesson in lessons if lesson.wanted))
    without = Counter(chain.from_iterable(lesson.gist.terms for lesson in lessons if not lesson.wanted))
    least = max(FAMILIAR_AT_LEAST, FAMILIAR_SHARE * len(lessons))
    usual_odds = (with_tool.total() + 1) / (without.total() + 1)
    common = (term for term, times in without.items() if times >= least)
    return frozenset(term for term in common if with_tool[term] <= usual_odds * without[term])


NO_EXPERIENCE = Experience()
