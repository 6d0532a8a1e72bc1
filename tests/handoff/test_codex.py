"""The handoff on the real Codex."""

import json
import re
import sqlite3
import subprocess
from contextlib import closing, suppress

import pytest

from rig.mock_responses import call, code, say, shell
from rig.run_claude import Tui
from rig.sandbox import PROGRAMS, wait_until, write


@pytest.fixture
def new_window(codex, codex_models):
    if not PROGRAMS["tmux"]:
        pytest.skip("needs tmux")
    codex_models.judge = lambda request: say('{"title": "A title"}')
    return codex.tui


def ask(tui, codex_models, prompt, *steps):
    codex_models.agent_says(*steps, say(reply := f"Answer {len(codex_models.requests)}."))
    tui.submit(prompt)
    wait_until(lambda: reply in (screen := tui.screen()) and "esc to interrupt" not in screen)


def clear(tui):
    tui.submit("/clear")
    wait_until(lambda: "Answer" not in tui.screen())


def test_clear_briefs_and_the_rest_can_be_fetched(box, new_window, codex_models):
    write(box.project / "log", "NEEDLE in the log")
    fetch = """const found = await tools.mcp__spotter__archive_search({query: 'needle'});
        text(await tools.mcp__spotter__archive_read({call: found.structuredContent.hits[0].call}))"""
    with new_window() as tui:
        ask(tui, codex_models, "Read the log", shell("cat log"))
        clear(tui)
        ask(tui, codex_models, "go on", code(fetch))
        assert "Spotter handed over the last 1 turn" in tui.screen()
        briefed, fetched = (json.dumps(request["input"]) for request in codex_models.agent_requests[-2:])
        assert ("> Read the log" in briefed, "NEEDLE" in briefed, "NEEDLE in the log" in fetched) == (True, False, True)
        tui.submit("/compact")
        tui.wait_for("(?i)compacted")
        ask(tui, codex_models, "And now?")
    assert codex_models.hints()[-1].startswith("Earlier turns and their full tool output are archived.")


def test_a_parallel_window_is_never_the_source(new_window, codex_models):
    def is_briefed():
        ask(tui, codex_models, "go on")
        return [hint for hint in codex_models.hints() if "The latest exchange" in hint]

    with new_window() as tui, new_window() as parallel:
        ask(tui, codex_models, "My matter")
        ask(parallel, codex_models, "A parallel matter")
        clear(tui)
        (briefing,) = wait_until(is_briefed, 60)
    assert ("> My matter" in briefing, "parallel matter" in briefing) == (True, False)


def test_the_skill_and_the_budget_in_bytes(codex, codex_models):
    codex_models.agent_says(say("長い返事" * 5000 + " The end."))
    codex.turn("The plan")
    codex.turn("$spotter:handoff", resume=True)
    codex.turn("go on")
    (briefing,) = codex_models.hints()
    assert all(words in briefing for words in ("> The plan", "The end.", "archive_read"))
    assert len(briefing.encode()) < 9500


@pytest.mark.parametrize("model", ["gpt-6.3-astra", "gpt-5.6-luna"])
def test_a_sub_agent_starts_with_the_users_words(codex, codex_models, model):
    spawn = call("spawn_agent", {"message": "Count", "task_name": "t", "fork_turns": "none"}, "collaboration")
    if model == "gpt-5.6-luna":
        spawn = code("text(await tools.multi_agent_v1__spawn_agent({message: 'Count'}))")

    def briefs():
        return [hint for request in codex_models.agent_requests for hint in codex_models.hints(request)]

    def respond(request):
        if len(codex_models.agent_requests) == 1:
            return spawn
        wait_until(briefs, 20)
        return say("done")

    codex_models.agent = respond
    codex.turn("Port the billing module to Rust", "-m", model)
    (brief,) = briefs()
    assert brief.endswith("The opening request:\n> Port the billing module to Rust")


