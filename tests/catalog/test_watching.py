"""A change on disk is noticed, at little cost."""

import shutil

import pytest

from rig.examples import ORDINARY, TICKET
from rig.sandbox import write, write_skill
from spotter.catalog import disk
from spotter.notes.folders import NoteFolders, NoteSet

BALLAST = "x" * 2 * disk.SMALL_BYTES


@pytest.fixture
def catalog(box, talk):
    return talk.worker.project(box.project).catalog


def servers(snapshot):
    return [server.name for server in snapshot.discovery.servers]


def test_a_large_state_file_is_read_after_a_turn_and_never_for_a_prompt(box, talk, catalog, monkeypatch):
    box.set_state(history=BALLAST)
    box.add_server("tracker", box.scripted_server(TICKET))
    talk.turn(ORDINARY)
    box.settle()
    assert servers(catalog.snapshot) == []
    monkeypatch.setattr(disk, "REREAD_SECONDS", 0)
    talk.prompt(ORDINARY)
    box.settle()
    assert servers(catalog.snapshot) == []
    talk.stop()
    box.settle()
    assert "mcp__tracker__create_ticket" in [tool.id for tool in catalog.snapshot.tools]


def test_a_probe_goes_by_what_a_large_file_says_now(box, talk, catalog):
    box.set_state(history=BALLAST)
    box.add_server("tracker", box.scripted_server(TICKET))
    assert servers(talk.worker.run(catalog.update)) == ["tracker"]
    box.set_project_state(disabledMcpServers=["tracker"])
    talk.turn(ORDINARY)
    assert box.server_starts() == []


def test_a_large_broken_file_is_explained(box, talk, catalog):
    write(box.home / ".claude.json", f'{{"history": "{BALLAST}",}}')
    assert "trailing comma" in talk.worker.run(catalog.update).problems[0].message


def test_a_skills_removal_is_seen(box, talk, catalog):
    skill = box.project / ".claude" / "skills" / "release-notes"
    shutil.rmtree(skill)
    assert "release-notes" not in [tool.id for tool in talk.worker.run(catalog.scan).tools]


@pytest.mark.parametrize("way", ["in place", "by replacing it", "behind a link"])
def test_an_edited_skill_is_seen(box, talk, catalog, way):
    files = [box.add_skill(f"skill-{number}", "Old") for number in range(2)]
    elsewhere = write_skill(box.root / "elsewhere", "Old")
    files[1].unlink()
    files[1].symlink_to(elsewhere)
    talk.worker.run(catalog.scan)
    if way == "in place":
        write_skill(files[0].parent, "New")
    else:
        write_skill(box.root / "draft", "New").replace(elsewhere if way == "behind a link" else files[0])
    assert "New" in [tool.description for tool in talk.worker.run(catalog.scan).tools]


def test_a_notes_folders_git_is_not_watched(box):
    folders = NoteFolders(box.spotter_home, box.project, ())
    objects = write(folders.folder("personal") / ".git" / "objects" / "one", "").parent
    note_set = NoteSet(folders)
    write(objects / "two", "")
    assert note_set.is_current(folders)
