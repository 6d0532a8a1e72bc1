"""All that can be worked out about a catalog before any request comes."""

import re
from functools import cached_property

from spotter.model import Request, Tool
from spotter.rank import gate
from spotter.rank.features import Signals
from spotter.rank.lexical import is_foreign
from spotter.rank.mentions import Names, Services
from spotter.rank.needs import Needs
from spotter.rank.profiles import rows_in_reserve
from spotter.rank.request import read
from spotter.rank.routines import Routines
from spotter.rank.weights import Weights, shipped_weights

RELATED_SIMILARITY = 0.33
_CHECKS = re.compile(
    r"\b(?:verif|validat|check|audit|test|review|inspect|scan|measur|monitor|screenshot|brows|search|research|look"
    r"|fetch|quer|retriev|recall|remember|memor|stor|record|sav)",
    re.IGNORECASE,
)


class Index:
    """What the ranker knows of one catalog. A tool's place in `tools` is its row in every table."""

    def __init__(self, tools: tuple[Tool, ...], weights: Weights | None = None) -> None:
        self.tools = tools
        self.rows = {tool.id: row for row, tool in enumerate(tools)}
        self.weights = weights or shipped_weights()
        self.signals = Signals(tools, self.weights.everyday_terms)
        self.reserve = rows_in_reserve(tools)
        self.names = Names(tools)
        self.services = Services(tools)
        self.routines = Routines(tools, self.signals.meaning.summaries, self.reserve)
        self.needs = Needs(tools, self.signals, self.weights, self.routines.fits)

    @cached_property
    def checkers(self) -> list[Tool]:
        """The tools that could check or complete a reply. A skill that only guides the work could not."""
        found = []
        for row, tool in enumerate(self.tools):
            if row in self.reserve and tool.description:
                continue
            is_unknown = not tool.description or is_foreign(tool.description)
            if tool.kind == "mcp" or is_unknown or self.needs.serves_any(row) or _CHECKS.search(tool.description):
                found.append(tool)
        return found

    def search(self, query: str) -> list[Tool]:
        """The tools that have anything in common with the query, best first."""
        if not self.tools:
            return []
        evidence = self.signals.measure(read(query))
        related = (evidence.per_tool["words"] > 0) | (evidence.per_tool["clause"] > RELATED_SIMILARITY)
        order = gate.estimate(evidence, self.signals.groups, self.weights).order.tolist()
        return [self.tools[row] for row in order if related[row] or query.lower() in self.tools[row].id.lower()]

    def best_described(self, prompt: str) -> Tool:
        """The tool whose name and description fit a prompt best, however little that is."""
        evidence = self.signals.measure(read(prompt))
        return self.tools[int(gate.estimate(evidence, self.signals.groups, self.weights).order[0])]

    def twins(self) -> list[tuple[Tool, Tool]]:
        return [(self.tools[one], self.tools[other]) for one, other in self.signals.twins()]

    def shared_words(self, request: Request, row: int) -> list[str]:
        return self.signals.shared_words(read(request.prompt, request.pasted).words, row)
