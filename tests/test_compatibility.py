"""What users stored with a released version opens whole, and the public surface only grows."""

import json

import pytest

from rig.examples import RELEASE, WANTS_MIGRATION, WANTS_RELEASE
from rig.released import RELEASED, restore_home
from rig.sandbox import REPO
from rig.surface import surface
from rig.transcripts import DAY, Transcript
from rig.traps import LOCK, LOCK_ERROR
from rig.window import Window
from spotter.audit.reasons import worded
from spotter.handoff.archive import open_archive
from spotter.store.database import Database

USERS_TABLES = {
    "spotter.db": ("findings", "audits", "turns", "rules", "second_passes"),
    "archive.db": ("conversations", "turns", "messages", "calls"),
}


@pytest.fixture
def old_home(box):
    restore_home(box, "0.2.0")


def as_worded(row):
    """Reasons were stored in words then."""
    return row | {"detail": worded(row["detail"])} if row.get("detail") else row


@pytest.mark.parametrize("version", ["0.2.0", "0.4.0", "0.6.0"])
def test_every_row_survives_the_migrations(box, version):
    restore_home(box, version)

    def rows():
        tables = [(file, table) for file, names in USERS_TABLES.items() for table in names]
        return [(file, table, row) for file, table in tables for row in box.rows(f"SELECT * FROM {table}", file=file)]

    before = rows()
    Database(box.spotter_home).close()
    open_archive(box.spotter_home, print).close()
    assert {table for _, table, _ in before} >= {"findings", "audits", "turns", "rules", "messages", "calls"}
    for (_, _, old), (_, _, new) in zip(before, rows(), strict=True):
        assert as_worded(old).items() <= as_worded(new).items()


def test_findings_mutes_and_notes_read_as_they_did(box, old_home):
    finding = box.cli_json("findings", "show", 1)
    assert (finding["tool"], finding["outcome"], finding["feedback"]) == ("release-notes", "ignored", "useful")
    assert finding["second_passes"][0]["workflow"] == "review"
    status = box.cli_json("status")
    assert (status["muted"], status["problems"]) == (["database-migration in this project"], [])
    assert [note["title"] for note in box.cli_json("notes", "list")] == [LOCK["title"]]


def test_an_old_conversation_goes_on(box, old_home):
    window = Window(box)
    assert "Fix the checkout" in window.prompt("/spotter:handoff 2")
    assert window.tools.archive_read(call=1).parts[-1].text == "3 tests failed"
    assert window.prompt(WANTS_MIGRATION) == ""
    assert LOCK["title"] not in window.hook("UserPromptSubmit", prompt=LOCK_ERROR, session_id="first")
    assert LOCK["title"] in window.prompt(LOCK_ERROR)


def test_a_home_of_0_4_0_keeps_its_archive_and_its_notes(box):
    restore_home(box, "0.4.0")
    window = Window(box)
    assert "Round the total to cents" in window.prompt("/spotter:handoff 2")
    assert window.tools.archive_read(call=1).parts[-1].text == "3 tests failed"
    assert [note["title"] for note in box.cli_json("notes", "list")] == [LOCK["title"]]


def test_a_home_of_0_6_0_keeps_its_archive_and_its_standing_instructions(box):
    restore_home(box, "0.6.0")
    window = Window(box)
    briefing = window.prompt("/spotter:handoff 1")
    assert "Round the total to cents" in briefing
    assert "Never rename the orders table." in briefing
    assert window.tools.archive_read(call=1).parts[-1].text == "3 tests failed"


def test_a_home_of_0_4_0_keeps_its_rows_and_its_pause(box, judge):
    restore_home(box, "0.4.0")
    tables = ("findings", "audits", "turns", "rules", "standing")
    before = [row for table in tables for row in box.rows(f"SELECT * FROM {table}")]
    Database(box.spotter_home).close()
    after = [row for table in tables for row in box.rows(f"SELECT * FROM {table}")]
    assert all(old.items() <= as_worded(new).items() for old, new in zip(before, after, strict=True))
    window = Window(box)
    assert window.prompt(WANTS_RELEASE) == ""
    Transcript(box, days_ago=60 / DAY).lists([RELEASE[0]]).turn(WANTS_RELEASE)
    Transcript(box, days_ago=1).lists([RELEASE[0]]).turn(WANTS_RELEASE)
    box.cli("resume")
    assert len(box.cli_json("history")["missed"]) == 1
    assert "release-notes" in window.prompt(WANTS_RELEASE)


def test_a_home_of_0_4_0_keeps_what_it_learnt_and_none_of_its_vectors(box, judge):
    restore_home(box, "0.4.0")
    box.rows("""UPDATE turns SET used = '["skill:database-migration"]' WHERE id = 1""")
    box.cli("resume")
    learned = box.cli_json("audit", "--judge", "none", "--explain", WANTS_RELEASE)["explanation"]["learned"]
    assert "database-migration" in str(learned)
    assert box.rows("SELECT vector FROM lessons") == [{"vector": None}]


def test_old_reasons_become_codes_and_read_as_they_did(box, judge):
    restore_home(box, "0.4.0")
    reasons = {"release-notes": "the judge said no", "already used": "named recently"}
    box.rows("UPDATE audits SET unsaid = ?, detail = 'already used; named recently' WHERE id = 1", json.dumps(reasons))
    Database(box.spotter_home).close()
    first, _, command = box.rows("SELECT unsaid, detail FROM audits LIMIT 3")
    assert json.loads(first["unsaid"]) == {"release-notes": "overruled", "already used": "named_recently"}
    assert (first["detail"], command["detail"]) == ("already_used; named_recently", "own_command")
    assert box.cli_json("findings", "show", 1)["audit"]["detail"] == "already used; named recently"
    assert "one of Spotter's commands" in box.cli_json("diagnostics", "logs")["skipped"]


def test_the_public_surface_only_grows(box, old_home):
    released = set((RELEASED / "surface.txt").read_text().splitlines())
    now = surface(box, REPO)
    assert sorted(released - now) == [], "Programs rely on these. Keep them working."
    assert sorted(now - released) == [], "These become promises. Add them to tests/released/surface.txt."
