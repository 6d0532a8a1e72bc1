"""How a project's rules and instruction files change the leads of one request."""

from collections.abc import Mapping, Sequence

import numpy as np

from spotter.model import Guidance, ProjectRule, Tool
from spotter.rank.gate import ACT, UNSURE
from spotter.rank.leads import SUGGESTED, Lead
from spotter.rank.reading import Reading
from spotter.rank.rivals import do_same_job
from spotter.rank.rules import LIKELY_FIT, SURE_FIT

BY_RULE = 0.95
RULES_SHOWN = 10


class Guided:
    def __init__(self, guidance: Guidance, tools: Sequence[Tool], fits: Mapping[ProjectRule, float]) -> None:
        """`fits` says how well the request fits each rule's `when`."""
        self._guidance, self._tools = guidance, tools
        self._fits = fits
        self.stance = np.zeros(len(tools), np.float32)
        """Per tool: 1 if the project prescribes it for something, and -1 if it rules it out."""
        self._rows: dict[Tool, int] = {}
        prescribed = {rule.tool.label: rule.tool for rule in self._fits}
        for row, tool in enumerate(tools if prescribed or guidance.ruled_out else ()):
            if tool.label in guidance.ruled_out:
                self.stance[row] = -1
            elif tool.label in prescribed:
                self.stance[row] = 1
                self._rows[prescribed[tool.label]] = row

    def rules_by_fit(self) -> list[ProjectRule]:
        return sorted(self._guidance.rules, key=lambda rule: -self._fits[rule])[:RULES_SHOWN]

    def applied_to(self, leads: list[Lead], reading: Reading) -> list[Lead]:
        """Only the rule that fits best can be sure, and not of a prompt that just asks a question."""
        fits = self._fits
        fitting = [rule for rule, fit in fits.items() if fit >= LIKELY_FIT and rule.tool in self._rows]
        fitting.sort(key=lambda rule: -fits[rule])
        only_asks = not reading.orders and reading.words.endswith("?")
        by_rule = []
        for position, rule in enumerate(fitting[:RULES_SHOWN]):
            is_sure = position == 0 and fits[rule] >= SURE_FIT and not only_asks
            by_rule.append(Lead(self._rows[rule.tool], "rule", BY_RULE if is_sure else UNSURE, SUGGESTED))
        if by_rule and by_rule[0].sure >= ACT:
            leads = [lead if lead.basis == "name" else lead.doubted() for lead in leads]
        return [*by_rule, *(lead.doubted() if self._is_ruled_out(lead) else lead for lead in leads)]

    def _is_ruled_out(self, lead: Lead) -> bool:
        if self.stance[lead.row] < 0:
            return True
        if lead.sure < ACT or lead.basis == "name" or self.stance[lead.row] > 0:
            return False
        return any(do_same_job(self._tools[lead.row], rule.tool) for rule in self._guidance.sole)
