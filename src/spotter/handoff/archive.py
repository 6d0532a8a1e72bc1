"""The archive's schema and retention. The archive is a separate database file, so that the user can delete it."""

import time
from collections.abc import Callable
from pathlib import Path

from anyio.lowlevel import checkpoint

from spotter.store.database import Database
from spotter.store.retention import ARCHIVE, DAY

KEPT_SECONDS = 30 * DAY
KEPT_BYTES = 256 * 1024 * 1024

_INITIAL = """
CREATE TABLE conversations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    host TEXT NOT NULL,
    key TEXT NOT NULL,
    project TEXT NOT NULL,
    relay TEXT NOT NULL,
    window_id TEXT NOT NULL DEFAULT '',
    seen_at REAL NOT NULL,
    transcript TEXT,
    read_to INTEGER NOT NULL DEFAULT 0,
    read_last BLOB NOT NULL DEFAULT x'',
    dialogue_chars INTEGER NOT NULL DEFAULT 0,
    traffic_chars INTEGER NOT NULL DEFAULT 0,
    was_prompted INTEGER NOT NULL DEFAULT 0,
    predecessor INTEGER,
    forked_at INTEGER,
    awaits_briefing INTEGER NOT NULL DEFAULT 0,
    briefed_after INTEGER,
    cleared_at REAL NOT NULL DEFAULT 0,
    offered_at REAL,
    is_withheld INTEGER NOT NULL DEFAULT 0,
    UNIQUE (host, key)
);

CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation INTEGER NOT NULL,
    key TEXT NOT NULL,
    at TEXT NOT NULL,
    follows TEXT,
    position INTEGER NOT NULL DEFAULT 0,
    is_interrupted INTEGER NOT NULL DEFAULT 0,
    is_undone INTEGER NOT NULL DEFAULT 0,
    UNIQUE (conversation, key)
);

CREATE TABLE messages (
    id INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL,
    key TEXT NOT NULL,
    turn INTEGER NOT NULL,
    role TEXT NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (conversation, key)
);
CREATE INDEX messages_by_turn ON messages (turn);

CREATE TABLE calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    conversation INTEGER NOT NULL,
    key TEXT NOT NULL,
    turn INTEGER NOT NULL,
    tool TEXT NOT NULL,
    output_chars INTEGER,
    input TEXT NOT NULL,
    output TEXT,
    UNIQUE (conversation, key)
);
CREATE INDEX calls_by_turn ON calls (turn);

CREATE TRIGGER turn_deleted AFTER DELETE ON turns BEGIN
    DELETE FROM messages WHERE turn = old.id;
    DELETE FROM calls WHERE turn = old.id;
END
"""
_SEQUENCE = """
ALTER TABLE conversations ADD sequence INTEGER NOT NULL DEFAULT 0;
UPDATE conversations SET sequence = (SELECT count(*) FROM conversations c WHERE c.seen_at <= conversations.seen_at)
"""
_STEPS = """
CREATE TABLE steps (
    id INTEGER PRIMARY KEY,
    conversation INTEGER NOT NULL,
    key TEXT NOT NULL,
    turn INTEGER NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    job TEXT,
    state TEXT NOT NULL DEFAULT 'attempted',
    UNIQUE (conversation, key)
);
CREATE INDEX steps_by_turn ON steps (turn);
CREATE INDEX steps_running ON steps (job) WHERE state = 'running';

CREATE TRIGGER steps_of_turn_deleted AFTER DELETE ON turns BEGIN
    DELETE FROM steps WHERE turn = old.id;
END
"""
_OFFERS_OF_SCRIPTS = "ALTER TABLE conversations ADD COLUMN is_offered_to_scripts INTEGER NOT NULL DEFAULT 0"
_ENDS_OF_TURNS = "ALTER TABLE turns ADD COLUMN last_at REAL"
MIGRATIONS = (_INITIAL, _SEQUENCE, _STEPS, _OFFERS_OF_SCRIPTS, _ENDS_OF_TURNS)

_USED_BYTES = """SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""


def open_archive(home: Path, tell: Callable[[str], None]) -> Database:
    return Database(home, tell, ARCHIVE, MIGRATIONS)


async def tidy(archive: Database) -> None:
    """Delete what has expired, a turn at a time, so that hooks are served in between."""
    archive.query("DELETE FROM conversations WHERE seen_at < ?", time.time() - KEPT_SECONDS)
    for (turn,) in archive.query("SELECT id FROM turns WHERE conversation NOT IN (SELECT id FROM conversations)"):
        archive.erase("DELETE FROM turns WHERE id = ?", turn)
        await checkpoint()
    for table in ("calls", "turns"):  # Calls go first: the dialogue is small, and a briefing needs it.
        oldest = f"DELETE FROM {table} WHERE id = (SELECT min(id) FROM {table})"
        while archive.query(_USED_BYTES)[0][0] > KEPT_BYTES and archive.erase(oldest):
            await checkpoint()
