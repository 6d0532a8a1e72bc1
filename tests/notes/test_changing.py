"""Removing, sharing and editing a note leave all other text as it was."""

import pytest

from rig.sandbox import write
from spotter.notes import writing
from spotter.notes.folders import NoteFolders, NoteSet
from spotter.support.errors import SpotterError

PAGES = {
    "labels": ("# Docker\n\n", "## {0}\n**Symptom:** {0} busy\n\n**Fix:** Free the {0}.\n\n"),
    "headings": ("# Docker\n\n", "## {0}\n### Symptom\n{0} busy\n### Fix\nFree the {0}.\n\n"),
    "errors": ("# Docker\n\n", "## `Error: {0} busy`\nFree the {0}.\n\n"),
    "errors in plain words": ("# Known issues\n\nRead on.\n\n", "## The {0} fails\nFree the {0}.\n\n"),
    "numbered": ("# Docker\n\n", "## Error 404 on {0}\n**Cause:** busy\n**Fix:** Free the {0}.\n\n"),
    "table": ("# Docker\n\n| Symptom | Fix |\n|--|--|\n", "| `Error: {0} busy` | Free the {0}. |\n"),
}
LABEL_PAIR = "**Symptom:** {0} busy\n**Fix:** Free the {0}.\n\n"


@pytest.fixture
def folders(box):
    return NoteFolders(box.spotter_home, box.project, ())


@pytest.fixture
def path(box):
    return box.spotter_home / "notes" / "page.md"


def first_note(folders):
    return next(note for note in NoteSet(folders).notes if note.id.startswith("personal/"))


def shared_text(folders):
    return "".join(path.read_text() for path in folders.folder("project").glob("*.md"))


@pytest.mark.parametrize("change", [writing.remove, writing.share])
@pytest.mark.parametrize("other", ["## Contacts\nCall Ana.\n", "## Workarounds\nCall Ana.\n"])
@pytest.mark.parametrize("layout", ["labels", "headings", "numbered", "table"])
def test_taking_every_trap_leaves_the_rest_of_the_page(folders, path, layout, other, change):
    head, trap = PAGES[layout]
    if layout == "table":
        other = "\n## Contacts\nCall Ana.\n"
    write(path, head + trap.format("port") + trap.format("lock") + other)
    change(folders, first_note(folders))
    change(folders, first_note(folders))
    assert path.read_text() == head + other
    assert "Ana" not in shared_text(folders)


@pytest.mark.parametrize("layout", PAGES)
def test_the_last_trap_keeps_its_id_and_its_fix(folders, path, layout):
    head, trap = PAGES[layout]
    write(path, head + trap.format("port") + trap.format("lock"))
    port, lock = NoteSet(folders).notes
    writing.remove(folders, port)
    (left,) = NoteSet(folders).notes
    assert (left.id, left.content, left.content.resolution) == (lock.id, lock.content, "Free the lock.")
    writing.remove(folders, left)
    assert path.exists() == ("Read on" in head)


@pytest.mark.parametrize("other", ["## Contacts\nCall Ana.\n", "## References\nCall Ana.\n", "---\n\nCall Ana.\n"])
def test_a_pair_of_labels_ends_before_the_next_section(folders, path, other):
    write(path, "# Docker\n\n" + "".join(map(LABEL_PAIR.format, ["port", "disk", "lock"])) + other)
    writing.share(folders, NoteSet(folders).find("lock-busy"))
    assert path.read_text().endswith(f"Free the disk.\n\n{other}")
    assert "Ana" not in shared_text(folders)


