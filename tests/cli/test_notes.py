"""`spotter notes`, and the MCP tools."""

from pathlib import Path

import pytest

from rig.sandbox import write
from rig.sdk_client import with_client
from rig.traps import LOCK, LOCK_ERROR, WATCHERS, markdown


def add(box, note, *args, **options):
    return box.cli("notes", "add", *(f"--{name}={text}" for name, text in note.items()), *args, **options)


def test_add_list_show_and_search(box):
    assert "No notes" in box.cli("notes", "list").stdout
    assert add(box, LOCK).stderr == ""
    add(box, WATCHERS, "--scope", "project")
    own, personal = box.cli_json("notes", "list")
    assert own["path"].startswith(str(box.project / ".spotter" / "notes"))
    assert box.cli("notes", "show", personal["id"]).stdout == markdown(**LOCK)
    for query in (LOCK_ERROR, "dynamodb"):
        assert box.cli_json("notes", "search", query) == [personal]
    assert box.cli_json("notes", "search", "banana") == []
    assert "There is no note" in box.cli("notes", "show", "../config", status=1).stderr
    assert "needs a symptom" in add(box, LOCK | {"symptom": " "}, status=1).stderr


def test_the_tools_refuse_when_off_and_work_when_on(box):
    box.configure(notes=False)

    async def conversation(client, call):
        for name, arguments in {"search": {}, "read": {"id": "x"}, "record": LOCK, "update": {"id": "x"}}.items():
            assert "`notes = false`" in await call(f"notes_{name}", **arguments)
        assert not (box.spotter_home / "notes").exists()
        box.configure(notes=True)
        saved = await call("notes_record", **LOCK)
        assert [note["id"] for note in (await call("notes_search", query=LOCK_ERROR))["notes"]] == [saved["id"]]
        assert "secret" in (await call("notes_update", id=saved["id"], cause="password=hunter2hunter2"))["warning"]
        read = await call("notes_read", id=saved["id"])
        assert read["markdown"] == markdown(**LOCK | {"cause": "password=hunter2hunter2"})
        assert "Nothing to change" in await call("notes_update", id=saved["id"])

    with_client(box, conversation)


def test_edit_share_and_rm(box):
    path = Path(add(box, LOCK).stdout.strip())
    box.cli("notes", "edit", path.stem, "--resolution", "Wait for it.")
    editor = write(box.root / "my editor", '#!/bin/sh\necho "Or ask $1." >> "$2"')
    editor.chmod(0o755)
    box.cli("notes", "edit", path.stem, EDITOR=f"'{editor}' Ana")
    assert "Set EDITOR" in box.cli("notes", "edit", path.stem, status=1).stderr
    text = path.read_text()
    assert text.endswith("Wait for it.\nOr ask Ana.\n")

    taken = write(box.project / ".spotter" / "notes" / path.name, markdown(**WATCHERS))
    done = box.cli("notes", "share", f"personal/{path.stem}")
    assert (Path(done.stdout.strip()).read_text(), done.stderr, path.exists()) == (text, "", False)
    assert taken.read_text() == markdown(**WATCHERS)
    assert "already" in box.cli("notes", "share", path.stem, status=1).stderr
    box.cli("notes", "rm", path.stem)
    assert [note["title"] for note in box.cli_json("notes", "list")] == [LOCK["title"]]


def test_a_folder_that_is_only_read_is_left_alone(box):
    other = write(box.root / "wiki" / "lock.md", markdown(**LOCK))
    box.configure(notes_dirs=[str(other.parent)])
    for action in ("rm", "share"):
        assert "only reads" in box.cli("notes", action, "lock", status=1).stderr
    assert other.exists()
    assert not (box.project / ".spotter").exists()


@pytest.mark.parametrize(
    ("text", "is_secret"),
    [
        ("SyntaxError: Unexpected token: punc", False),
        ("Set GITHUB_TOKEN: export it first. The token is valid for 90days.", False),
        ('FATAL: password authentication failed. Use `password: "$PGPASSWORD"` or API_KEY=your-key-123', False),
        ("curl -H 'Authorization: Bearer <token>' fails with secret: missing-or-empty", False),
        ("Connect to postgres://app:s3cr3tpw@db/shop", True),
        ("export GH_TOKEN=ghp_" + "a1B2" * 9, True),
    ],
)
def test_only_a_note_with_a_secret_draws_the_warning(box, text, is_secret):
    added = add(box, LOCK | {"resolution": text})
    shared = box.cli("notes", "share", Path(added.stdout.strip()).stem)
    assert ("secret" in added.stderr, "secret" in shared.stderr) == (is_secret, is_secret)
