"""What one project's earlier prompts say about the next. It predicts calls, so it never buries an unused tool."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from spotter.model import Tool
from spotter.rank.embedding import DIMENSIONS, Floats, embed
from spotter.rank.gate import ACT, UNSURE
from spotter.rank.lexical import is_foreign
from spotter.rank.suggestions import Suggestion

MAX_LESSONS = 600
ALIKE = 0.48
NEIGHBOURS = 7
# A word is the project's own when this share of its prompts hold it, and they called no tool.
FAMILIAR_SHARE = 0.04
FAMILIAR_AT_LEAST = 3

# Weights of precedents: 1 is the very same prompt, once.
WORTH_WAITING = 0.2
BEARS_OUT = 0.2
BEARING_SHARE = 0.4
WORTH_ADVISING = 1.0
ADVISING_SHARE = 0.7
QUIETENED_BY = {"description": 1.1, "need": 1.1, "history": 1.1, "routine": 2.5}
WRONG_COUNTS_AS = 4
BY_PRECEDENT = 0.8
HALF_HABIT_USES = 2
MOST_USED = 6
# What the odds of waiting are multiplied by: for a tool that has been used, for one that has not after so many
# prompts, and for a full weight of like prompts that called nothing.
USED_ODDS = 1.5
UNUSED_ODDS = 0.4
MATURE_LESSONS = 30
NO_TOOL_ODDS = 0.05


@dataclass(frozen=True, eq=False, slots=True)
class Gist:
    """What is kept of a prompt."""

    terms: frozenset[str] = frozenset()
    vector: Floats | None = None

    @classmethod
    def of(cls, terms: Iterable[str]) -> "Gist":
        """The gist of these terms. Its vector comes from them alone, so none is stored."""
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
        wanted = Counter[str]()
        unwanted = Counter[str]()
        wrong = Counter[str]()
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
    """The terms that most prompts here hold. One that goes with calls more than others do is left out."""
    with_tool = Counter(chain.from_iterable(lesson.gist.terms for lesson in lessons if lesson.wanted))
    without = Counter(chain.from_iterable(lesson.gist.terms for lesson in lessons if not lesson.wanted))
    least = max(FAMILIAR_AT_LEAST, FAMILIAR_SHARE * len(lessons))
    usual_odds = (with_tool.total() + 1) / (without.total() + 1)
    common = (term for term, times in without.items() if times >= least)
    return frozenset(term for term in common if with_tool[term] <= usual_odds * without[term])


NO_EXPERIENCE = Experience()


class History:
    """What a project's experience says about one request."""

    def __init__(
        self, experience: Experience, tools: Sequence[Tool], rows: dict[str, int], vector: Floats | None
    ) -> None:
        """`rows` finds a tool by its id."""
        self.precedents = experience.precedents(vector)
        self._tools = tools
        self._rows = rows
        self._maturity = min(len(experience.lessons) / MATURE_LESSONS, 1)
        self.habit = np.zeros(len(tools), np.float32)
        """Per tool, from 0 to 1: how much it has been used, above all for prompts like this."""
        for tool, uses in experience.uses.items():
            if tool in rows:
                alike = min(self.precedents.wanted[tool], 1)
                self.habit[rows[tool]] = (uses / (uses + HALF_HABIT_USES) + alike) / 2

    def most_used(self) -> list[int]:
        used = np.flatnonzero(self.habit).tolist()
        return sorted(used, key=lambda row: -self.habit[row])[:MOST_USED]

    def suggest(self) -> list[Suggestion]:
        """The tool that prompts like this one called for most."""
        wanted = {tool: weight for tool, weight in self.precedents.wanted.items() if tool in self._rows}
        if not wanted:
            return []
        tool = max(wanted, key=lambda tool: (wanted[tool], tool))
        share = wanted[tool] / self.precedents.total
        is_sure = wanted[tool] >= WORTH_ADVISING and share >= ADVISING_SHARE
        is_likely = wanted[tool] >= WORTH_WAITING and share >= 1 - ADVISING_SHARE
        return [Suggestion(self._rows[tool], "history", BY_PRECEDENT if is_sure else UNSURE * share, float(is_likely))]

    def _is_borne_out(self, tool: str) -> bool:
        """Whether prompts like this one went on to call that very tool, which makes a doubtful suggestion sure."""
        weight = self.precedents.wanted[tool]
        return weight >= BEARS_OUT and weight >= BEARING_SHARE * self.precedents.total

    def weigh(self, suggestion: Suggestion) -> Suggestion:
        """Raise or cap a suggestion, by what became of its tool on prompts like this one."""
        tool = self._tools[suggestion.row].id
        precedents = self.precedents
        if suggestion.is_sure and _against(tool, precedents) >= QUIETENED_BY[suggestion.basis]:
            return replace(suggestion.capped(), likely=0, was_unwanted=True)
        if suggestion.basis == "history":
            return suggestion
        if not suggestion.is_sure and suggestion.likely >= ACT and self._is_borne_out(tool):
            return replace(suggestion, basis="history", score=BY_PRECEDENT)
        odds = USED_ODDS if self.habit[suggestion.row] else UNUSED_ODDS**self._maturity
        if not precedents.wanted:
            odds *= NO_TOOL_ODDS**precedents.no_tool
        return replace(suggestion, likely=_with_odds_times(suggestion.likely, odds))


def _against(tool: str, precedents: Precedents) -> float:
    return precedents.unwanted[tool] + WRONG_COUNTS_AS * precedents.wrong[tool] - 2 * precedents.wanted[tool]


def _with_odds_times(probability: float, factor: float) -> float:
    return probability * factor / (probability * factor + 1 - probability)
