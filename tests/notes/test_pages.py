"""Notes as teams write them: pages of several traps, other headings, labels and front matter."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.sandbox import write
from rig.traps import LOCK, markdown
from spotter.notes.folders import NoteFolders, NoteSet
from spotter.notes.markdown import NoteFile
from spotter.notes.pages import traps_in

PORT, PORT_FIX = "Error: listen EADDRINUSE on port 3000", "Stop the other dev server."
HELD, HELD_FIX = "fatal: Unable to create index.lock", "Delete the stale lock file."
PAGES = {
    "headings": "# Traps\n\n## Port\n### Symptom\n`{}`\n### Fix\n{}\n\n## Lock\n### Symptom\n`{}`\n### Fix\n{}\n",
    "one level": "## Port\n## Problem\n`{}`\n## Solution\n{}\n## Lock\n## Problem\n`{}`\n## Solution\n{}\n",
    "groups": "# T\n## Build issues\n### 1. Port\n**Symptom:** `{}`\n\n**Quick fix**:\n{}\n## Errors\n### Lock\n"
    "- **Error message**: `{}`\n- **Workaround**: {}\n",
    "labels alone": "# Known issues\n\nProblem: `{}`\nFix: {}\n\nProblem: `{}`\nFix: {}\n",
    "numbered": "# T\n## Issue 1\n`{}`\n\n**Solution:** {}\n## Issue 2\n`{}`\n\n**Solution:** {}\n",
    "errors as headings": "# Troubleshooting\n## `{}`\n{}\n## `{}`\n{}\n",
    "errors as headings, with labels": "# T\n### `{}`\n**Fix:** {}\n### `{}`\n**Fix:** {}\n",
    "ways to fix": "## Port\n### Symptom\n`{}`\n### Fix\n#### On a Mac\nFix: {}\n"
    "## Lock\n### Symptom\n`{}`\n### Fix\n{}",
    "errors above a problem": '# T\n## "{}"\n**Problem:** Busy.\n\n**Solution:** {}\n'
    "## {}\n**Problem:** Stuck.\n\n**Solution:** {}\n",
    "numbers as headings": "# T\n## Error 404\n**Symptom:** `{}`\n**Fix:** {}\n"
    "## Issue 4\n**Symptom:** `{}`\n**Fix:** {}\n",
    "qualified labels": "# T\n## A\n`{}`\n\n**Solution 1 - Stop it:** {}\n## B\n`{}`\n\n**Fix (applied):** {}\n",
    "a column of two parts": "| Error | Likely cause and fix |\n|-|-|\n| `{}` | {} |\n| `{}` | {} |\n",
    "table": "# T\n\n| Symptom | Likely cause | Fix |\n|---|:-:|---|\n| `{}` | a \\| b | {} |\n| `{}` | | {} |\n",
}


@pytest.fixture(params=PAGES)
def page(request, box):
    text = PAGES[request.param].format(PORT, PORT_FIX, HELD, HELD_FIX)
    return write(box.spotter_home / "notes" / "traps.md", text.replace("\n", "\r\n").encode("utf-8-sig"))


def test_each_trap_of_a_page_is_a_note(box, page, talk):
    assert len(box.cli_json("notes", "list")) == 2
    recalled = talk.shell("git commit", HELD, 128)
    assert (HELD_FIX in recalled, PORT_FIX in recalled) == (True, False)
    assert PORT_FIX in talk.shell("npm start", PORT, 1)


def test_sharing_one_trap_leaves_the_other(box, page):
    _, held = box.cli_json("notes", "list")
    assert PORT not in box.cli("notes", "show", held["id"]).stdout
    shared = box.cli_json("notes", "share", held["id"])
    assert HELD_FIX in box.cli("notes", "show", shared["id"]).stdout
    left = page.read_text()
    assert (PORT_FIX in left, HELD in left) == (True, False)
    (port,) = box.cli_json("notes", "search", PORT)
    assert port["id"].startswith("personal/traps")


@pytest.mark.parametrize(
    "text",
    [
        f'---\nsymptoms:\n  - "{HELD}"\n  - "Something else"\n---\n{HELD_FIX}',
        f"---\nerror_messages:\n  - {HELD}\nfix: {HELD_FIX}\n---\n",
        f"---\nsymptom: {HELD}\n---\n# Lock\n## Solution\n{HELD_FIX}",
        f"# Lock\n## Symptom\n`{HELD}`\n## Workaround\n{HELD_FIX}",
        f"# Lock\n## 🧩 Problem description\nIt hangs.\n### Error message\n`{HELD}`\n## How to fix it\n{HELD_FIX}",
        f"# Lock\n\n**Symptom:** `{HELD}`\n\n**Fix:** {HELD_FIX}",
    ],
)
def test_common_headings_and_front_matter_are_understood(box, talk, text):
    write(box.spotter_home / "notes" / "lock.md", text)
    assert f"Resolution: {HELD_FIX}" in talk.shell("git commit", HELD, 128)


@pytest.mark.parametrize(
    "text",
    [
        markdown(**LOCK | {"symptom": "# a pasted comment\nFix: no\nProblem: no", "resolution": "Problem: a\nFix: b"}),
        markdown(**LOCK) + "\n### On a Mac\n**Fix:** a\n### On Linux\n**Fix:** b\n",
        markdown(**LOCK) + "\n| Error | Fix |\n|-|-|\n| a | b |\n| c | d |\n",
        "# Lock\n```\n## A\n### Fix\n## B\n### Fix\n```",
    ],
)
def test_one_note_is_not_taken_for_a_page(text):
    assert traps_in(text) == []


@pytest.mark.parametrize("symptom", [f"`{HELD}`", "Every commit hangs."])
@pytest.mark.parametrize(
    "layout",
    [
        "---\nissue: PROJ-1234\n---\n# Lock\n{}\n",
        "---\nissue: [12, 13]\n---\n# Lock\n{}\n",
        "---\ntitle: Lock\nissue: https://example.com/issues/12\n---\n{}\n",
        "# Lock\n{}\n\n## Issue\nhttps://example.com/issues/12\n\n## Resolution\nWait.\n",
        "# Lock\n{}\n\n## Issue\nThe maintainers know of it, and plan a change.\n\n## Resolution\nWait.\n",
        "# Lock\n{}\n\n### macOS\n**Fix:** brew\n### Linux\n**Fix:** apt\n",
        "# Lock\n{}\n\n## Error on macOS\nx\n\n## Why it fails\ny\n\n## Steps\nz\n",
        "# Lock\n## Symptom\n{}\n## Resolution\nWait.\n## Error message\nx\n## Workaround\ny\n",
    ],
)
def test_a_note_keeps_the_symptom_that_it_opens_with(layout, symptom):
    text = layout.format(symptom)
    assert traps_in(text) == []
    assert NoteFile(text).content().symptom.startswith(symptom)


@pytest.mark.parametrize(
    "fixes",
    ["### macOS\n**Fix:** brew\n### Linux\n**Fix:** apt\n", "## macOS\n### Fix\nbrew\n## Linux\n### Fix\napt\n"],
)
def test_each_of_several_fixes_says_where_it_applies(fixes):
    text = f"# Troubleshooting Git\n`{HELD}`\n\n{fixes}"
    content = NoteFile(text).content()
    assert (traps_in(text), content.symptom, content.resolution) == ([], f"`{HELD}`", "macOS: brew\n\nLinux: apt")


@pytest.mark.parametrize(
    ("opening", "count"),
    [("# Troubleshooting\nRead on.", 2), ("# Docker\nThe problems that we met.", 2), ("# Docker\nRead on.", 5)],
)
def test_the_introduction_to_a_page_is_no_symptom(opening, count):
    assert len(traps_in(opening + "\n## The port is taken\n**Fix:** Free it." * count)) == count


@pytest.mark.parametrize("title", ["`ffmpeg: command not found`", "ffmpeg: command not found"])
def test_an_error_in_the_title_counts(box, talk, title):
    write(box.spotter_home / "notes" / "n.md", f"# {title}\n**Problem:** It is not installed.\n**Fix:** Use apt.")
    assert talk.shell("python clip.py", "bash: jq: command not found", 127) == ""
    assert "Use apt." in talk.shell("python clip.py", "bash: ffmpeg: command not found", 127)


def test_reading_a_page_takes_time_in_proportion_to_its_length(box):
    def seconds(pairs):
        write(box.spotter_home / "notes" / "page.md", "**Symptom:** a\n**Fix:** b\n" * pairs)
        start = time.process_time()
        assert len(NoteSet(NoteFolders(box.spotter_home, box.project, ())).notes) == pairs
        return time.process_time() - start

    assert seconds(2400) < 20 * seconds(300)


LINES = [
    "# A",
    "## B",
    "### C failed",
    "## Symptom",
    "### Fix",
    "**Fix:** x",
    "Problem: y",
    "```",
    "",
    "|Error|Fix|",
    "|-|-|",
    "---",
    "## Error 404",
]


@given(st.lists(st.sampled_from(LINES), max_size=16))
def test_the_traps_of_any_page_do_not_overlap(lines):
    traps = traps_in("\n".join(lines))
    taken = [number for trap in traps for number in trap.lines]
    assert sorted(set(taken)) == taken
    assert all(trap.lines and NoteFile(trap.markdown).content("x").title for trap in traps)
