"""`spotter notes`, and the MCP tools."""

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
