"""Ranks one catalog against a request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spotter.model import Request, Tool
from spotter.rank.embedder import VectorCache
from spotter.rank.lexical import Bm25, spaced, terms
from spotter.text import head_and_tail

SHORTLIST = 40
SURE = 0.8
LIKELY = 0.4


@dataclass(frozen=True)
class Match:
    tool: Tool
    score: float


@dataclass(frozen=True)
class Ranking:
    shortlist: list[Match]
    sure: list[Match]
    likely: bool


def texts_to_embed(tools: Sequence[Tool]) -> list[str]:
    return [f"{spaced(tool.server or '')} {spaced(tool.name)}: {tool.description}" for tool in tools]


class Index:
    def __init__(self, tools: tuple[Tool, ...], cache: VectorCache | None) -> None:
        self.tools = tools
        self.is_semantic = cache is not None
        self.sure_score = SURE
        self._cache = cache
        texts = texts_to_embed(tools)
        self._bm25 = Bm25([terms(text) for text in texts])
        self._vectors = cache.vectors(texts) if cache else None

    def rank(self, request: Request, eligible: Callable[[Tool], bool]) -> Ranking:
        text = head_and_tail(request.reply or request.prompt, 4000)
        evidence = self._bm25.scores(terms(text)) - 3
        if self._cache and self._vectors is not None:
            evidence += 10 * (self._vectors @ self._cache.embedder.embed(text) - 0.3)
        scores = 1 / (1 + np.exp(-evidence))
        ranked = [Match(self.tools[row], float(scores[row])) for row in np.argsort(-scores)]
        shortlist = [match for match in ranked if eligible(match.tool)][:SHORTLIST]
        sure = [m for m in ranked[:1] if m.score >= SURE and eligible(m.tool) and request.reply is None]
        return Ranking(shortlist, sure, request.reply is None and ranked[0].score >= LIKELY)
