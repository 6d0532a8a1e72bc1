"""Everything about a catalog that the ranker can compute before a request arrives."""

import re
from functools import cached_property

from spotter.model import Request, Tool
from spotter.rank import gate
from spotter.rank.embedding import similarities
from spotter.rank.features import Signals
from spotter.rank.lexical import is_foreign, spaced, terms
from spotter.rank.mentions import Names, Services
from spotter.rank.needs import Needs
from spotter.rank.profiles import never_sure_rows
from spotter.rank.request import read
from spotter.rank.routines import Routines
from spotter.rank.weights import Weights, shipped_weights

RELATED_SIMILARITY = 0.33
TWIN_SIMILARITY = 0.885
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
        self.never_sure = never_sure_rows(tools)
        self.names = Names(tools)
        self.services = Services(tools)
        self.routines = Routines(tools, self.signals.meaning.summaries, self.never_sure)
        self.needs = Needs(tools, self.signals, self.weights, self.routines.fits)

    @cached_property
    def checkers(self) -> list[Tool]:
        """The tools that could check or complete a reply, which excludes skills that only guide the work."""
        found = []
        for row, tool in enumerate(self.tools):
            if row in self.never_sure and tool.description:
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
        """The tool whose name and description fit a prompt best, even if the fit is poor."""
        evidence = self.signals.measure(read(prompt))
        return self.tools[int(gate.estimate(evidence, self.signals.groups, self.weights).order[0])]

    def twins(self) -> list[tuple[Tool, Tool]]:
        """Pairs of tools described nearly alike. A server's tools are alike by design, so theirs must be identical."""
        summaries = self.signals.meaning.summaries
        groups = self.signals.groups
        first_with: dict[tuple[str, ...], int] = {}
        pairs = []
        for row, profile in enumerate(self.signals.profiles):
            if not profile.clauses:
                continue
            if (earlier := first_with.setdefault(profile.clauses, row)) != row:
                pairs.append((self.tools[earlier], self.tools[row]))
            elif row:
                closeness = similarities(summaries[:row], summaries[row])
                closeness[groups[:row] == groups[row]] = 0
                if closeness.max() >= TWIN_SIMILARITY:
                    pairs.append((self.tools[closeness.argmax()], self.tools[row]))
        return pairs

    def shared_words(self, request: Request, row: int) -> list[str]:
        """The words of a request that also occur in a tool's description."""
        words = spaced(read(request.prompt, request.pasted).words).lower().split()
        described = set(terms(self.signals.profiles[row].summary))
        return list(dict.fromkeys(word for word in words if described.intersection(terms(word))))
