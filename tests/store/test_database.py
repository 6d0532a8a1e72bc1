import sqlite3
import stat
import subprocess
import sys

import pytest

from spotter.store.database import Database
from spotter.store.migrations import MIGRATIONS
from spotter.support.errors import SpotterError


def test_only_the_owner_can_read_it(box):
    box.remove_spotter_home()
    db = Database(box.spotter_home)
    assert stat.S_IMODE(box.spotter_home.stat().st_mode) == 0o700
    assert stat.S_IMODE(db.path.stat().st_mode) == 0o600


def test_a_released_database_leaves_wal_mode_once_no_old_worker_holds_it(box):
    Database(box.spotter_home).close()
    old_worker = sqlite3.connect(box.spotter_home / "spotter.db", isolation_level=None)
    old_worker.execute("PRAGMA journal_mode = WAL")
    old_worker.execute("INSERT INTO rules VALUES ('', 'mute', 'old', NULL)")
    beside_it = Database(box.spotter_home)
    beside_it.insert("rules", project="", action="mute", pattern="new")
    beside_it.close()
    old_worker.close()
    db = Database(box.spotter_home)
    assert db.query("PRAGMA journal_mode")[0][0] == "delete"
    assert [row["pattern"] for row in db.query("SELECT * FROM rules ORDER BY pattern")] == ["new", "old"]
    assert not list(box.spotter_home.glob("*-wal"))


def test_a_migration_keeps_what_was_stored(box, db):
    db.insert("rules", project="", action="mute", pattern="x")
    later = Database(box.spotter_home, migrations=(*MIGRATIONS, "ALTER TABLE rules ADD note DEFAULT 'new'"))
    assert tuple(later.query("SELECT pattern, note FROM rules")[0]) == ("x", "new")


def test_a_newer_database_is_left_alone(box):
    newer = sqlite3.connect(path := box.spotter_home / "spotter.db")
    newer.execute("PRAGMA user_version = 999")
    newer.close()
    before = path.read_bytes()
    with pytest.raises(SpotterError, match="newer Spotter"):
        Database(box.spotter_home)
    assert path.read_bytes() == before


def test_first_opens_may_race(box):
    code = """import os, pathlib; from spotter.store.database import Database
Database(pathlib.Path(os.environ["SPOTTER_HOME"])).insert("rules", project="", action="mute", pattern=os.getpid())"""
    racers = [subprocess.Popen([sys.executable, "-c", code]) for _ in range(8)]
    assert [racer.wait() for racer in racers] == [0] * 8
    assert len(box.rows("SELECT 1 FROM rules")) == 8


def test_a_deleted_file_is_followed_by_the_next_statement(box, db):
    db.path.unlink()
    db.insert("rules", project="", action="mute", pattern="x")
    assert box.rows("SELECT pattern FROM rules") == [{"pattern": "x"}]
