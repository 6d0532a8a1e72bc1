"""Learns from a project's earlier prompts. They predict calls, not misses, so an unused tool is never ruled out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from spotter.model import THRESHOLD
from spotter.rank.embedding import DIMENSIONS, Floats, embed, similarities
from spotter.rank.gate import UNSURE
from spotter.rank.index import Index
from spotter.rank.lexical import is_foreign
from spotter.rank.suggestions import Suggestion

MAX_LESSONS = 600
MIN_SIMILARITY = 0.48
NEIGHBOURS = 7
# A term is familiar when this share of the project's prompts contain it and called no tool.
FAMILIAR_SHARE = 0.04
FAMILIAR_AT_LEAST = 3

# Thresholds for the summed weight of similar earlier prompts. One identical prompt weighs 1.
WORTH_WAITING = 0.2
CONFIRMING_WEIGHT = 0.2
CONFIRMING_SHARE = 0.4
WORTH_ADVISING = 1.0
ADVISING_SHARE = 0.7
QUIETENED_BY = {"description": 1.1, "need": 1.1, "history": 1.1, "routine": 2.5}
WRONG_COUNTS_AS = 4
BY_PRECEDENT = 0.8
HALF_HABIT_USES = 2
MOST_USED = 6
# Factors for the odds of waiting for the judge: if the tool has been used, if it is still unused after
# `MATURE_LESSONS` prompts, and for each unit of weight of similar prompts that called no tool.
USED_ODDS = 1.5
UNUSED_ODDS = 0.4
MATURE_LESSONS = 30
NO_TOOL_ODDS = 0.05


@dataclass(frozen=True, eq=False, slots=True)
class Gist:
    """The terms that are kept of a prompt, and their vector."""

    terms: frozenset[str] = frozenset()
    vector: Floats | None = None

    @classmethod
    def of(cls, terms: Iterable[str]) -> "Gist":
        """The vector is computed from the terms alone, so only the terms need to be stored."""
        distinct = frozenset(terms)
        text = " ".join(sorted(distinct))
        if not text or is_foreign(text):
            return cls(distinct)
        return cls(distinct, embed(text))


@dataclass(frozen=True, eq=False, slots=True)
class Lesson:
    """An earlier prompt and what became of its tools, which are given by id."""

    gist: Gist
    wanted: frozenset[str]
    """The tools that were called, marked useful, or chosen by the judge and not then ignored."""
    unwanted: frozenset[str]
    """The tools that were advised and then ignored, or that the judge overruled."""
    wrong: frozenset[str] = frozenset()
    """The tools that the user marked as wrong."""


@dataclass
class Precedents:
    """The outcomes of the earlier prompts most like this one. Each is weighted by its similarity, from 0 to 1."""

    wanted: Counter[str] = field(default_factory=Counter)
    unwanted: Counter[str] = field(default_factory=Counter)
    wrong: Counter[str] = field(default_factory=Counter)
    no_tool: float = 0.0
    total: float = 0.0


class Experience:
    def __init__(self, lessons: Sequence[Lesson] = ()) -> None:
        self.lessons = lessons[-MAX_LESSONS:]
        self.uses = Counter(tool for lesson in self.lessons for tool in lesson.wanted)
        self._comparable = [lesson for lesson in self.lessons if lesson.gist.vector is not None]
        vectors = [lesson.gist.vector for lesson in self._comparable]
        self._vectors = np.array(vectors, np.float32).reshape(-1, DIMENSIONS)
        self.familiar_terms = _familiar_terms(self.lessons)

    def precedents(self, vector: Floats | None) -> Precedents:
        found = Precedents()
        if vector is None:
            return found
        likeness = similarities(self._vectors, vector)
        nearest = np.argsort(-likeness, kind="stable")[:NEIGHBOURS]
        for row in nearest[likeness[nearest] > MIN_SIMILARITY]:
            lesson = self._comparable[row]
            weight = float(likeness[row] - MIN_SIMILARITY) / (1 - MIN_SIMILARITY)
            found.wanted.update(dict.fromkeys(lesson.wanted, weight))
            found.unwanted.update(dict.fromkeys(lesson.unwanted, weight))
            found.wrong.update(dict.fromkeys(lesson.wrong, weight))
            found.total += weight
            if not lesson.wanted:
                found.no_tool += weight
        return found


def _familiar_terms(lessons: Sequence[Lesson]) -> frozenset[str]:
    """The terms that are common in this project's prompts, except those that go with tool calls unusually often."""
    with_tool = Counter(chain.from_iterable(lesson.gist.terms for lesson in lessons if lesson.wanted))
    without = Counter(chain.from_iterable(lesson.gist.terms for lesson in lessons if not lesson.wanted))
    least = max(FAMILIAR_AT_LEAST, FAMILIAR_SHARE * len(lessons))
    usual_odds = (with_tool.total() + 1) / (without.total() + 1)
    common = (term for term, times in without.items() if times >= least)
    return frozenset(term for term in common if with_tool[term] <= usual_odds * without[term])


