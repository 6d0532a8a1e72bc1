"""Expires and deletes old data. Findings lose their text, but their rows are kept for ever."""

import sqlite3
import time
from contextlib import suppress

from spotter.store.database import Database

ARCHIVE = "archive.db"
DAY = 24 * 3600
QUEUE_SECONDS = 30 * 60
EXCERPT_SECONDS = 30 * DAY
AUDIT_SECONDS = 90 * DAY
CACHE_SECONDS = 90 * DAY
MOST_DAYS = 90
"""How far back the history and the report can look."""
MAX_ROWS = 50_000

# Each statement is given the time that lies this many seconds in the past.
_RULES = (
    (
        QUEUE_SECONDS,
        """UPDATE findings SET outcome = 'expired', delivery = 'dropped'
           WHERE outcome = 'pending' AND delivery = 'queued' AND created_at < ?""",
    ),
    (DAY, "UPDATE findings SET outcome = 'unknown' WHERE outcome = 'pending' AND created_at < ?"),
    (60, "UPDATE audits SET outcome = 'failed', detail = 'interrupted' WHERE outcome = 'pending' AND created_at < ?"),
    (EXCERPT_SECONDS, "UPDATE audits SET excerpt = NULL WHERE excerpt IS NOT NULL AND created_at < ?"),
    (
        EXCERPT_SECONDS,
        "UPDATE findings SET reason = NULL, private_reason = NULL WHERE reason IS NOT NULL AND created_at < ?",
    ),
    (EXCERPT_SECONDS, "DELETE FROM turns WHERE started_at < ?"),
    (EXCERPT_SECONDS, "DELETE FROM past_lessons WHERE asked_at < ?"),
    (EXCERPT_SECONDS, "DELETE FROM past_conversations WHERE read_at < ?"),
    (AUDIT_SECONDS, "DELETE FROM past_verdicts WHERE judged_at < ?"),
    (EXCERPT_SECONDS, "DELETE FROM notices WHERE created_at < ?"),
    (EXCERPT_SECONDS, "DELETE FROM once WHERE created_at < ?"),
    (AUDIT_SECONDS, "DELETE FROM audits WHERE created_at < ? AND id NOT IN (SELECT audit FROM findings)"),
    (AUDIT_SECONDS, "DELETE FROM other_judge_calls WHERE created_at < ?"),
    (AUDIT_SECONDS, "DELETE FROM firings WHERE created_at < ?"),
    (AUDIT_SECONDS, "DELETE FROM hooks_seen WHERE seen_at < ?"),
    (AUDIT_SECONDS, "DELETE FROM withdrawals WHERE until < ?"),
    (AUDIT_SECONDS, "DELETE FROM standing WHERE said_at < ?"),
    (DAY, "DELETE FROM back_offs WHERE changed_at < ?"),
    (0, "DELETE FROM rules WHERE until < ?"),
    (CACHE_SECONDS, "DELETE FROM probes WHERE attempted_at < ?"),
    (CACHE_SECONDS, "DELETE FROM seen_tools WHERE seen_at < ?"),
)


def tidy(db: Database) -> None:
    with db.transaction():
        for age, sql in _RULES:
            db.erase(sql, time.time() - age)
        for table, kept in (("turns", ""), ("audits", "AND id NOT IN (SELECT audit FROM findings)")):
            db.query(f"DELETE FROM {table} WHERE id <= (SELECT max(id) FROM {table}) - ? {kept}", MAX_ROWS)
        db.query("DELETE FROM lessons WHERE turn NOT IN (SELECT id FROM turns)")


def tidy_if_writable(db: Database) -> None:
    """Tidy for a command that only reads, which a locked or full database must not stop."""
    with suppress(sqlite3.OperationalError):
        tidy(db)
