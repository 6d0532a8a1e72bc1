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


class Learned:
    def __init__(
        self, experience: Experience, tools: Sequence[Tool], rows: dict[str, int], vector: Floats | None
    ) -> None:
        """`rows` finds a tool by its id."""
        self.precedents = experience.precedents(vector)
        self._tools, self._rows = tools, rows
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

    def applied_to(self, leads: list[Lead]) -> list[Lead]:
        """What is asked for by name stays as it is."""
        leads = [*leads, *self._by_precedent()]
        return [lead if lead.basis == "name" else self._tempered(lead) for lead in leads]

    def _by_precedent(self) -> list[Lead]:
        wanted = {tool: weight for tool, weight in self.precedents.wanted.items() if tool in self._rows}
        if not wanted:
            return []
        tool = max(wanted, key=lambda tool: (wanted[tool], tool))
        share = wanted[tool] / self.precedents.total
        is_sure = wanted[tool] >= WORTH_ADVISING and share >= ADVISING_SHARE
        is_likely = wanted[tool] >= WORTH_WAITING and share >= 1 - ADVISING_SHARE
        return [Lead(self._rows[tool], "history", BY_PRECEDENT if is_sure else UNSURE * share, float(is_likely))]

    def _is_borne_out(self, tool: str) -> bool:
        """A doubtful lead is enough where prompts like this one went on to call that very tool."""
        weight = self.precedents.wanted[tool]
        return weight >= BEARS_OUT and weight >= BEARING_SHARE * self.precedents.total

    def _tempered(self, lead: Lead) -> Lead:
        tool, precedents = self._tools[lead.row].id, self.precedents
        if lead.sure >= ACT and _against(tool, precedents) >= QUIETENED_BY[lead.basis]:
            return replace(lead, sure=UNSURE, likely=0, is_quietened=True)
        if lead.sure < ACT <= lead.likely and lead.basis != "history" and self._is_borne_out(tool):
            return replace(lead, basis="history", sure=BY_PRECEDENT)
        if lead.basis == "history":
            return lead
        odds = USED_ODDS if self.habit[lead.row] else UNUSED_ODDS**self._maturity
        if not precedents.wanted:
            odds *= NO_TOOL_ODDS**precedents.no_tool
        return replace(lead, likely=_with_odds_times(lead.likely, odds))


def _against(tool: str, precedents: Precedents) -> float:
    return precedents.unwanted[tool] + WRONG_COUNTS_AS * precedents.wrong[tool] - 2 * precedents.wanted[tool]


def _with_odds_times(probability: float, factor: float) -> float:
    return probability * factor / (probability * factor + 1 - probability)
