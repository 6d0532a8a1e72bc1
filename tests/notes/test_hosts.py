"""Notes on the real hosts."""

import json

import pytest

from rig.chat import Chat
from rig.examples import ORDINARY
from rig.mock_anthropic import tool_use
from rig.mock_responses import code, say, shell
from rig.run_claude import either_login
from rig.sandbox import PROGRAMS, wait_until, write
from rig.traps import LOCK, LOCK_ERROR, LOCK_PROMPT, OTHER_ERROR, WATCHERS, WATCHERS_ERROR

pytestmark = pytest.mark.usefixtures("saved_notes")
STRUGGLE = ["sh build.sh", "git --no-pager version"] * 2 + ["sh build.sh", "echo > fixed", "sh build.sh"]


@pytest.fixture(autouse=True)
def scripts(box):
    write(box.project / "dev.sh", f'echo "{WATCHERS_ERROR}" >&2; exit 1')
    write(box.project / "build.sh", f'[ -e fixed ] || {{ echo "{OTHER_ERROR}"; exit 1; }}')


def test_claude_gets_a_note_with_the_error_itself(box, claude, models):
    box.add_server("infra", box.scripted_server("plan", failing=["plan"], says=LOCK_ERROR))
    models.agent_says([tool_use("Bash", command="sh dev.sh")], [tool_use("mcp__infra__plan")])
    with Chat(claude, "--allowedTools", "Bash,mcp__infra") as chat:
        chat.send(ORDINARY)
        chat.send(LOCK_PROMPT)
    assert [len(models.hints(request)) for request in models.agent_requests] == [0, 1, 2, 2]
    assert chat.notices == [f'Spotter recalled the note "{note["title"]}"' for note in (WATCHERS, LOCK)]


def test_claude_records_a_note_after_a_struggle(box, claude, models):
    record = tool_use("mcp__plugin_spotter_spotter__notes_record", title="Mine", symptom=OTHER_ERROR, resolution="Fix")
    models.agent_says(*([tool_use("Bash", command=command)] for command in STRUGGLE), [record])
    with Chat(claude, "--allowedTools", "Bash,mcp__plugin_spotter_spotter") as chat:
        chat.send(ORDINARY)
        assert [len(models.hints(request)) for request in models.agent_requests] == [0] * 7 + [1, 1]
        chat.send("/clear")
        chat.send(f"I get {OTHER_ERROR}")
    assert "> Title: Mine" in models.hints()[0]


def test_codex_gets_notes_and_a_suggestion(codex, codex_models):
    read = code("text(JSON.stringify(await tools.mcp__spotter__notes_read({id: 'lock'})))")
    codex_models.agent_says(shell("sh dev.sh"), *map(shell, STRUGGLE), read)
    codex.turn(LOCK_PROMPT, "-s", "danger-full-access")
    assert [len(codex_models.hints(request)) for request in codex_models.agent_requests] == [1] + [2] * 7 + [3, 3]
    for hint, words in zip(codex_models.hints(), (LOCK["title"], WATCHERS["title"], "notes_record"), strict=True):
        assert words in hint
    assert "## Resolution" in json.dumps(codex_models.agent_requests[-1]["input"][-1])


@pytest.mark.skipif(not PROGRAMS["tmux"], reason="needs tmux")
def test_codex_sees_a_slow_command_that_failed_between_turns(box, codex, codex_models):
    slow = {"cmd": "until [ -e go ]; do sleep 0.1; done; sh dev.sh", "yield_time_ms": 250}
    codex_models.judge = lambda request: say('{"title": "A title"}')
    codex_models.agent_says(code(f"text(await tools.exec_command({json.dumps(slow)}))"), say("Started"), shell("true"))
    with codex.tui("-s", "danger-full-access") as tui:
        tui.submit(ORDINARY)
        wait_until(lambda: any("task_complete" in path.read_text() for path in codex.rollouts()))
        write(box.project / "go", "")
        wait_until(lambda: "ENOSPC" in codex.rollouts()[0].read_text())
        tui.submit("How did it go?")
        wait_until(lambda: len(codex_models.agent_requests) == 4)
    assert WATCHERS["title"] in codex_models.hints()[0]


@either_login
def test_on_claude_code_a_note_is_asked_for_listed_and_recalled_from_a_page(box, claude, models, flags):
    page = f"## Port\n### Symptom\n`{OTHER_ERROR}`\n### Workaround\nInstall it.\n"
    page += "## Disk\n**Problem:** Full\n\n**Fix:** Tidy"
    write(box.project / ".spotter" / "notes" / "traps.md", page)
    models.agent_says([tool_use("Bash", command="sh build.sh || true")])
    with Chat(claude, *flags, "--allowedTools", "Bash") as chat:
        chat.send(ORDINARY)
        assert "Resolution: Install it." in models.hints()[-1]
        chat.send("Save that as a note")
        assert "mcp__plugin_spotter_spotter__notes_record" in models.hints()[-1]
        requests = len(models.requests)
        assert "project/traps#disk: Disk" in chat.send("/spotter:notes")
        assert LOCK["resolution"] in chat.send("/spotter:notes state lock")
        assert len(models.requests) == requests


def test_on_codex_a_note_is_asked_for_listed_and_recalled_behind_a_pipe(codex, codex_models):
    codex_models.agent_says(shell("sh dev.sh 2>&1 | cat"))
    codex.turn("Start it, and save what you learn as a note", "-s", "danger-full-access")
    asked, recalled = codex_models.hints()
    assert ("mcp__spotter__notes_record" in asked, WATCHERS["title"] in recalled) == (True, True)
    codex.turn("$spotter:notes state lock")
    assert any(LOCK["resolution"] in hint for hint in codex_models.hints())
