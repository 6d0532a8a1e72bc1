"""Failures, latency and anomalies in the record of audits, for `spotter diagnostics logs`."""

import time
from collections import Counter
from datetime import datetime

from pydantic import BaseModel

from spotter.audit.reasons import worded
from spotter.store import audits, tallies
from spotter.store.audits import AuditRow
from spotter.store.database import Database
from spotter.store.retention import DAY
from spotter.store.tallies import Percentiles
from spotter.support.masking import mask_secrets
from spotter.support.text import local_time

LOG_LINES = 10
LEEWAY_MS = 50  # The judge's clock starts a little before the wait.
MIN_FINDINGS = 10
REMEDIES = {
    "logged_out": "Log in to the judge's host again.",
    "no_access": "Get access to the judge's model, or choose another judge.",
    "no_credit": "Add credit to the account that the judge uses.",
    "rate_limited": "Wait; if that happens often, lower judge_budget.",
    "overloaded": "Wait until its provider recovers.",
    "unanswered": "Its provider may be overloaded or limiting your rate; otherwise check the network.",
    "timed_out": "Check the network.",
    "unreadable": "Update Spotter and the host.",
    "unavailable": "logs/worker.log in Spotter's home gives the cause.",
    "wrong_model": "Allow the judge's model in the host's settings, or set judge = \"none\".",
    "interrupted": "The worker was ended during the call; the log may say why.",
}

_OUTCOME_WORDS = {
    "advised": "found a tool",
    "clear": "found nothing missed",
    "skipped": "skipped",
    "failed": "failed",
    "pending": "under way",
}


class JudgeFailures(BaseModel):
    cause: str
    count: int
    last_at: datetime
    remedy: str


class Diagnostics(BaseModel):
    days: int
    audits: dict[str, int]
    skipped: dict[str, int]
    failures: list[JudgeFailures]
    latency_ms: dict[str, Percentiles]
    anomalies: list[str]
    log: str
    log_tail: list[str]


def diagnose(db: Database, project: str | None, days: int) -> Diagnostics:
    start = time.time() - days * DAY
    rows = audits.since(db, start, project)
    failed = [row for row in rows if row.outcome == "failed"]
    last_at = {row.detail: row.created_at for row in failed}
    log = db.home / "logs" / "worker.log"
    lines = log.read_text(encoding="utf-8", errors="replace").splitlines() if log.is_file() else []
    checkouts = [project] if project else None
    suggested = Counter(tallies.findings_by(db, "tool", start, checkouts))
    return Diagnostics(
        days=days,
        audits=Counter(str(row.outcome) for row in rows),
        skipped=Counter(worded(str(row.detail)) for row in rows if row.outcome == "skipped"),
        failures=[
            JudgeFailures(
                cause=str(cause), count=count, last_at=local_time(last_at[cause]), remedy=REMEDIES[str(cause)]
            )
            for cause, count in Counter(row.detail for row in failed).most_common()
        ],
        latency_ms=tallies.latencies(db, start, checkouts),
        anomalies=_anomalies(rows, suggested),
        log=str(log),
        log_tail=[mask_secrets(line[:300]) for line in lines[-LOG_LINES:]],
    )


def audits_in_words(by_outcome: dict[str, int]) -> str:
    return ", ".join(f"{times} {_OUTCOME_WORDS[outcome]}" for outcome, times in by_outcome.items()) or "none"


def _anomalies(rows: list[AuditRow], suggested: Counter[str]) -> list[str]:
    found = []
    in_vain = sum((row.judge_ms or 0) > row.waited_ms + LEEWAY_MS for row in rows if row.waited_ms)
    if in_vain:
        found.append(f'{in_vain} prompts waited in vain for the judge. Raise wait_seconds, or set wait = "never".')
    if slow := sum(row.local_ms > 500 for row in rows):
        found.append(f"{slow} rankings took over 500 ms. That is expected only just after a worker starts.")
    for tool, count in suggested.most_common(1):
        if suggested.total() >= MIN_FINDINGS and count > suggested.total() / 2:
            found.append(f"{tool} is {count} of {suggested.total()} findings. Check its description, or mute it.")
    return found
