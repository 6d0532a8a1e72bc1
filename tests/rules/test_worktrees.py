"""Worktrees of one repository are one project, and a plugin is muted as a server is."""

import pytest

from rig.examples import ORDINARY, RELEASE, WANTS_RELEASE, mcp, skill
from rig.sandbox import write, write_skill
from spotter.model import Tool, project_root
from spotter.store import mutes


@pytest.fixture
def linked(box, stocked):
    box.configure(judge="none")
    box.git(box.project, "init")
    box.git(box.project, "commit", "--allow-empty", "-m", "First")
    box.git(box.project, "worktree", "add", str(folder := box.root / "linked"))
    write_skill(folder / ".claude" / "skills" / RELEASE[0], RELEASE[1])
    return folder


def test_an_empty_git_folder_does_not_make_another_project(box, linked):
    """Codex's sandbox makes one in each folder that a command may write to."""
    for checkout in (box.project, linked):
        (checkout / "app" / ".git").mkdir(parents=True)
        assert project_root(checkout / "app") == checkout
    (box.home / ".git").mkdir()
    assert project_root(box.home / "no-checkout") == box.home / "no-checkout"


def test_mutes_pauses_and_learning_are_shared(box, linked, new_talk):
    assert "release-notes" in new_talk(linked).turn(WANTS_RELEASE)
    assert "Forgot 1 prompt " in box.cli("forget").stdout
    box.cli("mute", "release-notes")
    assert new_talk(linked).turn(WANTS_RELEASE) == ""
    box.cli("unmute", "release-notes", cwd=linked)
    box.cli("pause", cwd=linked)
    assert new_talk().turn(WANTS_RELEASE) == ""
    box.cli("resume")
    assert "release-notes" in new_talk().turn(WANTS_RELEASE)


def test_a_mute_stored_under_a_worktree_carries_over(box, db, linked, new_talk):
    mutes.add(db, mutes.Control(str(linked), "mute", "release-notes"))
    assert new_talk().turn(WANTS_RELEASE) == ""
    box.cli("unmute", "release-notes")
    assert box.rows("SELECT 1 FROM rules") == []


def test_a_folder_cannot_claim_to_be_a_worktree(box, linked, new_talk):
    new_talk().turn(ORDINARY)
    write(box.root / "other" / ".git", (linked / ".git").read_text())
    assert "Forgot 0 prompts" in box.cli("forget", cwd=box.root / "other").stdout


def test_a_plugins_name_covers_all_that_it_brought():
    brought = [
        skill("kit:deploy", ""),
        mcp("plugin:kit:cloud", "list", ""),
        Tool("mcp__cloud__list", "mcp", "list", "", "cloud", plugin="kit"),
    ]
    assert all(tool.matches("kit") for tool in brought)
    assert not any(tool.matches("kit") for tool in (skill("kitchen:deploy", ""), mcp("toolkit", "list", "")))