def test_a_fork_keeps_its_history_and_a_revert_drops_a_turn(new_window, codex_models):
    def briefing():
        ask(tui, codex_models, "go on")
        return next((hint for hint in codex_models.hints() if "The latest exchange" in hint), "")

    def is_browsing():
        tui.keys("Escape")  # It takes two, and one that comes as the turn ends is swallowed.
        with suppress(TimeoutError):
            return tui.wait_for("Browsing transcript", timeout=2)

    with new_window() as tui:
        ask(tui, codex_models, "The plan")
        tui.submit("/fork")
        tui.wait_for("enter select")
        tui.keys("Enter")
        tui.wait_for("(?i)forked from")
        ask(tui, codex_models, "Good step")
        ask(tui, codex_models, "Bad step")
        wait_until(is_browsing)
        tui.keys("Enter")
        tui.wait_for("reverted")
        tui.keys("C-u")
        ask(tui, codex_models, "Better step")
        clear(tui)
        assert re.findall(r"User:\n> (.*)", wait_until(briefing, 60)) == ["Better step", "The plan", "Good step"]


def test_quick_clears_in_one_window_are_briefed_at_once(new_window, codex_models):
    with new_window() as tui:
        for prompt in ("One", "Two"):
            ask(tui, codex_models, prompt)
            clear(tui)
        ask(tui, codex_models, "go on")
    assert re.findall(r"User:\n> (.*)", codex_models.hints()[0]) == ["Two", "One"]


@pytest.fixture(params=["own process", "shared server"])
def any_window(request, box, codex, new_window):
    if request.param == "own process":
        yield new_window
        return
    address, quiet = f"unix://{box.root / 'socket'}", subprocess.DEVNULL
    command = [codex.binary, "app-server", "--listen", address]
    with subprocess.Popen(command, cwd=codex.project, env=codex.env, stdout=quiet, stderr=quiet) as server:
        try:
            wait_until((box.root / "socket").exists)
            command = [codex.binary, "--remote", address, "--dangerously-bypass-hook-trust"]
            yield lambda: Tui(command, codex.project, codex.env | {"TERM": "xterm-256color"}, ready="Ask Codex")
        finally:
            server.kill()


def test_a_long_conversation_is_found_after_the_log_has_forgotten_its_window(box, codex, any_window, codex_models):
    def log(sql, *values):
        with closing(sqlite3.connect(next(codex.codex_home.glob("logs_*.sqlite")), timeout=10)) as db, db:
            return db.execute(sql, values).fetchall()

    def is_placed():
        ask(tui, codex_models, "My matter")
        return box.rows("SELECT key FROM conversations WHERE id = 1 AND window_id != ''", file="archive.db")

    starts = "FROM logs WHERE thread_id IS NOT NULL AND feedback_log_body LIKE 'app_server.request{%'"
    with any_window() as tui:
        (own,) = wait_until(is_placed, 60)
        with any_window() as parallel:
            ask(parallel, codex_models, "A parallel matter")
            wait_until(lambda: len(log(f"SELECT DISTINCT thread_id {starts}")) == 2)
            log(f"DELETE {starts} AND thread_id = ?", own["key"])  # As after a thousand more rows.
            clear(tui)
            wait_until(lambda: len(log(f"SELECT DISTINCT thread_id {starts}")) == 2)
            ask(tui, codex_models, "go on")
    (briefing,) = codex_models.hints()
    assert ("> My matter" in briefing, "parallel matter" in briefing) == (True, False)


def test_the_briefing_says_where_the_work_stands(box, codex, codex_models):
    def in_background(command):
        return code(f"text(await tools.exec_command({{cmd: '{command}', yield_time_ms: 250}}))")

    patch = code("await tools.apply_patch('*** Begin Patch\\n*** Add File: new.py\\n+x\\n*** End Patch')")
    jobs = in_background("sleep 91"), in_background("sleep 1")
    codex_models.agent_says(patch, shell("ls absent.py"), *jobs, shell("sleep 3"))
    with codex.app_server("-c", "sandbox_mode='danger-full-access'") as app:
        app.open_thread()
        app.send("Set it up")
        app.send("$spotter:handoff")
        app.open_thread()
        app.send("go on")
    (briefing,) = codex_models.hints()
    assert "1 file, latest first:\n> new.py\nThe last command that failed, in turn 1:\n> ls absent.py\n" in briefing
    assert re.findall(r"> command \d+: (.*)", briefing) == ["sleep 91"]
