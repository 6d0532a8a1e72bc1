"""Reasons to advise a tool that do not rest on its description being like the request."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from spotter.model import Tool
from spotter.rank import needs
from spotter.rank.embedder import Floats, VectorCache
from spotter.rank.gate import UNSURE, shifted
from spotter.rank.naming import Names
from spotter.rank.reading import Reading
from spotter.rank.reserve import rows_in_reserve
from spotter.rank.routines import Routines
from spotter.rank.services import Services
from spotter.rank.signals import Signals
from spotter.rank.weights import Weights

ASKED_FOR = 0.99
ROUTINE = 0.9
RIVAL_SIMILARITY = 0.35
TIE_BREAK = 0.02
WITHIN_A_SERVICE = 0.8
HABIT_WEIGHT = 0.5

Basis = Literal["name", "routine", "need", "history", "description"]


@dataclass(frozen=True)
class Lead:
    row: int
    basis: Basis
    sure: float
    likely: float
    subject: str = ""
    """The need, or the routine's title."""
    is_quietened: bool = False
    """It would have been sure, but for what the project has learned."""


@dataclass(frozen=True)
class Preference:
    """What chooses between tools for one job. Each has a value per tool."""

    by_description: Floats
    by_habit: Floats

    def best(self, fits: dict[int, float], description_weight: float = TIE_BREAK) -> int:
        def worth(row: int) -> float:
            return float(fits[row] + description_weight * self.by_description[row] + HABIT_WEIGHT * self.by_habit[row])

        return max(fits, key=worth)


class Leads:
    def __init__(self, tools: Sequence[Tool], signals: Signals, cache: VectorCache | None, weights: Weights) -> None:
        self._tools, self._groups, self._bars = tools, signals.groups, weights.need_bars
        self._names, self._services = Names(tools), Services(tools)
        self.reserve = rows_in_reserve(tools)
        summaries = signals.meaning.summaries if signals.meaning else None
        self._routines = Routines(tools, summaries, cache, self.reserve)
        self._serves = np.zeros((len(tools), len(needs.NEEDS)), np.float32)
        if summaries is not None:
            self._serves = needs.served_by(weights.classifiers, signals.profiles, summaries, signals.groups)

    def in_words(self, reading: Reading, preference: Preference) -> list[Lead]:
        """The strongest kind first."""
        leads = []
        if rows := self._names.asked_for(reading):
            leads.append(Lead(preference.best(dict.fromkeys(rows, 0)), "name", ASKED_FOR, 1))
        for mention in self._services.mentioned(reading):
            sure = ASKED_FOR if mention.is_asked_for else UNSURE
            leads.append(
                Lead(preference.best(mention.fits, WITHIN_A_SERVICE), "name", sure, float(mention.is_asked_for))
            )
        for wanted in self._routines.wanted(reading):
            sure = ROUTINE if wanted.is_sure else UNSURE
            leads.append(Lead(preference.best(wanted.fits), "routine", sure, 1, wanted.routine.title))
        if rows := self._names.used_as_a_verb(reading):
            leads.append(Lead(preference.best(dict.fromkeys(rows, 0)), "routine", ROUTINE, 1, "what it is named after"))
        return leads

    def of_needs(
        self, found: Floats, reader: needs.Reader, similarity: Floats, used: frozenset[str], preference: Preference
    ) -> list[Lead]:
        """One for every need that some tool serves, however faint: the judge may see what we cannot."""
        leads = []
        used_groups = [self._groups[row] for row, tool in enumerate(self._tools) if tool.id in used]
        for column, need in enumerate(needs.NEEDS):
            serves = self._serves[:, column]
            rows = np.flatnonzero(serves >= needs.MAY_SERVE)
            if not len(rows) or np.isin(self._groups[rows], used_groups).any():
                continue
            row = int(rows[np.argmax(serves[rows] + 0.2 * similarity[rows] + HABIT_WEIGHT * preference.by_habit[rows])])
            has_rival = (
                need in needs.LAST_RESORTS
                and (similarity[serves < needs.SERVES] > max(similarity[row] - 0.05, RIVAL_SIMILARITY)).any()
            )
            is_doubtful = serves[row] < needs.SERVES or (has_rival and reader == "request")
            if general := self._routines.fits.get(need):
                row, is_doubtful = preference.best(general), False
            sure = shifted(float(found[column]), self._bars[f"{reader}_to_advise"])
            likely = shifted(float(found[column]), self._bars[f"{reader}_to_wait"])
            leads.append(Lead(row, "need", min(sure, UNSURE) if is_doubtful else sure, likely, need))
        return leads
