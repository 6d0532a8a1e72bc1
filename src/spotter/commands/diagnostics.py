"""`spotter diagnostics logs`: failures, latency and anomalies in the record of audits."""

import time
from collections import Counter
from collections.abc import Iterable
from datetime import datetime

import typer
from pydantic import BaseModel

from spotter.audit.reasons import worded
from spotter.commands.common import AsJson, Days, OnlyProject, on_event_loop, open_project
from spotter.commands.output import print_json, print_table
from spotter.model import project_root
from spotter.store import audits, tallies
from spotter.store.audits import Audit
from spotter.store.database import Database
from spotter.store.retention import DAY
from spotter.support.masking import mask_secrets
from spotter.support.text import local_time, one_line

LOG_LINES = 10
LEEWAY_MS = 50  # The judge's clock starts a little before the wait.
ENOUGH_TO_TELL = 10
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

_OUTCOMES = {
    "advised": "found a tool",
    "clear": "found nothing missed",
    "skipped": "skipped",
    "failed": "failed",
    "pending": "under way",
}

app = typer.Typer(no_args_is_help=True)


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
    suggested = Counter(tallies.findings_by(db, "tool", start, project))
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
        latency_ms=latencies(db, start, project),
        anomalies=_anomalies(rows, suggested),
        log=str(log),
        log_tail=[mask_secrets(line[:300]) for line in lines[-LOG_LINES:]],
    )


def audits_in_words(by_outcome: dict[str, int]) -> str:
    return ", ".join(f"{times} {_OUTCOMES[outcome]}" for outcome, times in by_outcome.items()) or "none"


def latencies(db: Database, start: float, project: str | None) -> dict[str, Percentiles]:
    times = tallies.milliseconds(db, start, project)
    return {name: found for name, values in times.items() if (found := Percentiles.of(values))}


def _anomalies(rows: list[Audit], suggested: Counter[str]) -> list[str]:
    found = []
    in_vain = sum((row.judge_ms or 0) > row.waited_ms + LEEWAY_MS for row in rows if row.waited_ms)
    if in_vain:
        found.append(f'{in_vain} prompts waited in vain for the judge. Raise wait_seconds, or set wait = "never".')
    if slow := sum(row.local_ms > 500 for row in rows):
        found.append(f"{slow} rankings took over 500 ms. That is expected only just after a worker starts.")
    for tool, count in suggested.most_common(1):
        if suggested.total() >= ENOUGH_TO_TELL and count > suggested.total() / 2:
            found.append(f"{tool} is {count} of {suggested.total()} findings. Check its description, or mute it.")
    return found


@app.command()
@on_event_loop
async def logs(folder: OnlyProject = None, days: Days = 7, as_json: AsJson = False) -> None:
    """Show failures, latency percentiles and anomalies."""

    async with open_project() as project:
        found = diagnose(project.db, str(project_root(folder.resolve())) if folder else None, days)
        if as_json:
            print_json(found)
            return
        print(f"Audits in the last {days} days: {audits_in_words(found.audits)}")
        for reason, times in found.skipped.items():
            print(f"  {times} skipped: {reason}")
        if found.latency_ms:
            rows = ((name, t.count, t.median, t.p95, t.p99) for name, t in found.latency_ms.items())
            print_table(("Milliseconds", "Count", "Median", "95th", "99th"), rows)
        if found.failures:
            failures = ((f.cause, f.count, f"{f.last_at:%Y-%m-%d %H:%M}", f.remedy) for f in found.failures)
            print_table(("Failure", "Count", "Last", "Remedy"), failures)
        print("\n".join(f"Anomaly: {one_line(anomaly)}" for anomaly in found.anomalies) or "No anomalies.")
        if found.log_tail:
            print(f"The end of {found.log}:", *(f"  {one_line(line)}" for line in found.log_tail), sep="\n")
