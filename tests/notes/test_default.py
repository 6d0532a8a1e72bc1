"""What notes do with no switch."""

import pytest

from rig.examples import ORDINARY
from rig.sandbox import write
from rig.traps import LOCK, LOCK_ERROR, markdown


def test_a_note_can_be_saved_and_surfaces(talk):
    assert talk.turn(ORDINARY) == ""
    talk.worker.tools.notes_record(**LOCK)
    assert LOCK["title"] in talk.prompt(LOCK_ERROR)


@pytest.mark.parametrize(
    ("folder", "is_trusted", "settings", "surfaces"),
    [
        ("project/.spotter/notes", True, {}, True),
        ("project/.spotter/notes", False, {}, False),
        ("project/.spotter/notes", False, {"notes": True}, True),
        ("project/.spotter/notes", True, {"notes": False}, False),
        ("project/traps", False, {"notes_dirs": ["traps"]}, False),
        ("home/.caveat/own/entries", True, {}, False),
        ("home/.caveat/own/entries", True, {"notes": True}, True),
    ],
)
def test_whose_notes_count(box, new_talk, folder, is_trusted, settings, surfaces):
    box.set_project_state(hasTrustDialogAccepted=is_trusted)
    box.configure(**settings)
    write(box.root / folder / "lock.md", markdown(**LOCK))
    assert (LOCK["title"] in new_talk().prompt(LOCK_ERROR)) == surfaces


@pytest.mark.parametrize(
    ("output", "surfaces"),
    [
        ("/bin/sh: 1: jq: not found", True),
        ("./build.sh: line 3: jq: command not found", True),
        ("zsh:1: command not found: jq", True),
        ("/bin/sh: 1: yq: not found", False),
    ],
)
def test_a_missing_program_is_known_in_any_shells_words(box, talk, output, surfaces):
    note = {
        "title": "ビルドが止まる",
        "symptom": "コンテナでは `sh: jq: not found` で失敗する。",
        "cause": "",
        "resolution": "入れる。",
    }
    write(box.spotter_home / "notes" / "jq.md", markdown(**note))
    assert (note["title"] in talk.shell("make build", output, 127)) == surfaces
