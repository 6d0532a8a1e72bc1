"""What was found in past transcripts, so that each is read once. It holds none of their text."""

import time
from pathlib import Path

from spotter.store.database import Database


def load_record(db: Database, transcript: Path, stamp: str, since: float) -> str | None:
    """None unless it was read in this state, and at least as far back."""
    sql = "SELECT record FROM past_conversations WHERE transcript = ? AND stamp = ? AND since <= ?"
    return next((row[0] for row in db.query(sql, str(transcript), stamp, since)), None)


def save_record(db: Database, transcript: Path, stamp: str, since: float, record: str) -> None:
    db.replace(
        "past_conversations", transcript=str(transcript), stamp=stamp, since=since, read_at=time.time(), record=record
    )


def verdict(db: Database, turn: str, tool: str) -> bool | None:
    """Whether the judge agreed that this turn missed this tool. None if it was not asked."""
    rows = db.query("SELECT is_confirmed FROM past_verdicts WHERE turn = ? AND tool = ?", turn, tool)
    return next((bool(row[0]) for row in rows), None)


def save_verdict(db: Database, turn: str, tool: str, is_confirmed: bool) -> None:
    db.replace("past_verdicts", turn=turn, tool=tool, is_confirmed=is_confirmed, judged_at=time.time())
