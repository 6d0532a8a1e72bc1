"""The connection: safe across threads and processes, and careful with a file it cannot use."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from spotter.errors import SpotterError
from spotter.store.migrations import MIGRATIONS
from spotter.text import valid_unicode

BUSY_SECONDS = 2.0
OPEN_SECONDS = 10.0
Value = str | int | float | bytes | None


class Database:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.path = home / "spotter.db"
        self._lock = threading.RLock()
        try:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            # SQLite does not wait for its own lock while switching a new file to WAL.
            with FileLock(home / "spotter.db.lock", timeout=OPEN_SECONDS):
                self._connection = self._connect()
        except (OSError, sqlite3.Error) as error:
            raise SpotterError(
                f"{self.path} cannot be opened: {error}. Check that the folder is writable and the disk has room."
            ) from error

    def query(self, sql: str, *values: Value) -> list[sqlite3.Row]:
        with self._lock:
            return self._connection.execute(sql, _storable(values)).fetchall()

    def insert(self, table: str, **columns: Value) -> int:
        sql = f"INSERT OR REPLACE INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        return int(self.query(sql + " RETURNING rowid", *columns.values())[0][0])

    def update(self, table: str, row_id: int, **columns: Value) -> None:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self.query(f"UPDATE {table} SET {assignments} WHERE id = ?", *columns.values(), row_id)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Excludes other threads and other processes. May be nested."""
        with self._lock:
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _connect(self) -> sqlite3.Connection:
        if not self.path.exists():  # Opening and closing a live file would drop this process's locks on it.
            self.path.touch(mode=0o600)
        connection = sqlite3.connect(self.path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > len(MIGRATIONS):
            connection.close()
            raise SpotterError(f"{self.path} was written by a newer Spotter and is left alone. Update Spotter.")
        for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}")
        for number, script in enumerate(MIGRATIONS[version:], start=version + 1):
            connection.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT")
        return connection


def _storable(values: tuple[Value, ...]) -> list[Value]:
    return [valid_unicode(value) if isinstance(value, str) else value for value in values]
