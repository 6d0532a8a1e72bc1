"""Reasons to advise a tool that do not rest on its description being like the request."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from spotter.model import Tool
from spotter.rank import needs
from spotter.rank.embedder import Floats
from spotter.rank.gate import ACT, UNSURE, shifted
from spotter.rank.lexical import terms
from spotter.rank.naming import Names
from spotter.rank.reading import Reading
from spotter.rank.reserve import rows_in_reserve
from spotter.rank.routines import Routines, Wanted
from spotter.rank.services import Services
from spotter.rank.signals import Signals
from spotter.rank.weights import Weights

ASKED_FOR = 1.0
ROUTINE = 0.9
SUGGESTED = 0.8
RIVAL_SIMILARITY = 0.35
TIE_BREAK = 0.02
WITHIN_A_SERVICE = 0.8
HABIT_WEIGHT = 0.5

_UI = list(needs.NEEDS).index("ui")

Basis = Literal["name", "rule", "mention", "routine", "need", "history", "description"]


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

    def doubted(self) -> "Lead":
        return replace(self, sure=min(self.sure, UNSURE))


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
    def __init__(self, tools: Sequence[Tool], signals: Signals, weights: Weights) -> None:
        self._tools, self._groups, self._bars = tools, signals.groups, weights.need_bars
        self._profiles = signals.profiles
        self._names, self._services = Names(tools), Services(tools)
        self.reserve = rows_in_reserve(tools)
        summaries = signals.meaning.summaries
        self._routines = Routines(tools, summaries, self.reserve)
        self._serves = needs.served_by(weights.classifiers, signals.profiles, summaries, signals.groups)

    def for_request(self, reading: Reading, preference: Preference, by_need: list[Lead], best: Lead) -> list[Lead]:
        """`best` is by description. It beats a need, and beats a routine if it fits the request's particulars."""
        if self._is_being_built(best.row, reading):
            best = replace(best.doubted(), likely=0)
        wanted = self._routines.wanted(reading)
        by_routine = self._of_routines(reading, wanted, preference)
        ordered = [one for one in wanted if one.is_sure]
        is_general = any(lead.row == best.row for lead in by_routine)
        if ordered and not is_general and not self._fits_particulars(best.row, reading, ordered):
            best = best.doubted()
        if best.sure >= ACT and not is_general:
            by_routine = [lead.doubted() for lead in by_routine]
        if best.sure >= ACT or ordered:
            by_need = [lead.doubted() for lead in by_need]
        return [*self._of_names(reading, preference), *by_routine, *by_need, best]

    def _of_names(self, reading: Reading, preference: Preference) -> list[Lead]:
        leads = []
        if rows := self._names.asked_for(reading):
            leads.append(Lead(preference.best(dict.fromkeys(rows, 0)), "name", ASKED_FOR, 1))
        for mention in self._services.mentioned(reading):
            row = preference.best(mention.fits, WITHIN_A_SERVICE)
            if mention.is_asked_for:
                leads.append(Lead(row, "name", ASKED_FOR, 1))
            else:
                leads.append(Lead(row, "mention", UNSURE, SUGGESTED if mention.is_a_place else 0))
        return leads

    def _of_routines(self, reading: Reading, wanted: list[Wanted], preference: Preference) -> list[Lead]:
        leads = []
        for one in wanted:
            if one.fits:
                sure = ROUTINE if one.is_sure else UNSURE
                leads.append(Lead(preference.best(one.fits), "routine", sure, SUGGESTED, one.routine.title))
            elif on_servers := self._routines.on_servers[one.routine.key]:
                leads.append(Lead(preference.best(on_servers), "routine", UNSURE, SUGGESTED, one.routine.title))
        if rows := self._names.used_as_a_verb(reading):
            leads.append(Lead(preference.best(dict.fromkeys(rows, 0)), "routine", ROUTINE, 1, "what it is named after"))
        return leads

    def _is_being_built(self, row: int, reading: Reading) -> bool:
        """A server's tool does what the request describes, but the request is to write code that does it."""
        if self._tools[row].kind != "mcp":
            return False
        drives_an_interface = self._serves[self._groups == self._groups[row], _UI].max() >= needs.SERVES
        return reading.asks_for_code or (reading.asks_for_an_edit and bool(drives_an_interface))

    def _fits_particulars(self, row: int, reading: Reading, ordered: list[Wanted]) -> bool:
        """As a security reviewer fits "review this for security holes", and does not fit "review this"."""
        particulars = set(terms(reading.words)).difference(*(one.routine.terms for one in ordered))
        profile = self._profiles[row]
        return (
            bool(particulars.intersection(terms(profile.title))) or len(particulars & set(terms(profile.summary))) > 1
        )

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
            sure = shifted(float(found[column]), self._bars[f"{reader}_to_advise"][need])
            likely = shifted(float(found[column]), self._bars[f"{reader}_to_wait"][need])
            leads.append(Lead(row, "need", min(sure, UNSURE) if is_doubtful else sure, likely, need))
        return leads