NO_EXPERIENCE = Experience()


class History:
    """What a project's experience says about one request."""

    def __init__(self, experience: Experience, index: Index, vector: Floats | None) -> None:
        self.precedents = experience.precedents(vector)
        self._index = index
        self._maturity = min(len(experience.lessons) / MATURE_LESSONS, 1)
        self.habit = np.zeros(len(index.tools), np.float32)
        """How much each tool has been used, above all for prompts like this one, from 0 to 1."""
        for tool, uses in experience.uses.items():
            if tool in index.rows:
                alike = min(self.precedents.wanted[tool], 1)
                self.habit[index.rows[tool]] = (uses / (uses + HALF_HABIT_USES) + alike) / 2

    def most_used(self) -> list[int]:
        used = np.flatnonzero(self.habit).tolist()
        return sorted(used, key=lambda row: -self.habit[row])[:MOST_USED]

    def suggest(self) -> list[Suggestion]:
        """Suggest the tool that similar prompts wanted most."""
        wanted = {tool: weight for tool, weight in self.precedents.wanted.items() if tool in self._index.rows}
        if not wanted:
            return []
        tool = max(wanted, key=lambda tool: (wanted[tool], tool))
        share = wanted[tool] / self.precedents.total
        is_sure = wanted[tool] >= WORTH_ADVISING and share >= ADVISING_SHARE
        is_likely = wanted[tool] >= WORTH_WAITING and share >= 1 - ADVISING_SHARE
        score = BY_PRECEDENT if is_sure else UNSURE * share
        return [Suggestion(self._index.rows[tool], "history", score, float(is_likely))]

    def weigh(self, suggestion: Suggestion) -> Suggestion:
        """Raise or cap a suggestion, by what became of its tool on prompts like this one."""
        tool = self._index.tools[suggestion.row].id
        precedents = self.precedents
        wanted = precedents.wanted[tool]
        against = precedents.unwanted[tool] + WRONG_COUNTS_AS * precedents.wrong[tool] - 2 * wanted
        if suggestion.is_sure and against >= QUIETENED_BY[suggestion.basis]:
            return replace(suggestion.capped(), likely=0, was_unwanted=True)
        if suggestion.basis == "history":
            return suggestion
        # A doubtful suggestion becomes sure if similar prompts went on to call the same tool.
        is_confirmed = wanted >= CONFIRMING_WEIGHT and wanted >= CONFIRMING_SHARE * precedents.total
        if not suggestion.is_sure and suggestion.likely >= THRESHOLD and is_confirmed:
            return replace(suggestion, basis="history", score=BY_PRECEDENT)
        odds = USED_ODDS if self.habit[suggestion.row] else UNUSED_ODDS**self._maturity
        if not precedents.wanted:
            odds *= NO_TOOL_ODDS**precedents.no_tool
        scaled = suggestion.likely * odds
        return replace(suggestion, likely=scaled / (scaled + 1 - suggestion.likely))
