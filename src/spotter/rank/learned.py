"""How a project's experience changes the leads of one request."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from spotter.model import Tool
from spotter.rank.embedder import Floats
from spotter.rank.experience import Experience, Precedents
from spotter.rank.gate import ACT, UNSURE
from spotter.rank.leads import Lead

# Weights of precedents: 1 is the very same prompt, once.
WORTH_WAITING = 0.2
WORTH_ADVISING = 1.0
ADVISING_SHARE = 0.7
QUIETENED_BY = {"description": 0.3, "need": 0.5, "history": 0.5, "routine": 2.0}
WRONG_COUNTS_AS = 4
BY_PRECEDENT = 0.8
HALF_HABIT_USES = 2
MOST_USED = 6
# How much the odds of waiting fall for a full weight of prompts that called nothing.
NO_TOOL_ODDS = 20.0


class Learned:
    def __init__(
        self, experience: Experience, tools: Sequence[Tool], rows: dict[str, int], vector: Floats | None
    ) -> None:
        """`rows` finds a tool by its label."""
        self.precedents = experience.precedents(vector)
        self._tools, self._rows = tools, rows
        self.habit = np.zeros(len(tools), np.float32)
        """Per tool, from 0 to 1: how much it has been used, above all for prompts like this."""
        for label, uses in experience.uses.items():
            if label in rows:
                alike = min(self.precedents.wanted[label], 1)
                self.habit[rows[label]] = (uses / (uses + HALF_HABIT_USES) + alike) / 2

    def most_used(self) -> list[int]:
        used = np.flatnonzero(self.habit).tolist()
        return sorted(used, key=lambda row: -self.habit[row])[:MOST_USED]

    def applied_to(self, leads: list[Lead]) -> list[Lead]:
        """What is asked for by name stays as it is."""
        leads = [*leads, *self._by_precedent()]
        return [lead if lead.basis == "name" else self._tempered(lead) for lead in leads]

    def _by_precedent(self) -> list[Lead]:
        wanted = {label: weight for label, weight in self.precedents.wanted.items() if label in self._rows}
        if not wanted:
            return []
        label = max(wanted, key=lambda label: (wanted[label], label))
        share = wanted[label] / self.precedents.total
        is_sure = wanted[label] >= WORTH_ADVISING and share >= ADVISING_SHARE
        is_likely = wanted[label] >= WORTH_WAITING and share >= 1 - ADVISING_SHARE
        return [Lead(self._rows[label], "history", BY_PRECEDENT if is_sure else UNSURE * share, float(is_likely))]

    def _tempered(self, lead: Lead) -> Lead:
        label, precedents = self._tools[lead.row].label, self.precedents
        if lead.sure >= ACT and _against(label, precedents) >= QUIETENED_BY[lead.basis]:
            return replace(lead, sure=UNSURE, likely=0, is_quietened=True)
        if lead.basis in ("description", "need") and not precedents.wanted:
            return replace(lead, likely=_with_odds_divided(lead.likely, NO_TOOL_ODDS**precedents.no_tool))
        return lead


def _against(label: str, precedents: Precedents) -> float:
    return precedents.unwanted[label] + WRONG_COUNTS_AS * precedents.wrong[label] - 2 * precedents.wanted[label]


def _with_odds_divided(probability: float, divisor: float) -> float:
    return probability / (probability + (1 - probability) * divisor)
