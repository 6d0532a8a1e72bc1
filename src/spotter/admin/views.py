"""The JSON shapes that users' programs rely on. Fields may be added, never changed."""

from collections.abc import Iterable
from datetime import datetime

from pydantic import BaseModel

from spotter.model import Kind, Stage
from spotter.store.findings import DeliveryState, Feedback, Finding, Outcome
from spotter.support.text import local_time


class Percentiles(BaseModel):
    count: int
    median: float
    p95: float
    p99: float

    @classmethod
    def of(cls, values: Iterable[float]) -> "Percentiles | None":
        ordered = sorted(values)
        if not ordered:
            return None
        median, p95, p99 = (round(ordered[int(share * len(ordered))], 1) for share in (0.5, 0.95, 0.99))
        return cls(count=len(ordered), median=median, p95=p95, p99=p99)


class FindingView(BaseModel):
    id: int
    created_at: datetime
    tool: str
    kind: Kind
    stage: Stage
    outcome: Outcome
    delivery: DeliveryState
    source: str
    score: float
    reason: str | None
    excerpt: str | None
    feedback: Feedback | None
    host: str
    project: str
    conversation: str
    agent: str | None

    @classmethod
    def of(cls, finding: Finding) -> "FindingView":
        tidied = {"created_at": local_time(finding.created_at), "score": round(finding.score, 3)}
        return cls.model_validate(vars(finding) | tidied | {"agent": finding.agent or None})
