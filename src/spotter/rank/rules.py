"""What a project's rules and instruction files suggest for one request, and what they rule out."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from spotter.model import Guidance, ProjectRule, Tool
from spotter.rank.embedding import Floats, embed
from spotter.rank.gate import UNSURE
from spotter.rank.lexical import is_foreign, spaced, terms
from spotter.rank.mentions import EVERYDAY_VERBS
from spotter.rank.profiles import do_same_job
from spotter.rank.request import Reading
from spotter.rank.suggestions import WORTH_A_WAIT, Preference, Suggestion
from spotter.rank.weights import DATA

# These were tuned with bench/rules.py. A rule's fit is its similarity to the request, plus the bonuses.
SURE_FIT = 0.56
LIKELY_FIT = 0.42
WORD_BONUS = 0.12
TOPIC_BONUS = 0.5
BY_WORDS_ALONE = 0.5
"""A rule that is not in English has no vector. This is its similarity if the request has all of its words."""

# Nearly every request is to add or change something, so these words do not help to tell rules apart.
_ANY_WORK = re.compile(
    r"\b(?:any(?:thing|one)?|every|all|whenever|someone|touch\w*|involv\w+|work(?:ing)? (?:on|with)"
    r"|chang(?:e|es|ed|ing)(?: to)?|add(?:s|ing)?|edit(?:s|ing)?|modif\w+|updat\w+)\b ?",
    re.IGNORECASE,
)

BY_RULE = 0.95
RULES_SHOWN = 10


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
    """Whether the request orders what a rule's `when` names, as "review this" does "code reviews"."""
    verbs = reading.verbs - EVERYDAY_VERBS
    return not verbs.isdisjoint(terms(job)[-1:])


@lru_cache(maxsize=1)
def _terms_of(text: str) -> frozenset[str]:
    return frozenset(terms(text))


@lru_cache(maxsize=200)
def _subject(when: str) -> _Subject:
    words = _ANY_WORK.sub("", when).strip() or when
    vector = None if is_foreign(words) else embed(words)
    signs = [signs for names, signs in _topics() if names.search(when)]
    return _Subject(frozenset(terms(words)), vector, signs)


@cache
def _topics() -> list[tuple[re.Pattern[str], re.Pattern[str]]]:
    """For each topic, a pattern for how a rule names it, and a pattern for the requests about it."""
    tables = tomllib.loads((DATA / "topics.toml").read_text(encoding="utf-8")).values()
    return [(re.compile(table["names"], re.IGNORECASE), re.compile(table["signs"], re.IGNORECASE)) for table in tables]


class Rules:
    def __init__(self, guidance: Guidance, tools: Sequence[Tool]) -> None:
        self._guidance = guidance
        self._tools = tools
        self.stance = np.zeros(len(tools), np.float32)
        """For each tool, 1 if the project prescribes it for some job, -1 if the project rules it out, and else 0."""
        self._rows: dict[str, int] = {}
        prescribed = {tool.label for rule in (*guidance.rules, *guidance.sole) for tool in rule.tools}
        if not prescribed and not guidance.ruled_out:
            return
        for row, tool in enumerate(tools):
            if tool.label in guidance.ruled_out:
                self.stance[row] = -1
            elif tool.label in prescribed:
                self.stance[row] = 1
                self._rows[tool.label] = row

    def fits(self, reading: Reading, vector: Floats, everyday_terms: Mapping[str, int]) -> dict[ProjectRule, float]:
        """How well the request fits each rule's `when`."""
        fits = {}
        for rule in (*self._guidance.rules, *self._guidance.sole):
            if rule in self._guidance.sole and is_ordered(rule.when, reading):
                fits[rule] = SURE_FIT
            else:
                subject = rule.when or spaced(" ".join((*rule.paths, *rule.commands)))
                fits[rule] = fit(subject, reading, vector, everyday_terms)
        return fits

    def for_judge(self, fits: Mapping[ProjectRule, float]) -> list[ProjectRule]:
        return sorted(self._guidance.rules, key=lambda rule: -fits[rule])[:RULES_SHOWN]

    def suggest(self, fits: Mapping[ProjectRule, float], reading: Reading, preference: Preference) -> list[Suggestion]:
        """Suggest the rules' tools. Only the best fit can be sure, and none is if the prompt only asks a question."""
        fitting = [rule for rule in fits if fits[rule] >= LIKELY_FIT and self._rows_of(rule)]
        fitting.sort(key=lambda rule: -fits[rule])
        only_asks = not reading.orders and reading.words.endswith("?")
        suggestions = []
        for position, rule in enumerate(fitting[:RULES_SHOWN]):
            # A rule with only paths or commands cannot be sure until the agent touches one of them.
            is_sure = position == 0 and fits[rule] >= SURE_FIT and bool(rule.when) and not only_asks
            row = preference.best_of_equals(self._rows_of(rule))
            suggestions.append(Suggestion(row, "rule", BY_RULE if is_sure else UNSURE, WORTH_A_WAIT))
        return suggestions

    def _rows_of(self, rule: ProjectRule) -> list[int]:
        return [self._rows[tool.label] for tool in rule.tools if tool.label in self._rows]

    def forbids(self, row: int) -> bool:
        return bool(self.stance[row] < 0)

    def prescribes_a_rival(self, row: int) -> bool:
        """Whether the project makes another tool the only one for this tool's job."""
        if self.stance[row] > 0:
            return False
        return any(do_same_job(self._tools[row], rule.tools[0]) for rule in self._guidance.sole)
