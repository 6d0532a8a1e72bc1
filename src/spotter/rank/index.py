"""Ranks one catalog against a request: similarity and needs, joined."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

import numpy as np

from spotter.model import Request, Tool
from spotter.rank import gate, needs
from spotter.rank.embedder import Floats, VectorCache
from spotter.rank.language import only_talks_about
from spotter.rank.passages import own_words
from spotter.rank.signals import Evidence, Signals
from spotter.rank.weights import Weights, shipped_weights

SHORTLIST = 40
BY_SCORE_ALONE = 30
RIVAL_SIMILARITY = 0.35
RELATED_SIMILARITY = 0.25

Eligible = Callable[[Tool], bool]


@dataclass(frozen=True)
class Match:
    tool: Tool
    score: float
    """From 0 to 1; advice is given from 0.5."""
    row: int
    similarity: float | None
    bm25: float
    need: str | None
    """The need that earned it this score."""
    serves_a_need: bool


@dataclass(frozen=True)
class Ranking:
    shortlist: list[Match]
    sure: Match | None = None
    likely: bool = False
    foreign: bool = False
    needs: dict[str, float] = field(default_factory=dict)
    barred: Tool | None = None
    """It would have been sure, but is not eligible."""
    others: Callable[[], list[Tool]] = list
    """The eligible tools outside the shortlist, best first. Only a judge needs them."""


@dataclass(frozen=True)
class _Lead:
    """A need, and the tool that would serve it."""

    need: str
    row: int
    sure: float
    likely: float


class Index:
    def __init__(self, tools: tuple[Tool, ...], cache: VectorCache | None, weights: Weights | None = None) -> None:
        self.tools = tools
        self.is_semantic = cache is not None
        self._weights = weights or shipped_weights()
        self._signals = Signals(tools, cache, self._weights.everyday_terms, self._weights.arrays["everyday"])
        self._serves = np.zeros((len(tools), len(needs.NEEDS)), np.float32)
        if meaning := self._signals.meaning:
            self._serves = needs.served_by(
                self._weights, self._signals.profiles, meaning.summaries, self._signals.groups
            )

    def rank(self, request: Request, eligible: Eligible = lambda tool: True) -> Ranking:
        """Tools that are not eligible still compete, so that muting one does not promote its runner-up."""
        if not self.tools:
            return Ranking([])
        text = own_words(request.prompt)
        evidence = self._signals.measure(text if request.reply is None else f"{text}\n{own_words(request.reply)}")
        estimate = gate.estimate(evidence, self._signals.groups, self._weights)
        found = self._needs_in(request, text, evidence)
        leads = self._leads(request, found, evidence)
        leads = [lead for lead in leads if eligible(self.tools[lead.row])]

        for_needs = [lead.row for lead in leads]

        def match(row: int, score: float, need: str | None = None) -> Match:
            similarity = float(evidence.per_tool["summary"][row]) if self.is_semantic else None
            bm25 = float(np.expm1(evidence.per_tool["words"][row]))
            return Match(self.tools[row], score, row, similarity, bm25, need, row in for_needs)

        by_need = [match(lead.row, lead.sure, lead.need) for lead in leads]
        rows = self._shortlist_rows(estimate.order.tolist(), for_needs, eligible)
        # A reply resembles the tools of its own topic, which is no sign that one was missed.
        ceiling = 1.0 if request.reply is None else gate.UNSURE
        by_similarity = [match(row, min(float(estimate.scores[row]), ceiling)) for row in rows]
        best: dict[int, Match] = {}
        for candidate in sorted(by_similarity + by_need, key=lambda candidate: -candidate.score):
            best.setdefault(candidate.row, candidate)
        shortlist = list(best.values())
        sure = next((m for m in shortlist if m.score >= gate.ACT and not only_talks_about(text, m.tool)), None)
        leader_counts = request.reply is None and eligible(self.tools[estimate.order[0]])
        likely = max([estimate.likely if leader_counts else 0, *(lead.likely for lead in leads)]) >= gate.ACT
        named = dict(zip(needs.NEEDS, found.tolist(), strict=True))
        leader = self.tools[estimate.order[0]]
        is_barred = request.reply is None and estimate.scores[estimate.order[0]] >= gate.ACT and not eligible(leader)

        def others() -> list[Tool]:
            rest = (self.tools[row] for row in estimate.order.tolist() if row not in best)
            return list(filter(eligible, rest))

        is_foreign = bool(evidence.of_text["foreign"])
        return Ranking(shortlist, sure, likely, is_foreign, named, leader if is_barred else None, others)

    def search(self, query: str) -> list[Tool]:
        """The tools that have anything in common with the query, best first."""
        if not self.tools:
            return []
        evidence = self._signals.measure(own_words(query))
        related = (evidence.per_tool["words"] > 0) | (evidence.per_tool.get("clause", 0) > RELATED_SIMILARITY)
        order = gate.estimate(evidence, self._signals.groups, self._weights).order.tolist()
        return [self.tools[row] for row in order if related[row] or query.lower() in self.tools[row].id.lower()]

    def twins(self) -> list[tuple[Tool, Tool]]:
        return [(self.tools[one], self.tools[other]) for one, other in self._signals.twins()]

    def shared_words(self, request: Request, match: Match) -> list[str]:
        return self._signals.shared_words(own_words(request.prompt), match.row)

    def _needs_in(self, request: Request, text: str, evidence: Evidence) -> Floats:
        meaning = self._signals.meaning
        if meaning is None or evidence.vector is None or evidence.of_text["foreign"]:
            return np.zeros(len(needs.NEEDS), np.float32)
        if request.reply is None:
            return needs.in_request(self._weights, meaning.embedder, text, evidence.vector)
        return needs.in_reply(self._weights, meaning.embedder, own_words(request.reply))

    def _leads(self, request: Request, found: Floats, evidence: Evidence) -> list[_Lead]:
        """One for every need that some tool serves, however faint: the judge may see what we cannot."""
        leads = []
        groups = self._signals.groups
        used_groups = [groups[row] for row, tool in enumerate(self.tools) if tool.id in request.used]
        for column, need in enumerate(needs.NEEDS):
            serves = self._serves[:, column]
            rows = np.flatnonzero(serves >= needs.MAY_SERVE)
            if not len(rows) or np.isin(groups[rows], used_groups).any():
                continue
            similarity = evidence.per_tool["clause"]
            row = int(rows[np.argmax(serves[rows] + 0.2 * similarity[rows])])
            sure, likely = needs.confidences(float(found[column]), "request" if request.reply is None else "reply")
            has_rival = (
                need in needs.LAST_RESORTS
                and (similarity[serves < needs.SERVES] > max(similarity[row] - 0.05, RIVAL_SIMILARITY)).any()
            )
            is_doubtful = serves[row] < needs.SERVES or (has_rival and request.reply is None)
            leads.append(_Lead(need, row, min(sure, gate.UNSURE) if is_doubtful else sure, likely))
        return leads

    def _shortlist_rows(self, order: list[int], for_needs: list[int], eligible: Eligible) -> list[int]:
        """The best by score, the tools for needs, one of every other server, and then more by score."""
        by_score = list(islice((row for row in order if eligible(self.tools[row])), SHORTLIST))
        chosen = dict.fromkeys(by_score[:BY_SCORE_ALONE] + for_needs)
        servers = {None, *(self.tools[row].server for row in chosen)}
        for row in order:
            if len(chosen) >= SHORTLIST:
                break
            if (tool := self.tools[row]).server not in servers and eligible(tool):
                servers.add(tool.server)
                chosen[row] = None
        return list(chosen | dict.fromkeys(by_score))[:SHORTLIST]
