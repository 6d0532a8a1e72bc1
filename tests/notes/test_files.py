"""Reading and writing the files, as people and other programs leave them."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.sandbox import write
from rig.traps import LOCK, WATCHERS, markdown, save_note
from spotter.notes import writing
from spotter.notes.folders import NoteFolders, NoteSet
from spotter.notes.markdown import SECTIONS, Content, NoteFile
from spotter.support.errors import SpotterError

CAVEAT_NOTE = """---
id: wal-on-nfs
title: 'SQLite: WAL mode fails on a network share'
visibility: private
confidence: confirmed
tags: [sqlite, nfs]
environment:
  os: linux
source_project: null
created_at: 2026-03-01
---

## Context

Moving the cache.

## Symptom

```
# from the log
sqlite3.OperationalError: locking protocol
```

## Cause

No shared memory.

## Resolution

Use the rollback journal.

## Evidence

Seen twice.
"""
PIECES = [
    "## Cause",
    "# Title",
    "## Fix",
    "```",
    "~~~",
    "---",
    "===",
    "<div>",
    "    x",
    "> q",
    "- item",
    "é",
    "\n",
    "\r\n",
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=8), max_size=10).map("".join)


@pytest.fixture
def folders(box):
    return NoteFolders(box.spotter_home, box.project, ())


def contents(folders):
    return {note.id: note.content for note in NoteSet(folders).notes}


@given(TEXTS)
def test_any_text_can_be_read(text):
    assert NoteFile(text).content("fallback").title


@given(st.sampled_from(SECTIONS), TEXTS)
def test_changing_one_section_leaves_the_others(name, text):
    before = NoteFile(CAVEAT_NOTE)
    after = NoteFile(changed := before.with_section(name, text.replace("\x00", "")))
    for other in {*SECTIONS, "title", "tags"} - {name}:
        assert getattr(after.content(), other) == getattr(before.content(), other)
    assert text.replace("\x00", "").replace("\r\n", "\n").replace("\r", "\n").strip() in getattr(after.content(), name)
    assert changed.endswith("## Evidence\n\nSeen twice.\n")


@pytest.mark.parametrize(
    "data",
    [
        markdown(**LOCK).encode("utf-8-sig"),
        markdown(**LOCK).encode("utf-16"),
        markdown(**LOCK).replace("\n", "\r\n"),
        markdown(**LOCK).replace("## Resolution", "### **Fix:**").replace("## Symptom", "## SYMPTOMS"),
        markdown(**LOCK).replace("## Symptom\n", ""),
        markdown(**LOCK).replace("# ", "#\u00a0"),
    ],
)
def test_other_ways_to_save_one_note(box, folders, data):
    write(box.spotter_home / "notes" / "lock.md", data)
    assert contents(folders) == {"personal/lock": Content(**LOCK)}


@pytest.mark.parametrize("way", ["default", "variable", "rc", "setting"])
def test_caveat_notes_are_read_where_they_are(box, folders, way):
    folder = {"default": box.home / ".caveat/own", "variable": box.root / "own"}.get(way, box.root / "kb")
    path = write(folder / "entries" / "db" / "wal-on-nfs.md", CAVEAT_NOTE)
    if way == "variable":
        os.environ["CAVEAT_HOME"] = str(box.root)
    elif way == "rc":
        write(box.home / ".caveatrc.json", {"knowledgeRepo": str(folder)})
    elif way == "setting":
        folders = NoteFolders(box.spotter_home, box.project, (str(folder),))
    note = NoteSet(replace(folders, reads_caveat=True)).find("wal-on-nfs")
    symptom = "```\n# from the log\nsqlite3.OperationalError: locking protocol\n```"
    title = "SQLite: WAL mode fails on a network share"
    assert note.content == Content(title, symptom, "No shared memory.", "Use the rollback journal.", ("sqlite", "nfs"))
    with pytest.raises(SpotterError, match="only reads that folder"):
        writing.update(folders, note, {"cause": "x"})
    assert path.read_text() == CAVEAT_NOTE


def test_a_bad_file_is_named_and_the_rest_are_read(box, folders):
    save_note(box, "lock", LOCK)
    write(box.spotter_home / "notes" / "binary.md", b"\x00\x01\x02")
    write(box.spotter_home / "notes" / "empty.md", "")
    note_set = NoteSet(folders)
    assert note_set.find("lock").content == Content(**LOCK)
    assert ["binary.md is not a text" in note_set.problems[0], "empty.md has no symptom" in note_set.problems[1]] == [
        True
    ] * 2


@pytest.mark.parametrize(
    "title",
    ["../../escape", "/etc/passwd", "..", "CON", "README", "日本語の罠", "x" * 200, "C#", "Context", "Fix", "Symptom"],
)
def test_any_title_stays_inside_the_folder(folders, title):
    note = writing.record(folders, "project", title, "symptom", "", "fix")
    assert note.path.parent == folders.project / ".spotter" / "notes"
    assert contents(folders) == {note.id: Content(title, "symptom", "", "fix")}


@pytest.mark.parametrize("link", [".spotter", ".spotter/notes"])
def test_a_clones_link_leads_no_read_or_write_outside(box, folders, link):
    outside = write(box.root / "outside" / "notes" / "private.md", markdown(**LOCK))
    (box.project / link).parent.mkdir(exist_ok=True)
    (box.project / link).symlink_to(outside.parents[link == ".spotter"])
    assert contents(folders) == {}
    with pytest.raises(SpotterError, match="leads out of the notes folder"):
        writing.record(folders, "project", **WATCHERS)
    assert list(outside.parent.iterdir()) == [outside]


def test_notes_with_one_title_never_replace_each_other(folders):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: writing.record(folders, "personal", "Same", f"symptom {n % 8}", "", "fix"), range(16)))
    assert sorted(content.symptom for content in contents(folders).values()) == [f"symptom {n}" for n in range(8)]


def test_an_update_keeps_the_rest_of_the_file(box, folders):
    path = write(box.spotter_home / "notes" / "wal.md", CAVEAT_NOTE.replace("\n", "\r\n"))
    writing.update(folders, NoteSet(folders).find("wal"), {"cause": "NFS has no mmap.", "title": "WAL: no"})
    expected = CAVEAT_NOTE.replace("No shared memory.", "NFS has no mmap.")
    expected = expected.replace("'SQLite: WAL mode fails on a network share'", '"WAL: no"')
    assert path.read_bytes() == expected.replace("\n", "\r\n").encode()


def test_a_failed_write_leaves_the_old_note(box, folders, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    path = save_note(box, "lock", LOCK)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(SpotterError, match="No space left"):
        writing.update(folders, NoteSet(folders).find("lock"), {"cause": "new"})
    assert (list(path.parent.iterdir()), path.read_text()) == ([path], markdown(**LOCK))


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("resolution", "# T\n\n## Symptom\n\nS\n\n### Fix\n\n", "\n\n## Links\n\nKeep\n"),
        ("resolution", "# T\n\n## Symptom\n\nS\n\n## Resolution\n\n", "\n\n# Appendix\n\nKeep\n"),
        ("symptom", "# T\n\n## Symptom\n\n", "\n\nLinks\n-----\n\nKeep\n"),
        ("symptom", "# T\n\n", "\n\n## Workaround\n\nKeep\n"),
    ],
)
def test_an_update_spares_the_users_own_sections(box, folders, name, before, after):
    path = write(box.spotter_home / "notes" / "t.md", f"{before}OLD{after}")
    for text in ("# a comment\nOLD", "NEW"):
        writing.update(folders, NoteSet(folders).find("t"), {name: text})
    assert path.read_text().endswith(f"\nNEW{after}")
    assert "OLD" not in path.read_text()


def test_a_link_in_any_folder_of_the_project_is_not_followed(box):
    outside = write(box.root / "outside" / "private.md", markdown(**LOCK))
    folder = write(box.project / "docs" / "traps" / "own.md", markdown(**WATCHERS)).parent
    (folder / "file.md").symlink_to(outside)
    (folder / "folder").symlink_to(outside.parent)
    note_set = NoteSet(NoteFolders(box.spotter_home, box.project, ("docs/traps",)))
    assert ([note.id for note in note_set.notes], len(note_set.problems)) == (["traps/own"], 2)
