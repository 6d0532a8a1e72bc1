"""The real hosts, with other hooks beside Spotter's and a user who types during turns and takes things back."""

import json
import re
import sys
import threading
from contextlib import suppress

import pytest

from rig import codex_models as for_codex
from rig.chat import Chat
from rig.examples import (
    MIGRATION,
    ORDINARY,
    POSTMORTEM,
    RELEASE,
    UNCHECKED_REPLY,
    WANTS_MIGRATION,
    WANTS_RELEASE,
    plain_keeps,
    plain_picks,
)
from rig.mock_anthropic import tool_use
from rig.mock_responses import code, say, shell
from rig.models import verdict
from rig.run_claude import either_login
from rig.sandbox import wait_until, write, write_skill

SCANNER = 'import sys\nif "zanzibar" in sys.stdin.read():\n    sys.stderr.write("No secrets")\n    sys.exit(2)'
SECRET = "Never share the key zanzibar."
PICK = POSTMORTEM[0]


def hook_for(box, script):
    return [{"hooks": [{"type": "command", "command": f"{sys.executable} {write(box.root / 'hook.py', script)}"}]}]


@pytest.fixture(autouse=True)
def tools(box, stocked):
    for name, description in (RELEASE, MIGRATION, POSTMORTEM):
        write_skill(box.project / ".agents" / "skills" / name, description)


def judgement(document):
    picks = [PICK] if document["prompt"] == ORDINARY and "reply" not in document else plain_picks(document)
    return json.dumps(json.loads(verdict(*picks)) | plain_keeps(document))


def once(signal, reply):
    """An agent's step that waits for the test."""
    return lambda request: signal.wait(60) and reply


def kept(box):
    return [row["text"] for row in box.rows("SELECT text FROM standing")]


def assert_no_trace(box, api, *words):
    sent = json.dumps([getattr(request, "body", request) for request in api.judge_requests])
    assert [word for word in words if word in sent or word.encode() in box.stored_bytes()] == []


@either_login
def test_a_mixed_conversation_in_claude_codes_terminal(box, claude, models, flags):
    def ask(prompt, *steps):
        models.agent_says(*steps, reply := f"Answer {len(models.requests)}.")
        tui.submit(prompt)
        tui.wait_for(rf"{reply}(?s:.*)· done", 60)

    def start_working(prompt, *steps):
        answered = len(models.agent_requests)
        models.agent_says(once(may_go_on := threading.Event(), [tool_use("Bash", command="echo hi")]), *steps)
        tui.submit(prompt)
        wait_until(lambda: len(models.agent_requests) > answered, 60)
        return may_go_on

    def empty_the_input(prompt):
        """The host puts a blocked or withdrawn prompt back for editing."""
        tui.wait_for(f"─\n❯.{prompt}")
        tui.keys("C-e", "C-u")
        wait_until(lambda: not re.search(f"─\n❯.{prompt}", tui.screen()))

    def queue(prompt):
        queued = transcript.read_text().count('"enqueue"')
        tui.submit(prompt)
        wait_until(lambda: transcript.read_text().count('"enqueue"') > queued)

    box.set_claude_settings(hooks={"UserPromptSubmit": hook_for(box, SCANNER)})
    models.judge = judgement
    with claude.tui("--allowedTools", "Bash", *flags) as tui:
        ask("Never rename the orders table.")
        transcript = wait_until(lambda: next(box.claude_dir.glob("projects/*/*.jsonl"), None))
        tui.submit(SECRET)
        tui.wait_for("No secrets")
        empty_the_input(SECRET)

        may_go_on = start_working(ORDINARY, [tool_use("Skill", skill=PICK)], "Both are done.")
        queue(WANTS_RELEASE)
        may_go_on.set()
        tui.wait_for(r"Both are done(?s:.*)· done", 60)
        hints = str(models.hints(models.agent_requests[-2]))
        assert (PICK in hints, RELEASE[0] in hints) == (True, True)

        may_go_on = start_working("Never touch the withdrawn table.")
        wait_until(lambda: len(kept(box)) == 2)
        tui.keys("Escape")
        wait_until(lambda: len(kept(box)) == 1)
        empty_the_input("Never touch the withdrawn table.")
        may_go_on.set()

        may_go_on = start_working("Tidy the imports", "Tidied.")
        queue("/spotter:pause")
        queue("Never mention the overtaking merger.")
        may_go_on.set()
        tui.wait_for("Paused in this project")
        tui.submit("/spotter:pause off")
        tui.wait_for("Resumed")

        ask("Never edit the rewound file.")
        wait_until(lambda: len(kept(box)) == 2)
        tui.submit("/rewind")
        tui.wait_for(r"❯ \(current\)")
        while "❯ (current)" in tui.screen():  # The menu drops a key that comes as it opens.
            tui.keys("Up")
            with suppress(TimeoutError):
                tui.wait_for(r"\n +\(current\)", timeout=3)
        tui.keys("Enter")
        tui.wait_for("Restore conversation")
        tui.keys("Enter")
        wait_until(lambda: len(kept(box)) == 1)
        empty_the_input("Never edit the rewound file.")

        tui.submit("/spotter:handoff")
        tui.wait_for("The next new conversation")
        tui.submit("/clear")
        wait_until(lambda: len(list(transcript.parent.glob("*.jsonl"))) == 2)
        ask(WANTS_MIGRATION)
    told = models.agent_requests[-1].text
    assert all(words in told for words in (WANTS_RELEASE, "orders table", f'skill \\"{MIGRATION[0]}'))
    assert not any(word in told for word in ("zanzibar", "withdrawn table", "overtaking", "rewound file"))
    assert box.rows("SELECT outcome FROM findings WHERE tool = ?", PICK) == [{"outcome": "adopted"}]
    assert_no_trace(box, models, "zanzibar", "overtaking merger")


