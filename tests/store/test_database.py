import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

from rig.examples import ORDINARY, WANTS_RELEASE
from rig.window import Window
from spotter.store.database import Database
from spotter.store.migrations import MIGRATIONS
from spotter.support.errors import SpotterError

NORMAL, FULL = 1, 2


def test_only_the_owner_can_read_it(box):
    box.remove_spotter_home()
    db = Database(box.spotter_home)
    assert stat.S_IMODE(box.spotter_home.stat().st_mode) == 0o700
    assert stat.S_IMODE(db.path.stat().st_mode) == 0o600


@pytest.fixture
def reach_by_network(monkeypatch):
    def mount(file_system):
        partition = SimpleNamespace(mountpoint="/", fstype=file_system, opts="rw")
        monkeypatch.setattr(psutil, "disk_partitions", lambda all: [partition])

    return mount


def safety(db):
    return db.query("PRAGMA journal_mode")[0][0], db.query("PRAGMA synchronous")[0][0]


@pytest.mark.parametrize("file_system", ["nfs4", "cifs", "fuse.sshfs", "virtiofs", "9p"])
def test_a_home_on_a_network_keeps_a_fully_synced_journal_on_every_machine(box, reach_by_network, file_system):
    reach_by_network("ext4")
    with closing(Database(box.spotter_home)) as local:
        assert safety(local) == ("wal", NORMAL)
        local.insert("rules", project="", action="mute", pattern="old")
        reach_by_network(file_system)
        with pytest.raises(SpotterError, match="Close the windows"):
            Database(box.spotter_home)
    with closing(Database(box.spotter_home)) as remote:
        assert safety(remote) == ("delete", FULL)
        reach_by_network("ext4")
        with closing(Database(box.spotter_home)) as local:
            assert safety(local) == ("delete", FULL)
    assert box.rows("SELECT pattern FROM rules") == [{"pattern": "old"}]
    assert not list(box.spotter_home.glob("*-wal"))


def test_a_program_that_holds_a_read_costs_no_audit(box, talk):
    with closing(sqlite3.connect(box.spotter_home / "spotter.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM findings").fetchall()
        assert "release-notes" in talk.turn(WANTS_RELEASE)
        assert [row["outcome"] for row in box.rows("SELECT outcome FROM audits")] == ["advised", "clear"]
    assert talk.notices == ["Spotter suggested the release-notes skill"]


def test_forgotten_words_leave_the_log_too(box, talk):
    talk.turn(f"{ORDINARY} in zanzibar")
    assert b"zanzibar" in box.stored_bytes()
    box.cli("forget")
    assert b"zanzibar" not in box.stored_bytes()


def test_a_window_that_a_migration_overtakes_says_to_restart_it(box, talk):
    talk.turn(ORDINARY)
    box.settle()
    Database(box.spotter_home, migrations=(*MIGRATIONS, "ALTER TABLE turns ADD later")).close()
    talk.turn(WANTS_RELEASE)
    (notice,) = talk.notices
    assert "restart this window" in notice


@pytest.mark.parametrize("fate", ["damaged", "deleted"])
def test_a_pause_outlives_the_database(box, stocked, judge, fate):
    box.cli("pause", "2h")
    path = box.spotter_home / "spotter.db"
    path.write_bytes(b"\xee" * 8192) if fate == "damaged" else path.unlink()
    window = Window(box)
    assert window.turn(WANTS_RELEASE) + window.turn(WANTS_RELEASE) == ""
    assert judge.documents == []
    assert box.cli("resume").stdout == "Resumed.\n"
    assert "release-notes" in window.turn(WANTS_RELEASE)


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
