"""The handoff on the real Claude Code."""

import json
import re
import threading

import pytest

from rig.chat import Chat
from rig.mock_anthropic import tool_use
from rig.sandbox import PROGRAMS, wait_until, write
from rig.window import whole

ALLOW = ("--allowedTools", "Bash,Agent,mcp__big,mcp__plugin_spotter_spotter")
LOG = "".join(f"línea {number}\n" for number in range(4000))


def through_the_agent(chat, models, name):
    def call(**arguments):
        models.agent_says([tool_use(f"mcp__plugin_spotter_spotter__{name}", **arguments)])
        chat.send("Fetch it")
        return models.last_tool_result()

    return call


def test_clear_briefs_from_its_own_window_and_the_rest_can_be_fetched(box, claude, models):
    write(box.project / "log", LOG)
    box.add_server("big", box.scripted_server("dump", says="wide " * 22_000))
    with Chat(claude, *ALLOW) as chat, Chat(claude) as parallel:
        models.agent_says([tool_use("Bash", command="cat log")], [tool_use("mcp__big__dump")], "Shall I fix it?")
        chat.send("Read the log")
        parallel.send("A parallel matter")
        chat.worker().kill()
        chat.send("/clear")
        chat.send("yes")
        (briefing,) = models.hints()
        assert "(2 tool calls)\nUser:\n> Read the log\nAgent:\n> Shall I fix it?" in briefing
        assert not any(words in models.agent_requests[-1].text for words in ("línea", "parallel matter"))
        search, read = (through_the_agent(chat, models, f"archive_{name}") for name in ("search", "read"))
        (hit,) = search(query='"línea 3999"')["hits"]
        assert whole(read, call=hit["call"])[-1] == ("output", LOG)
        assert read(call=hit["call"] + 1)["total_chars"] > 110_000
        assert len(search(query='"línea 3999"')["hits"]) == 1


def test_compaction_adds_only_the_pointer(claude, models):
    with Chat(claude) as chat:
        for prompt in ("The plan", "/compact", "go on"):
            chat.send(prompt)
    (pointer,) = models.hints()
    assert pointer.startswith("Earlier turns and their full tool output are archived.")
    assert "The plan" not in pointer


def test_the_skill_hands_over_a_turn_whose_stop_never_fired(claude, models):
    def die(request):
        wait_until(lambda: "Half done" in json.dumps(claude.transcript(chat.id)))
        chat.process.kill()
        return "ok"

    with Chat(claude, *ALLOW) as chat:
        chat.send("The plan")
        models.agent_says([{"type": "text", "text": "Half done"}, tool_use("Bash", command="true")], die)
        chat.process.stdin.write(
            json.dumps({"type": "user", "message": {"role": "user", "content": "Do it all"}}) + "\n"
        )
        chat.process.stdin.flush()
        chat.process.wait(60)
    with Chat(claude) as new:
        assert "/spotter:handoff 1 " in new.send("/spotter:handoff")
        new.send("/spotter:handoff 1")
        new.send("go on")
    assert all(words in models.hints()[-1] for words in ("> The plan", "> Do it all", "> Half done"))


def test_a_sub_agent_starts_with_the_users_words(claude, models):
    with Chat(claude, *ALLOW) as chat:
        chat.send("Port the billing module to Rust")
        models.agent_says([tool_use("Agent", prompt="Count the files", description="d", run_in_background=False)])
        chat.send("Never touch the vendor folder")
    (request,) = (r for r in models.agent_requests if "Count the files" in json.dumps(r.body["messages"][0]))
    (brief,) = models.hints(request)
    assert "> Port the billing module to Rust\nLater:\n> Never touch the vendor folder" in brief
    assert models.hints() == []


def answer(tui, models, prompt):
    models.agent_says(reply := f"Answer {len(models.requests)}.")
    tui.submit(prompt)
    tui.wait_for(rf"(?s){reply}.*done \d")


def clear(tui):
    tui.submit("/clear")
    wait_until(lambda: "Answer" not in tui.screen())


@pytest.mark.skipif(not PROGRAMS["tmux"], reason="needs tmux")
def test_escape_a_branch_and_short_commands_in_the_interface(claude, models):
    was_asked, may_answer = threading.Event(), threading.Event()
    with claude.tui() as tui:
        answer(tui, models, "The plan")
        clear(tui)
        models.agent_says(lambda request: was_asked.set() or (may_answer.wait(60) and "Too late"))
        tui.submit("go no")
        was_asked.wait(60)
        wait_until(lambda: any("go no" in path.read_text() for path in claude.home.glob(".claude/projects/*/*.jsonl")))
        tui.keys("Escape")
        wait_until(lambda: "handed over" not in tui.screen())
        may_answer.set()
        tui.keys("C-u")
        answer(tui, models, "go on")
        assert ["> The plan" in hint for hint in models.hints()] == [True]
        tui.submit("/branch")
        tui.wait_for("(?i)branched")
        answer(tui, models, "In the branch")
        clear(tui)
        answer(tui, models, "And now?")
        assert re.findall(r"User:\n> (.*)", models.hints()[0]) == ["In the branch", "The plan", "go on"]
        clear(tui)
        tui.submit("/handoff off")
        tui.wait_for("starts afresh")
        answer(tui, models, "Something new")
        assert models.hints() == []


def test_the_archive_can_be_deleted_while_in_use(box, claude, models):
    with Chat(claude) as chat, Chat(claude) as parallel:
        chat.send("The plan")
        parallel.send("Another matter")
        (box.spotter_home / "archive.db").unlink()
        for prompt in ("More", "/clear", "go on"):
            chat.send(prompt)
        assert chat.notices == ["Spotter handed over the last 2 turns. The rest is in its archive."]


def test_the_briefing_says_where_the_work_stands(box, claude, models):
    def stop_job(position):
        return lambda request: [tool_use("TaskStop", task_id=re.findall(r"with ID: (\w+)", request.text)[position])]

    def in_background(command):
        return [tool_use("Bash", command=command, run_in_background=True)]

    with Chat(claude, "--allowedTools", "Bash,Write,Edit,TaskStop") as chat:
        models.agent_says(
            [tool_use("Write", file_path=str(box.project / "new.py"), content="x")],
            [tool_use("Edit", file_path=str(box.project / "absent.py"), old_string="a", new_string="b")],
            [tool_use("Bash", command="ls absent.py")],
            in_background("sleep 91"),
            in_background("until test -e done; do sleep 0.2; done"),
            stop_job(0),
        )
        chat.send("Set it up")
        chat.send("/clear")
        chat.send("go on")
        (briefing,) = models.hints()
        write(box.project / "done", "")
    assert "1 file, latest first:\n> new.py\nThe last command that failed, in turn 1:\n> ls absent.py\n" in briefing
    assert re.findall(r"> command \w+: (\w+)", briefing) == ["until"]