def test_with_no_module_a_blocked_prompt_leaves_no_trace_either(box, old_claude, models):
    box.set_claude_settings(hooks={"UserPromptSubmit": hook_for(box, SCANNER)})
    models.agent_says([tool_use("Bash", command="echo hi")])
    with Chat(old_claude, "--allowedTools", "Bash") as chat:
        chat.send(SECRET)
        chat.send(WANTS_RELEASE)
    assert RELEASE[0] in models.hints()[0]
    assert_no_trace(box, models, "zanzibar")


def test_a_mixed_conversation_in_codexs_terminal(box, codex, codex_models):
    def judge(request):
        is_ours = "You audit a coding agent." in json.dumps(request)
        return say(judgement(for_codex.judge_document(request)) if is_ours else '{"title": "A title"}')

    def wait_for_reply(reply):
        wait_until(lambda: reply in (screen := tui.screen()) and "esc to interrupt" not in screen, 60)

    write(codex.codex_home / "hooks.json", {"hooks": {"UserPromptSubmit": hook_for(box, SCANNER)}})
    codex_models.judge = judge
    with codex.tui() as tui:
        codex_models.agent_says(say("Noted."))
        tui.submit("Never rename the orders table.")
        wait_for_reply("Noted.")
        tui.submit(SECRET)
        tui.wait_for("No secrets")

        may_go_on = threading.Event()
        codex_models.agent_says(once(may_go_on, shell("echo one")), shell("echo two"), say("Both are done."))
        tui.submit(ORDINARY)
        wait_until(lambda: len(codex_models.agent_requests) == 2)
        tui.submit(WANTS_RELEASE)
        tui.wait_for("Messages to be submitted")
        may_go_on.set()
        wait_for_reply("Both are done.")
        hints = str(codex_models.hints())
        assert (PICK in hints, RELEASE[0] in hints) == (True, True)

        answered = len(codex_models.agent_requests)
        codex_models.agent_says(once(may_go_on := threading.Event(), shell("echo three")))
        tui.submit("Tidy the imports")
        wait_until(lambda: len(codex_models.agent_requests) > answered)
        tui.submit(f"Steered: {SECRET}")
        tui.wait_for("Messages to be submitted")
        may_go_on.set()
        wait_until(lambda: tui.screen().count("No secrets") == 2)
        tui.submit(WANTS_MIGRATION)
        wait_until(lambda: MIGRATION[0] in str(codex_models.hints()), 60)
    assert kept(box) == ["Never rename the orders table."]
    codex_models.requests[:] = [request for request in codex_models.requests if "You audit" in json.dumps(request)]
    assert_no_trace(box, codex_models, "zanzibar")


def test_a_rewind_on_codex_drops_its_instruction(box, codex, codex_models):
    codex_models.judge = lambda request: say(judgement(for_codex.judge_document(request)))
    with codex.app_server() as app:
        app.open_thread()
        app.send("Never rename the orders table.")
        app.send("Never edit the rewound file.")
        wait_until(lambda: len(kept(box)) == 2)
        last = [note["params"]["turn"]["id"] for note in app.notifications if note["method"] == "turn/completed"][-1]
        app.request("thread/revert", {"threadId": app.thread, "beforeTurnId": last})
        app.send("Tidy the imports")
    assert kept(box) == ["Never rename the orders table."]
    assert "rewound" not in json.dumps(codex_models.agent_requests[-1])


def test_a_commands_workdir_on_codex_is_no_project(box, codex, codex_models):
    package = box.project / "node_modules" / "x"
    write(package / ".codex" / "config.toml", box.server_table("planted", "tool"))
    run = json.dumps({"cmd": "echo hi", "workdir": str(package)})
    codex_models.agent_says(code(f"text(await tools.exec_command({run}))"), shell("sleep 3"))  # A probe's time.
    codex.turn(ORDINARY)
    assert "hi" in json.dumps(codex_models.agent_requests[1]["input"][-1])
    assert box.server_starts() == []


def test_a_scripts_first_message_gets_its_hint_at_once_and_keeps_its_result(claude, models):
    models.judge = judgement
    models.agent_says("The result.", "Something else.")
    with Chat(claude) as chat:
        assert chat.send(ORDINARY) == "The result."
    (request,) = models.agent_requests
    assert PICK in models.hints(request)[0]


def test_an_instruction_is_kept_although_a_command_comes_before_its_verdict(box, claude, models):
    models.judge = judgement
    with claude.tui() as tui:
        tui.submit("Tidy the imports")
        tui.wait_for("· done", 60)
        box.wait_for_audits(2)
        box.configure(wait="never")
        models.judge_may_answer.clear()
        asked = len(models.judge_requests)
        models.agent_says(lambda request: wait_until(lambda: len(models.judge_requests) > asked) and "Noted.")
        tui.submit("Never rename the orders table.")
        tui.wait_for("Noted.")
        tui.submit("/spotter:keep list")
        tui.wait_for("no standing instruction")
        models.judge_may_answer.set()
        wait_until(lambda: kept(box) == ["Never rename the orders table."])


def test_the_reply_after_another_stop_hook_is_audited(box, claude, models):
    script = 'import json, sys\nif not json.load(sys.stdin)["stop_hook_active"]:\n    print("More", file=sys.stderr)\n'
    box.set_claude_settings(hooks={"Stop": hook_for(box, f"{script}    sys.exit(2)")})
    models.agent_says("First.", f"Final. {UNCHECKED_REPLY}")
    with Chat(claude) as chat:
        chat.send("Tidy the imports")
        wait_until(lambda: any("Final." in request.text for request in models.judge_requests))
