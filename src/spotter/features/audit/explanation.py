"""Why an audit came out as it did."""

from pydantic import BaseModel

from spotter.features.audit.on_request import Result
from spotter.model import Kind, Request, Route
from spotter.rank.index import Index

CANDIDATES = 8
NOTABLE_NEED = 0.1


class Candidate(BaseModel):
    id: str
    kind: Kind
    score: float
    similarity: float | None
    bm25: float
    need: str | None
    matched: list[str]


class Explanation(BaseModel):
    route: Route
    why: str
    needs: dict[str, float]
    candidates: list[Candidate]


def explain(request: Request, result: Result, index: Index) -> Explanation:
    plan = result.plan
    strongest_first = sorted(plan.needs.items(), key=lambda item: -item[1])
    candidates = [
        Candidate(
            id=match.tool.id,
            kind=match.tool.kind,
            score=round(match.score, 3),
            similarity=None if match.similarity is None else round(match.similarity, 2),
            bm25=round(match.bm25, 2),
            need=match.need,
            matched=index.shared_words(request, match)[:10],
        )
        for match in plan.shortlist[:CANDIDATES]
    ]
    needs = {need: round(share, 2) for need, share in strongest_first if share >= NOTABLE_NEED}
    return Explanation(route=plan.route, why=plan.why, needs=needs, candidates=candidates)
