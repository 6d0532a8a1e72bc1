"""Measures a text against every tool of a catalog, by words and by meaning."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from spotter.model import Tool
from spotter.rank import postings
from spotter.rank.embedding import Floats, embed, embed_all, similarities
from spotter.rank.lexical import is_foreign, pairs, spaced, terms
from spotter.rank.profiles import Profile, profile
from spotter.rank.request import Reading
from spotter.support.text import head_and_tail

EMBEDDED_CHARS = 560
BACKGROUND_CHARS = 600
FAMILIAR_WEIGHT = 0.2
_STYLE = {
    "has_code": re.compile(r"`|\w\(\)|[a-z]_[a-z]|\w\.(?:py|go|rs|tsx?|java|rb|md|json|ya?ml|sh)\b"),
    "muses": re.compile(r"\b(?:i (?:think|wonder|feel|guess)|maybe|(?:should|could|can) we|what if|hmm+)\b", re.I),
    "asks": re.compile(r"\?"),
    "confers": re.compile(r"\b(?:we|us|let'?s)\b", re.I),
    "on_agents": re.compile(r"\b(?:skill|plugin|agent|mcp|hook)s?\b", re.I),
    "continues": re.compile(r"^\W*(?:ok|okay|yes|yeah|no|but|and|so|oh|also|wait|sorry|actually|i mean)\b", re.I),
}


@dataclass(frozen=True)
class Evidence:
    per_tool: dict[str, Floats]
    of_text: dict[str, float]
    vector: Floats
    of_tool: Callable[[int], dict[str, float]]
    """Computes the features that are too slow to measure for every tool, given one tool's row."""


class Signals:
    def __init__(self, tools: Sequence[Tool], everyday_terms: Mapping[str, int]) -> None:
        self._tools = tools
        self.profiles = [profile(tool) for tool in tools]
        # A server's tools form one group, so that siblings do not count as rivals. Any other tool is a group of one.
        numbers: dict[str, int] = {}
        self.groups = np.array([numbers.setdefault(t.server or t.label, len(numbers)) for t in tools], np.intp)
        self.meaning = _Meaning(self.profiles, self.groups)
        self._everyday_terms = everyday_terms
        documents = [terms(p.title) + terms(p.summary) for p in self.profiles]
        pooled: list[list[str]] = [[] for _ in numbers]
        for tool, group, document in zip(tools, self.groups, documents, strict=True):
            pooled[group] += document if pooled[group] else document + terms(tool.background[:BACKGROUND_CHARS])
        self._words = postings.bm25(documents)
        self._group_words = postings.bm25(pooled)
        self._phrases = postings.bm25([pairs(document) for document in documents])
        self._names = postings.coverage(set(terms(spaced(tool.name))) for tool in tools)
        self._servers = postings.coverage(
            set(terms(spaced(t.server or ""))) - {"mcp", "server", "plugin"} for t in tools
        )
        self._wordiness = np.log([1 + len(p.clauses) for p in self.profiles], dtype=np.float32)

    def measure(self, reading: Reading, familiar_terms: frozenset[str] = frozenset()) -> Evidence:
        """Compare a request with every tool. `familiar_terms` are common in this project's prompts, so count less."""
        text = reading.words
        words = terms(text)
        plain = {word: FAMILIAR_WEIGHT if word in familiar_terms else 1.0 for word in words}
        # "Branch" and "test" are rare in a catalog, yet say little: people type them all day.
        telling = {word: weight / (1 + self._everyday_terms.get(word, 0) / 4) for word, weight in plain.items()}
        per_tool = {
            "words": np.log1p(self._words.scores(plain)),
            "telling_words": np.log1p(self._words.scores(telling)),
            "phrases": np.log1p(self._phrases.scores(dict.fromkeys(pairs(words), 1.0))),
            "group_words": np.log1p(self._group_words.scores(telling))[self.groups],
            "name": self._names.scores(plain),
            "telling_name": self._names.scores(telling),
            "server": self._servers.scores(telling),
            "wordiness": self._wordiness,
        }
        of_text = {name: float(bool(pattern.search(text))) for name, pattern in _STYLE.items()}
        of_text |= {"length": math.log1p(min(len(words), 100)), "foreign": float(is_foreign(text))}
        of_text["sentences"] = math.log1p(len(reading.sentences))
        of_tool = partial(self._of_tool, reading, telling)
        vector = embed(head_and_tail(text, EMBEDDED_CHARS))
        return Evidence(per_tool | self.meaning.measure(vector), of_text, vector, of_tool)

    def _of_tool(self, reading: Reading, telling: dict[str, float], row: int) -> dict[str, float]:
        held = set(terms(self.profiles[row].summary))
        shared = sorted(weight for word, weight in telling.items() if word in held)
        does_as_told = bool(reading.verbs & held)
        is_building = self._tools[row].kind == "mcp" and reading.asks_for_an_edit and not does_as_told
        return {
            "beyond_one_word": math.log1p(sum(shared[:-1])),
            "words_shared": len(shared) / max(len(telling), 1),
            "does_as_told": float(does_as_told),
            "is_building": float(is_building),
        }


class _Meaning:
    def __init__(self, profiles: list[Profile], groups: NDArray[np.intp]) -> None:
        self.summaries = embed_all([p.summary for p in profiles])
        self._titles = embed_all([p.title for p in profiles])
        self._clauses = embed_all([clause for p in profiles for clause in p.clauses])
        self._clause_rows = np.repeat(np.arange(len(profiles)), [len(p.clauses) for p in profiles])
        self._exclusions = embed_all([clause for p in profiles for clause in p.exclusions])
        self._exclusion_rows = np.repeat(np.arange(len(profiles)), [len(p.exclusions) for p in profiles])
        self._groups = groups
        self._centres = np.zeros((groups.max(initial=-1) + 1, self.summaries.shape[1]), np.float32)
        np.add.at(self._centres, groups, self.summaries)
        self._centres /= np.linalg.norm(self._centres, axis=1, keepdims=True) + 1e-9

    def measure(self, vector: Floats) -> dict[str, Floats]:
        summary = similarities(self.summaries, vector)
        clause = summary.copy()
        exclusion = np.zeros_like(summary)
        np.maximum.at(clause, self._clause_rows, similarities(self._clauses, vector))
        np.maximum.at(exclusion, self._exclusion_rows, similarities(self._exclusions, vector))
        return {
            "summary": summary,
            "clause": clause,
            "title": similarities(self._titles, vector),
            "excluded": np.maximum(exclusion - clause + 0.1, 0),
            "group": similarities(self._centres, vector)[self._groups],
        }
