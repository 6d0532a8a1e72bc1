"""Sums in SQL over audits and findings, which may be too many to load. With no `checkouts`, all projects count."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from spotter.store.database import Database
from spotter.support.text import count

Checkouts = Sequence[str] | None

TIMED_AUDITS = 10_000
_WITHIN = "created_at >= ?1 AND (?2 IS NULL OR project IN (SELECT value FROM json_each(?2)))"
# Every time zone's midnight falls on a quarter of an hour, and SQLite's own local time is slow.
_QUARTER = "CAST(created_at / 900 AS INTEGER) * 900"
_USAGE = "created_at, input_tokens, output_tokens, cost_usd"
_JUDGE_CALLS = f"""(SELECT {_USAGE} FROM audits WHERE judge IS NOT NULL AND {_WITHIN}
                    UNION ALL SELECT {_USAGE} FROM other_judge_calls WHERE {_WITHIN})"""


class Hints(NamedTuple):
    at: int
    tool: str
    shown: int
    adopted: int


class JudgeUse(NamedTuple):
    at: int
    calls: int
    tokens: int


class RuleFirings(NamedTuple):
    key: str
    use: str
    fired: int
    turned_back: int
    used_before: int
    used_after: int
    unhinted: int


class JudgeCost(BaseModel):
    calls: int
    input_tokens: int
    output_tokens: int
    usd: float | None
    """An estimate at list prices. It is None if no call's model has a known price."""
    unpriced_tokens: SkipJsonSchema[int] = Field(default=0, exclude=True)
    """Input tokens of models with no known price, which `usd` leaves out."""

    def __str__(self) -> str:
        text = f"{count(self.calls, 'call')}, {self.input_tokens + self.output_tokens:,} tokens"
        if not self.usd:
            return text
        dollars = f"${self.usd:.2f}" if self.usd >= 0.01 else f"${max(self.usd, 0.0001):.4f}"
        return f"{text}, {'at least' if self.unpriced_tokens else 'about'} {dollars} at list prices"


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


def audits_by_outcome(db: Database, start: float, checkouts: Checkouts) -> dict[str, int]:
    return _counts(db, "audits", "outcome", start, checkouts)


def findings_by(db: Database, column: str, start: float, checkouts: Checkouts) -> dict[str, int]:
    return _counts(db, "findings", column, start, checkouts)


def hints(db: Database, start: float, checkouts: Checkouts) -> list[Hints]:
    """The hints of a period, the latest first."""
    sql = f"""SELECT {_QUARTER}, tool, count(*), sum(outcome = 'adopted') FROM findings
              WHERE {_WITHIN} AND delivery = 'shown' GROUP BY 1, 2"""
    return [Hints(*row) for row in reversed(_query(db, sql, start, checkouts))]


def judge_use(db: Database, start: float, checkouts: Checkouts) -> list[JudgeUse]:
    sql = f"SELECT {_QUARTER}, count(*), total(input_tokens) + total(output_tokens) FROM {_JUDGE_CALLS} GROUP BY 1"
    return [JudgeUse(at, calls, int(tokens)) for at, calls, tokens in _query(db, sql, start, checkouts)]


def judge_cost(db: Database, start: float, checkouts: Checkouts) -> JudgeCost:
    sql = f"""SELECT count(*), total(input_tokens), total(output_tokens), sum(cost_usd),
              total(CASE WHEN cost_usd IS NULL THEN input_tokens END) FROM {_JUDGE_CALLS}"""
    calls, read, written, usd, unpriced = _query(db, sql, start, checkouts)[0]
    usd = round(usd or 0, 6) if usd is not None or not calls else None
    return JudgeCost(calls=calls, input_tokens=read, output_tokens=written, usd=usd, unpriced_tokens=unpriced)


def hold_out_turns(db: Database, start: float, checkouts: Checkouts) -> dict[str, tuple[int, int]]:
    """For `shown` and `withheld` hints during a hold-out, count the turns that used the tool and all the turns."""
    sql = f"""SELECT delivery, sum(used), count(*) FROM
              (SELECT delivery, max(outcome = 'adopted') AS used FROM findings
               WHERE {_WITHIN} AND holdout > 0 AND holdout < 1 AND outcome != 'pending' GROUP BY turn, delivery)
              GROUP BY delivery"""
    return {delivery: (used, turns) for delivery, used, turns in _query(db, sql, start, checkouts)}


def rule_firings(db: Database, start: float, checkouts: Checkouts) -> list[RuleFirings]:
    sql = f"""SELECT rule, use, count(*), sum(was_turned_back), sum(used IS 'before'), sum(used IS 'after'),
              sum(used IS NULL AND was_withheld) FROM firings WHERE {_WITHIN} GROUP BY rule, use"""
    return [RuleFirings(*row) for row in _query(db, sql, start, checkouts)]


def latencies(db: Database, start: float, checkouts: Checkouts) -> dict[str, Percentiles]:
    sql = f"""SELECT stage, route, outcome, local_ms, waited_ms, judge_ms FROM audits
              WHERE {_WITHIN} ORDER BY created_at DESC LIMIT {TIMED_AUDITS}"""
    delays = []
    rankings = []
    verdicts = []
    for stage, route, outcome, local_ms, waited_ms, judge_ms in _query(db, sql, start, checkouts):
        if route != "skip":
            rankings.append(local_ms)
        if route != "skip" and stage == "user_input":
            delays.append(local_ms + (waited_ms or 0))
        if judge_ms and outcome != "failed":
            verdicts.append(judge_ms)
    return percentiles_of({"prompt delay": delays, "ranking": rankings, "judge": verdicts})


def percentiles_of(times: Mapping[str, Iterable[float]]) -> dict[str, Percentiles]:
    return {name: found for name, values in times.items() if (found := Percentiles.of(values))}


def _counts(db: Database, table: str, column: str, start: float, checkouts: Checkouts) -> dict[str, int]:
    sql = f"SELECT {column}, count(*) FROM {table} WHERE {_WITHIN} GROUP BY 1"
    return {row[0]: row[1] for row in _query(db, sql, start, checkouts)}


def _query(db: Database, sql: str, start: float, checkouts: Checkouts) -> list[sqlite3.Row]:
    return db.query(sql, start, None if checkouts is None else json.dumps(checkouts))