@pytest.mark.parametrize("change", [writing.remove, writing.share])
@pytest.mark.parametrize(
    "text",
    [
        f"# Docker\n\n{LABEL_PAIR}## Contacts\nCall Ana.\n",
        f"# Docker\n\n{LABEL_PAIR}## References\nCall Ana.\n",
        f"# Docker\n\nCall Ana.\n\n{LABEL_PAIR}",
        "# Docker\n\n## Contacts\nCall Ana.\n",
        "# Docker\n## Symptom\na\n## Fix\nb\n## Contacts\nCall Ana.\n",
    ],
)
def test_a_file_that_may_hold_more_than_its_note_is_left_alone(folders, path, text, change):
    write(path, text)
    with pytest.raises(SpotterError, match="may not be part of the note"):
        change(folders, first_note(folders))
    assert (path.read_text(), shared_text(folders)) == (text, "")


@pytest.mark.parametrize(
    "text",
    [
        "# Docker\nCall Ana.\n" + "## Symptom\na\n## Fix\nb\n" * 2,
        "# Docker\n" + LABEL_PAIR * 2 + "---\n\nCall Ana.\n",
    ],
)
def test_a_trap_stays_if_the_other_would_take_in_the_pages_text(folders, path, text):
    write(path, text)
    with pytest.raises(SpotterError, match="would be misread"):
        writing.share(folders, first_note(folders))
    assert (path.read_text(), shared_text(folders)) == (text, "")


def test_a_note_is_shared_with_its_introduction_and_its_links(folders, path):
    text = "# Port\nSeen in March.\n## Symptom\nbusy\n## Fix\nFree it.\n## Links\nThe manual\n"
    write(path, text)
    writing.share(folders, first_note(folders))
    assert (path.exists(), shared_text(folders)) == (False, text)


def test_a_shared_row_keeps_every_column(folders, path):
    write(path, "| Symptom | Fix | Owner | Notes |\n|-|-|-|-|\n| port busy | Free it. | Ana | never in prod |\n")
    assert writing.share(folders, first_note(folders)).content.resolution == "Free it."
    assert "- Owner: Ana\n- Notes: never in prod" in shared_text(folders)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("resolution", "---\nsymptoms:\n  - a\nfix: OLD\n---\n", '---\nsymptoms:\n  - a\nfix: "NEW"\n---\n'),
        ("symptom", "---\nsymptoms:\n- OLD\n- OLD\ntags: x\n---\nb\n", '---\nsymptoms: "NEW"\ntags: x\n---\nb\n'),
        ("resolution", "---\nsymptom: a\n---\nOLD\n", "---\nsymptom: a\n---\n## Resolution\n\nNEW\n"),
        (
            "resolution",
            "# T\n**Symptom:** a\n**Fix:** OLD\nOLD\n**Prevention:** pin it\n**Owner:** Ana\n",
            "# T\n**Symptom:** a\n**Fix:** NEW\n\n**Prevention:** pin it\n**Owner:** Ana\n",
        ),
        ("resolution", "Problem: a\nFix: OLD\nOwner: Ana\n", "Problem: a\nFix: NEW\n\nOwner: Ana\n"),
        (
            "resolution",
            "**Symptom:** a\n**Fix:** OLD\n**Reviewed by (2 people):** Ana\n",
            "**Symptom:** a\n**Fix:** NEW\n\n**Reviewed by (2 people):** Ana\n",
        ),
    ],
)
def test_an_edit_replaces_the_part_where_it_is_written(folders, path, name, before, after):
    write(path, before)
    writing.update(folders, first_note(folders), {name: "NEW"})
    assert path.read_text() == after


@pytest.mark.parametrize(
    "text",
    [
        "# T\n## Symptom\na\n## Workaround\nb\n## Fix\nc\n",
        "---\nfix: b\n---\n# T\n## Symptom\na\n## Fix\nc\n",
        "# T\n**Symptom:** a\n**Fix (on a Mac):** b\n**Fix (on Linux):** c\n",
    ],
)
def test_a_part_that_is_in_several_places_is_not_edited(folders, path, text):
    write(path, text)
    with pytest.raises(SpotterError, match="in several places"):
        writing.update(folders, first_note(folders), {"resolution": "NEW"})
    assert path.read_text() == text
