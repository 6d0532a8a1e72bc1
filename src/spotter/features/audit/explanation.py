"""Why an audit came out as it did."""

from pydantic import BaseModel

from spotter.features.audit.account import WENT_UNWANTED
from spotter.features.audit.on_request import Result
from spotter.model import Kind, Request, Route
from spotter.rank.index import Index
from spotter.rank.leads import Basis
from spotter.support.text import count

CANDIDATES = 8
NOTABLE_NEED = 0.1


class Candidate(BaseModel):
    id: str
    kind: Kind
    score: float
    similarity: float | None
    bm25: float
    basis: Basis
    need: str | None
    matched: list[str]


class Explanation(BaseModel):
    route: Route
    why: str
    needs: dict[str, float]
    learned: list[str]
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
            basis=match.basis,
            need=match.need,
            matched=index.shared_words(request, match)[:10],
        )
        for match in plan.shortlist[:CANDIDATES]
    ]
    needs = {need: round(share, 2) for need, share in strongest_first if share >= NOTABLE_NEED}
    return Explanation(route=plan.route, why=plan.why, needs=needs, learned=_learned(result), candidates=candidates)


def _learned(result: Result) -> list[str]:
    plan = result.plan
    precedents = plan.precedents
    if precedents is None:
        return []
    experience = result.experience
    lines = [
        f"{match.tool.id} was wanted in {count(uses, 'earlier turn')}."
        for match in plan.shortlist[:CANDIDATES]
        if (uses := experience.uses[match.tool.id])
    ]
    if precedents.total:
        shares = {**precedents.wanted, "no tool": precedents.no_tool}
        parts = (f"{tool} {weight / precedents.total:.0%}" for tool, weight in shares.items() if weight)
        lines.append(f"Prompts like this one called for: {', '.join(parts)}.")
    if familiar := sorted(experience.familiar_terms & plan.gist.terms):
        lines.append(f"These words are common here, and count for less: {', '.join(familiar)}.")
    if plan.quietened:
        lines.append(f"{plan.quietened.id} is held back: {WENT_UNWANTED}.")
    return lines
