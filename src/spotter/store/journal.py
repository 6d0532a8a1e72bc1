"""Chooses how SQLite keeps a database safe from a power cut.

On a local disk it uses a write-ahead log, so a commit waits neither for the disk nor for a reader. That log needs
shared memory, and two machines with one home would corrupt it. So a home on a network uses a rollback journal.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from spotter.support.errors import SpotterError
from spotter.support.files import size_of

SHARED_HOME_MARKER = "on-a-network"
"""A machine that reaches the home over a network leaves this file, since the machine that serves it cannot tell."""

_TWO_PAGES = 2 * 4096
_LOCAL_FILE_SYSTEMS = frozenset("apfs bcachefs btrfs ext2 ext3 ext4 f2fs hfs ntfs overlay refs tmpfs xfs zfs".split())  # noqa: SIM905


def is_shared(home: Path) -> bool:
    """Whether another machine may use this home. A file system of an unknown kind counts as a network's."""
    marker = home / SHARED_HOME_MARKER
    if not marker.exists() and not _is_on_local_disk(home.resolve()):
        marker.touch(mode=0o600)
    return marker.exists()


def use_write_ahead_log(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA wal_autocheckpoint = 0")  # It would sync inside a hook's commit. See `checkpoint`.
    connection.execute("PRAGMA journal_size_limit = 0")  # A log that starts afresh keeps none of its old pages.
    try:
        connection.execute("PRAGMA journal_mode = WAL")
    except sqlite3.OperationalError as error:
        if not has_code(error, sqlite3.SQLITE_BUSY):
            raise
        return  # Another program is reading, so the rollback journal has to stay for now.
    connection.execute("PRAGMA synchronous = NORMAL")  # With the log, a power cut can lose only the last commits.


def leave_write_ahead_log(path: Path, timeout: float) -> None:
    """Change a database to the rollback journal. In exclusive mode SQLite does that without shared memory."""
    with closing(sqlite3.connect(path, timeout=timeout, isolation_level=None)) as connection:
        connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        try:
            connection.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.OperationalError as error:
            if has_code(error, sqlite3.SQLITE_BUSY):
                remedy = "Close the windows that run Spotter on the machine that holds this home, once."
                raise SpotterError(f"{path} is in use in a way that a network cannot share. {remedy}") from error
            raise


def checkpoint(path: Path) -> bool:
    """Move the write-ahead log into the database and empty it. Return False if another program was in the way.

    It waits for the disk, so a worker calls it on a thread.
    """
    address = f"{path.absolute().as_uri()}?mode=rw"
    try:
        # Before SQLite 3.51.3, two checkpoints with no write between them could corrupt the file. Hence the lock.
        with FileLock(f"{path}.lock", timeout=0), closing(sqlite3.connect(address, timeout=1, uri=True)) as connection:
            connection.execute("PRAGMA journal_size_limit = 0")
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)")  # This does the slow part, and locks nobody out.
            # The next write starts the log afresh. That takes a sync, so it must not be left to a hook.
            connection.execute("BEGIN IMMEDIATE")
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            connection.execute(f"PRAGMA user_version = {version}")
            connection.commit()
    except Timeout:
        return False
    except sqlite3.OperationalError as error:
        if has_code(error, sqlite3.SQLITE_BUSY):
            return False
        raise
    return log_size(path) < _TWO_PAGES


def log_size(path: Path) -> int:
    return size_of(Path(f"{path}-wal"))


def has_code(error: sqlite3.Error, *codes: int) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in codes


def _is_on_local_disk(folder: Path) -> bool:
    mounts = [mount for mount in psutil.disk_partitions(all=True) if folder.is_relative_to(mount.mountpoint)]
    if not mounts:
        return False
    innermost = sorted(mounts, key=lambda mount: len(mount.mountpoint))[-1]
    return innermost.fstype.lower() in _LOCAL_FILE_SYSTEMS and "remote" not in innermost.opts.split(",")
