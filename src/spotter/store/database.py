"""The SQLite connection, for use on one thread. Other processes share the file, and a damaged file is set aside."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import anyio
from anyio import to_thread
from filelock import FileLock

from spotter.store import journal
from spotter.store.journal import has_code
from spotter.store.migrations import MIGRATIONS
from spotter.support.errors import SpotterError
from spotter.support.text import valid_unicode

BUSY_SECONDS = 2.0
BRIEF_BUSY_SECONDS = 0.05
OPEN_SECONDS = 10.0
CACHE_KILOBYTES = 512  # The system caches the file too, and for all windows at once.
LOG_BYTES = 4 * 2**20
_JOURNAL_SUFFIXES = ("-journal", "-wal", "-shm")
_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
log = logging.getLogger(__name__)
Value = str | int | float | bytes | None


class Database:
    def __init__(
        self,
        home: Path,
        tell: Callable[[str], None] = log.warning,
        name: str = "spotter.db",
        migrations: tuple[str, ...] = MIGRATIONS,
        on_open: Callable[["Database"], None] = lambda db: None,
    ) -> None:
        """Open the file. `on_open` is called now, and whenever a new file takes a damaged or deleted one's place."""
        self.home = home
        self.tell = tell
        self._migrations = migrations
        self.path = home / name
        self._waits_briefly = False
        self._inode: int | None = None
        self._on_open = on_open
        self._has_erased_text = False
        self._connection = self._open(is_damaged=False)
        on_open(self)

    def query(self, sql: str, *values: Value) -> list[sqlite3.Row]:
        with self._cursor() as cursor:
            return cursor.execute(sql, _storable(values)).fetchall()

    def change(self, sql: str, *values: Value) -> int:
        """Run a statement, and return how many rows changed. `RETURNING` needs a SQLite that some systems lack."""
        with self._cursor() as cursor:
            return cursor.execute(sql, _storable(values)).rowcount

    def erase(self, sql: str, *values: Value) -> int:
        """Run a statement that removes the user's text. The next checkpoint clears it from the log too."""
        changed = self.change(sql, *values)
        self._has_erased_text |= changed > 0
        return changed

    def insert(self, table: str, **columns: Value) -> int:
        """Insert the row, and return its id."""
        return self._write_row("INSERT", table, columns)

    def replace(self, table: str, **columns: Value) -> None:
        """Insert the row, in place of any with the same key."""
        self._write_row("REPLACE", table, columns)

    def update(self, table: str, row_id: int, **columns: Value) -> None:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        self.query(f"UPDATE {table} SET {assignments} WHERE id = ?", *columns.values(), row_id)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Lock out other processes. Put only SQL in it: an `await` would let another task's SQL in."""
        if self._connection.in_transaction:
            yield
            return
        self.query("BEGIN IMMEDIATE")
        if self._waits_briefly:
            self._set_brief_wait(False)
        try:
            yield
            self.query("COMMIT")
        finally:
            if self._connection.in_transaction:
                self._connection.rollback()

    def is_locked_out(self) -> bool:
        try:
            with self.transaction():
                return False
        except sqlite3.OperationalError as error:
            return has_code(error, sqlite3.SQLITE_BUSY)

    async def wait_until_writable(self) -> None:
        """Wait for another process to release its lock. It may take longer than a hook has, so use it in a task."""
        with anyio.move_on_after(OPEN_SECONDS):
            while self.is_locked_out():
                await anyio.sleep(0.1)

    def require_known_version(self) -> None:
        """Raise if a newer Spotter, in another window, has migrated the file since it was opened."""
        self._require_known(self.query("PRAGMA user_version")[0][0])

    async def checkpoint_if_due(self) -> None:
        """Empty the write-ahead log if it has grown large, or still holds erased text."""
        if self._has_erased_text or journal.log_size(self.path) > LOG_BYTES:
            await self.checkpoint()

    async def checkpoint(self) -> None:
        had_erased_text = self._has_erased_text
        self._has_erased_text = False
        if not await to_thread.run_sync(journal.checkpoint, self.path):
            self._has_erased_text |= had_erased_text

    def close(self) -> None:
        self._connection.close()

    def _write_row(self, verb: str, table: str, columns: dict[str, Value]) -> int:
        names = ", ".join(columns)
        marks = ", ".join("?" for _ in columns)
        with self._cursor() as cursor:
            cursor.execute(f"{verb} INTO {table} ({names}) VALUES ({marks})", _storable(tuple(columns.values())))
            return cursor.lastrowid or 0

    @contextmanager
    def _cursor(self) -> Iterator[sqlite3.Cursor]:
        # Another process may have set the file aside, or the user may have deleted it. A connection to the old
        # file would then take the new one's journal for its own.
        if not self._connection.in_transaction and _inode(self.path) != self._inode:
            self._reopen(is_damaged=False)
        try:
            yield self._connection.cursor()
        except sqlite3.DatabaseError as error:
            if has_code(error, sqlite3.SQLITE_BUSY):  # Until a write succeeds, later hooks do not wait again.
                self._set_brief_wait(True)
            elif has_code(error, *_CORRUPTION_CODES):
                self._reopen(is_damaged=True)
            raise

    def _set_brief_wait(self, is_brief: bool) -> None:
        self._waits_briefly = is_brief
        seconds = BRIEF_BUSY_SECONDS if is_brief else BUSY_SECONDS
        self._connection.execute(f"PRAGMA busy_timeout = {1000 * seconds:.0f}")

    def _reopen(self, is_damaged: bool) -> None:
        fresh = self._open(is_damaged)  # If this fails, the next call tries again.
        self._connection.close()
        self._connection = fresh
        try:
            self._on_open(self)
        except Exception:
            self._inode = None  # So that the next statement opens the file again.
            raise

    def _open(self, is_damaged: bool) -> sqlite3.Connection:
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            # So that one process alone migrates the file, or sets it aside.
            with FileLock(f"{self.path}.lock", timeout=OPEN_SECONDS):
                if is_damaged and _inode(self.path) == self._inode:
                    self._set_aside()
                try:
                    connection = self._connect()
                except sqlite3.DatabaseError as error:
                    if not has_code(error, *_CORRUPTION_CODES):
                        raise
                    self._set_aside()
                    connection = self._connect()
                self._inode = _inode(self.path)
                return connection
        except (OSError, sqlite3.Error) as error:
            remedy = "Check that the folder is writable and the disk has room."
            raise SpotterError(f"{self.path} cannot be opened: {error}. {remedy}") from error

    def _connect(self) -> sqlite3.Connection:
        if not self.path.exists():  # Opening and closing a live file would drop this process's locks on it.
            for suffix in _JOURNAL_SUFFIXES:  # Other processes may still hold a deleted database's journals.
                Path(f"{self.path}{suffix}").unlink(missing_ok=True)
            self.path.touch(mode=0o600)
        is_shared = journal.is_shared(self.home)
        if is_shared:
            journal.leave_write_ahead_log(self.path, BUSY_SECONDS)
        connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None)
        connection.row_factory = sqlite3.Row
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        self._require_known(version)
        if version == 0:  # This lets the file shrink, and can only be set while it is empty.
            connection.execute("PRAGMA auto_vacuum = FULL")
        for pragma in ("synchronous = FULL", "secure_delete = ON", f"cache_size = -{CACHE_KILOBYTES}"):
            connection.execute(f"PRAGMA {pragma}")
        if not is_shared:
            journal.use_write_ahead_log(connection)
        for number, script in enumerate(self._migrations[version:], start=version + 1):
            connection.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT")
        return connection

    def _require_known(self, version: int) -> None:
        if version > len(self._migrations):
            remedy = "If Spotter was updated, restart this window. Otherwise update it."
            raise SpotterError(f"{self.path} was written by a newer Spotter and is left alone. {remedy}")

    def _set_aside(self) -> None:
        aside = f"{self.path}.damaged-{time.time_ns()}"
        for suffix in (*_JOURNAL_SUFFIXES, ""):
            with suppress(FileNotFoundError):
                Path(f"{self.path}{suffix}").rename(aside + suffix)
        self.tell(f"The database was damaged, so a new one is in use. The old one is kept as {aside}.")


def _inode(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_ino
    return None


def _storable(values: tuple[Value, ...]) -> list[Value]:
    return [valid_unicode(value) if isinstance(value, str) else value for value in values]
