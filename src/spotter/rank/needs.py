"""A few general needs that similarity cannot see: "remember this" shares nothing with "create graph entities".

Three classifiers, fitted on the files in bench/examples, find the needs in requests, replies and tool descriptions.
"""

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from spotter.model import Tool
from spotter.rank.embedding import DIMENSIONS, Floats, embed_all
from spotter.rank.features import Signals
from spotter.rank.gate import shifted
from spotter.rank.lexical import sentences
from spotter.rank.profiles import Profile
from spotter.rank.suggestions import HABIT_WEIGHT, Preference, Suggestion
from spotter.rank.weights import DATA, Weights

NEEDS = {
    "record": "recording something for later",
    "recall": "recalling an earlier decision",
    "docs": "current library documentation",
    "review": "an independent review",
    "ui": "a look at the running interface",
    "web": "fresh facts from the web",
}
# A tool made for the very subject, such as a weather service, beats a general search.
LAST_RESORTS = ("docs", "web")
Reader = Literal["request", "reply", "tool"]
Classifiers = Mapping[str, Floats]

UNCUED_POWER = {"request": 2.5, "reply": 1.5}
SERVES = 0.65
MAY_SERVE = 0.3
RIVAL_SIMILARITY = 0.35
WHOLE_CHARS = 300
SENTENCE_CHARS = 400
MAX_SENTENCES = {"request": 2, "reply": 12}
_SEARCHES = re.compile(r"\b(?:search|query|recall|retrieve|find|lookup)\b", re.IGNORECASE)


class Needs:
    """Which of one catalog's tools serve each need."""

    def __init__(
        self, tools: Sequence[Tool], signals: Signals, weights: Weights, general: Mapping[str, dict[int, float]]
    ) -> None:
        """`general` holds the tools for each routine. If a routine is also a need, its tools are preferred."""
        self._tools = tools
        self._groups = signals.groups
        self._thresholds = weights.need_bars
        self._general = general
        self._serves = served_by(weights.classifiers, signals.profiles, signals.meaning.summaries, signals.groups)

    def drives_an_interface(self, row: int) -> bool:
        """Whether any tool on the same server as this tool drives a user interface."""
        siblings = self._groups == self._groups[row]
        return bool(self._serves[siblings, list(NEEDS).index("ui")].max() >= SERVES)

    def tools_for(self, need: str) -> list[Tool]:
        """The tools that serve a need, and the others on their servers."""
        groups = self._groups[self._serves[:, list(NEEDS).index(need)] >= SERVES]
        return [self._tools[row] for row in np.flatnonzero(np.isin(self._groups, groups)).tolist()]

    def serves_any(self, row: int) -> bool:
        return bool(self._serves[row].max() >= SERVES)

    def suggest(
        self, found: Floats, reader: Reader, similarity: Floats, used: frozenset[str], preference: Preference
    ) -> list[Suggestion]:
        """Suggest a tool for every need that one serves, even a faint need, since the judge may see what we cannot."""
        suggestions = []
        used_groups = [self._groups[row] for row, tool in enumerate(self._tools) if tool.id in used]
        for column, need in enumerate(NEEDS):
            serves = self._serves[:, column]
            rows = np.flatnonzero(serves >= MAY_SERVE)
            if not len(rows) or np.isin(self._groups[rows], used_groups).any():
                continue
            worth = serves[rows] + 0.2 * similarity[rows] + HABIT_WEIGHT * preference.by_habit[rows]
            row = int(rows[np.argmax(worth)])
            is_doubtful = serves[row] < SERVES
            if need in LAST_RESORTS and reader == "request":
                rivals = similarity[serves < SERVES]
                is_doubtful |= (rivals > max(similarity[row] - 0.05, RIVAL_SIMILARITY)).any()
            if general := self._general.get(need):
                row = preference.best(general)
                is_doubtful = False
            score = shifted(float(found[column]), self._thresholds[f"{reader}_to_advise"][need])
            likely = shifted(float(found[column]), self._thresholds[f"{reader}_to_wait"][need])
            suggestion = Suggestion(row, "need", score, likely, need)
            suggestions.append(suggestion.capped() if is_doubtful else suggestion)
        return suggestions


@cache
def _cues(reader: Reader) -> list[re.Pattern[str]]:
    patterns = tomllib.loads((DATA / "cues.toml").read_text(encoding="utf-8"))[reader]
    return [re.compile(pattern, re.IGNORECASE) for pattern in patterns]


def cues_in(text: str, reader: Reader) -> Floats:
    return np.array([bool(cue.search(text[:SENTENCE_CHARS])) for cue in _cues(reader)], np.float32)


def classify(matrix: Floats, vectors: Floats, cues: Floats) -> Floats:
    """A probability per text and need. Row 0 of the matrix is for no need, and the last column is the bias."""
    logits = np.einsum("tf,nf->tn", np.hstack([vectors, cues]), matrix[:, :-1]) + matrix[:, -1]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities: Floats = (odds / odds.sum(axis=1, keepdims=True))[:, 1:]
    return probabilities


def served_by(
    classifiers: Classifiers, profiles: Sequence[Profile], vectors: Floats, groups: NDArray[np.intp]
) -> Floats:
    if not profiles:
        return np.zeros((0, len(NEEDS)), np.float32)
    serves = classify(classifiers["tool"], vectors, np.array([cues_in(p.summary, "tool") for p in profiles]))
    # If a server has a tool that records, its search tools serve "recall", whatever their descriptions say.
    record, recall = (list(NEEDS).index(need) for need in ("record", "recall"))
    for row in np.flatnonzero(np.isin(groups, groups[serves[:, record] >= SERVES])).tolist():
        if _SEARCHES.search(profiles[row].title):
            serves[row, recall] = max(serves[row, recall], serves[groups == groups[row], record].max())
    return serves


def in_request(classifiers: Classifiers, text: str, vector: Floats) -> Floats:
    if len(text) > WHOLE_CHARS:
        return _in_sentences(classifiers, "request", text)
    return _strongest(classifiers, "request", vector[None], cues_in(text, "request")[None])


def in_reply(classifiers: Classifiers, reply: str) -> Floats:
    return _in_sentences(classifiers, "reply", reply)


def _in_sentences(classifiers: Classifiers, reader: Reader, text: str) -> Floats:
    """The needs in a text's most promising sentences. If every sentence counted, any long text would show a need."""
    parts = sentences(text)
    parts = parts if len(parts) <= 30 else parts[:15] + parts[-15:]
    if not parts:
        return np.zeros(len(NEEDS), np.float32)
    cues = np.array([cues_in(part, reader) for part in parts])
    best = np.argsort(-_cue_support(classifiers, reader, cues).max(axis=1), kind="stable")[: MAX_SENTENCES[reader]]
    vectors = embed_all([parts[row][:SENTENCE_CHARS] for row in best])
    return _strongest(classifiers, reader, vectors, cues[best])


def _strongest(classifiers: Classifiers, reader: Reader, vectors: Floats, cues: Floats) -> Floats:
    """Each need's highest probability. Vectors mostly capture the topic, so a text without a cue is marked down."""
    doubt = np.where(_cue_support(classifiers, reader, cues) > 0.5, 1, UNCUED_POWER[reader])
    strongest: Floats = (classify(classifiers[reader], vectors, cues) ** doubt).max(axis=0)
    return strongest


def _cue_support(classifiers: Classifiers, reader: Reader, cues: Floats) -> Floats:
    matrix = classifiers[reader][:, DIMENSIONS:-1]
    support: Floats = cues @ (matrix[1:] - matrix[0]).T
    return support
