"""In each fault the hook is answered, the user is told once, and auditing resumes by itself."""

import json
import os
import re
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import psutil
import pytest

from rig.chat import Chat
from rig.examples import MAYBE_RELEASE, ORDINARY, WANTS_MIGRATION, WANTS_RELEASE
from rig.relay_client import RelayClient
from rig.sandbox import copy_plugin, has_ended, wait_until, write
from spotter.hosts import load_host
from spotter.transcripts import jsonl
from spotter.transcripts.turns import last_exchanges
from spotter_relay.environment import Environment

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("stocked")]


@pytest.fixture
def relay(box):
    box.configure(judge="none")
    with RelayClient(box) as client:
        assert is_advised(client.prompt(WANTS_RELEASE, timeout_seconds=60))
        yield client


def is_advised(reply):
    return "hookSpecificOutput" in reply


def told_once(relay, words):
    replies = [relay.prompt(ORDINARY) for _ in range(3)]
    return [words in reply.get("systemMessage", "") for reply in replies] == [True, False, False]


def tools_found(box):
    return [finding["tool"] for finding in box.cli_json("findings", "list")]


def fake_program(box, name, body):
    (box.bin / name).unlink(missing_ok=True)
    write(box.bin / name, f"#!/bin/sh\n{body}\n").chmod(0o755)


def test_a_locked_database(box, relay):
    with closing(sqlite3.connect(box.spotter_home / "spotter.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        assert told_once(relay, "locked")
    assert is_advised(relay.prompt(WANTS_MIGRATION))
    assert tools_found(box) == ["database-migration", "release-notes"]


@pytest.mark.parametrize("intact_bytes", [0, 4096 * 3])
def test_a_corrupt_database_is_set_aside(box, intact_bytes):
    box.configure(judge="none")
    box.cli("audit", WANTS_RELEASE)
    path = box.spotter_home / "spotter.db"
    damaged = path.read_bytes()[:intact_bytes].ljust(path.stat().st_size, b"\xee")
    path.write_bytes(damaged)
    with RelayClient(box) as relay:
        replies = [relay.prompt(WANTS_RELEASE) for _ in range(4)]
    assert json.dumps(replies).count("was damaged") == 1
    assert any(map(is_advised, replies))
    assert damaged in [file.read_bytes() for file in box.spotter_home.glob("spotter.db.damaged-*")]


def test_a_newer_database(box, db):
    db.query("PRAGMA user_version = 99")
    with RelayClient(box) as relay:
        assert told_once(relay, "newer Spotter")
    assert box.rows("PRAGMA user_version") == [{"user_version": 99}]


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_disk_that_takes_no_more(box, relay):
    (worker,) = relay.children()
    soft, hard = worker.rlimit(resource.RLIMIT_FSIZE)
    worker.rlimit(resource.RLIMIT_FSIZE, (0, hard))
    assert told_once(relay, "Check the disk")
    worker.rlimit(resource.RLIMIT_FSIZE, (soft, hard))
    assert is_advised(relay.prompt(WANTS_MIGRATION))
    assert tools_found(box) == ["database-migration", "release-notes"]


def test_a_home_that_cannot_be_written(box):
    box.remove_spotter_home()
    write(box.spotter_home, "A file in the way stops root too")
    with RelayClient(box, SPOTTER_AUDITOR_BACKEND="none") as relay:
        assert told_once(relay, "writable")
        box.spotter_home.unlink()
        wait_until(lambda: is_advised(relay.prompt(WANTS_RELEASE)), 90)


def test_kills_in_the_middle_of_hooks_lose_nothing_that_was_shown(box, relay):
    shown = 1
    for attempt in range(2):
        wait_until(lambda: not relay.prompt("ok") and relay.children())
        threading.Timer(0.2, relay.children()[0].kill).start()
        for number in range(60):
            shown += is_advised(relay.prompt(WANTS_RELEASE, session_id=f"{attempt}-{number}"))
    wait_until(lambda: is_advised(relay.prompt(WANTS_MIGRATION)))
    assert box.rows("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
    assert tools_found(box).count("release-notes") >= shown


def test_a_crashing_judge(box, relay):
    fake_program(box, "claude", "kill -SEGV $$")
    box.configure(judge="haiku")
    assert "The judge failed" in relay.prompt(MAYBE_RELEASE)["systemMessage"]
    assert "judge" not in relay.prompt(WANTS_MIGRATION)["systemMessage"]


@pytest.mark.parametrize(("host", "processes"), [("claude", 2), ("old_claude", 3)])
def test_nothing_is_left_after_the_host_is_killed(box, models, request, host, processes):
    claude = request.getfixturevalue(host)
    models.judge_may_answer.clear()
    box.configure(judge_timeout=3)
    # An instant agent could end the turn before the judge is asked.
    models.agent_says(lambda request: wait_until(lambda: models.judge_requests) and "ok")
    with Chat(claude) as chat:
        chat.send(ORDINARY)
        wait_until(lambda: models.judge_requests)
        ours = [child.pid for child in psutil.Process(chat.process.pid).children(recursive=True)]
        chat.process.kill()
    assert len(ours) >= processes
    wait_until(lambda: all(map(has_ended, ours)))


def test_the_plugin_is_updated_and_its_old_folder_removed(box):
    box.configure(judge="none")
    old = copy_plugin(box.root / "cache" / "spotter" / "0.1.0")
    with RelayClient(box, old) as relay:
        relay.prompt(ORDINARY)
        (worker,) = relay.children()
        shutil.rmtree(old)
        assert "restart this window" in relay.prompt(WANTS_RELEASE)["systemMessage"]
        assert relay.prompt(WANTS_MIGRATION) == {}
        wait_until(lambda: has_ended(worker.pid))


def test_an_interrupted_build_is_never_used_and_starts_again(box):
    attempts = box.root / "attempts"
    fake_program(box, "uv", f"echo $PPID >> {attempts}; sleep 60")
    with RelayClient(box, SPOTTER_WORKER_PYTHON=None) as relay:
        assert "setting itself up" in relay.prompt(WANTS_RELEASE)["systemMessage"]
        assert "setting itself up" in str(relay.request("tools/call", name="status", arguments={}))
        for count in (1, 2):
            wait_until(lambda count=count: attempts.exists() and len(attempts.read_text().split()) == count)
            if count == 2:
                relay.process.kill()
            os.killpg(int(attempts.read_text().split()[-1]), signal.SIGKILL)
    assert not Environment(box.spotter_home).is_ready()


def test_a_python3_that_is_only_a_placeholder(box):
    box.configure(judge="none")
    (box.bin / "python").symlink_to((box.bin / "python3").resolve())
    fake_program(box, "python3", "exit 49")
    with RelayClient(box, shell=True) as relay:
        assert is_advised(relay.prompt(WANTS_RELEASE))


def test_apples_placeholder_for_python_is_not_run(box):
    """Without the developer tools it opens a dialog. A Python that uv installed is found off PATH."""
    box.configure(judge="none")
    (box.home / ".local" / "bin").mkdir(parents=True)
    (box.home / ".local" / "bin" / "python3.13").symlink_to((box.bin / "python3").resolve())
    fake_program(box, "xcode-select", "exit 2")
    fake_program(box, "python3", f"echo shown > {box.root / 'dialog'}; exit 1")
    with RelayClient(box, shell=True) as relay:
        assert is_advised(relay.prompt(WANTS_RELEASE, timeout_seconds=60))
    assert not (box.root / "dialog").exists()


def test_no_python_at_all(box, claude, plugin):
    for launcher in box.root.rglob("mcp_server/launch"):
        launcher.write_text(re.sub(r" /\S+/bin/python3", "", launcher.read_text()))
    fake_program(box, "python3", "exit 49")
    with Chat(claude) as chat:
        assert [chat.send('Say "id": 7'), chat.send(ORDINARY)] == ["ok", "ok"]
    assert ["found no Python" in notice for notice in chat.notices] == [True]


def test_a_locale_that_is_not_utf8(box):
    box.configure(judge="none")
    text, locale = (
        f'{WANTS_RELEASE} "名前" 🙂',
        {"LANG": "C", "LC_ALL": "C", "PYTHONIOENCODING": "cp932", "PYTHONUTF8": "0"},
    )
    with RelayClient(box, **locale) as relay:
        relay.prompt(text)
    assert box.cli_json("findings", "list", **locale)[0]["excerpt"] == text
    table = subprocess.run(
        [sys.executable, "-m", "spotter", "findings", "show", "1"],
        env=box.env | locale,
        capture_output=True,
        check=True,
    )
    assert "名前" in table.stdout.decode("cp932")


def test_a_huge_prompt_is_audited_by_its_head_and_tail(relay):
    paste = "2026-01-01 10:00:00 INFO nothing happened\n" * 100_000
    assert is_advised(relay.prompt(paste + WANTS_MIGRATION, timeout_seconds=60))


def test_a_huge_transcript_is_read_once_and_a_cut_line_when_it_is_whole(box):
    def row(name):
        return json.dumps({"attachment": {"type": "deferred_tools_delta", "addedNames": [name]}}).encode() + b"\n"

    path = write(box.root / "transcript.jsonl", row("mcp__a__one"))
    with path.open("r+b") as file:
        file.seek(200_000_000)
        file.write(b'\n{"type": "user", "message": {"content": "Hello"}}\n' + row("mcp__a__two")[:30])
    listing = load_host("claude").catalog.listing(path)
    assert [tool.name for tool in listing.read().tools] == ["one"]
    assert last_exchanges(load_host("claude").transcripts, path, path.stat().st_size)[0].prompt == "Hello"
    with path.open("r+b") as file:
        file.write(row("mcp__a__old"))  # Already read, so never read again.
        file.seek(0, os.SEEK_END)
        file.write(row("mcp__a__two")[30:])
    assert [tool.name for tool in listing.read().tools] == ["one", "two"]
    assert sum(map(len, jsonl.lines_backwards(path, path.stat().st_size))) <= jsonl.LOOK_BACK_BYTES


def test_a_large_catalog_is_audited(box):
    tools = [{"name": f"t{n}", "description": f"Counts the widgets of kind {n} in the warehouse."} for n in range(3000)]
    box.add_server("big", box.scripted_server(tools_file=str(write(box.root / "tools.json", tools))))
    box.configure(judge="none")
    box.cli("db", "refresh")
    with RelayClient(box) as relay:
        wait_until(lambda: is_advised(relay.prompt(WANTS_RELEASE)))
        relay.children()[0].kill()


def test_the_users_tools_on_a_locked_database(box, relay):
    with closing(sqlite3.connect(box.spotter_home / "spotter.db", timeout=10)) as other:
        other.execute("BEGIN IMMEDIATE")
        status = relay.request("tools/call", name="status", arguments={})["result"]
        refusal = relay.request("tools/call", name="findings_feedback", arguments={"id": 1, "verdict": "mute"})[
            "result"
        ]
    assert any("has locked" in problem for problem in status["structuredContent"]["problems"])
    assert refusal["isError"]
    assert "has locked" in refusal["content"][0]["text"]


HOOKS = {
    "UserPromptSubmit": {"prompt": ORDINARY},
    "UserPromptExpansion": {"prompt": "/spotter:mute skill-1"},
    "PostToolBatch": {"calls": '[{"tool_name": "Skill", "tool_input": {"skill": "incident-postmortem"}}]'},
    "PostToolUseFailure": {"tool_use_id": "one"},
    "PreToolUse": {"agent_type": "general-purpose", "prompt": WANTS_MIGRATION},
    "ToolRequested": {"tool_name": "Bash", "tool_input": '{"command": "ls"}'},
    "SubagentStart": {"agent_id": "helper", "agent_type": "general-purpose"},
    "Stop": {"reply": "Done."},
    "SessionStart": {"source": "compact"},
    "SessionEnd": {},
}


@pytest.mark.parametrize("event", HOOKS)
def test_a_new_worker_answers_any_first_hook_while_it_reads_250_skills(box, event):
    """Nothing waits for background work here. A deadlock would keep the database locked."""
    box.configure(judge="none")
    for number in range(250):
        box.add_skill(f"skill-{number}", f"Counts the widgets of kind {number} in the warehouse.")
    with RelayClient(box) as relay:
        wait_until(lambda: is_advised(relay.prompt(WANTS_RELEASE, timeout_seconds=60)), 90)
        relay.hook("PostToolBatch", **HOOKS["PostToolBatch"])
        relay.children()[0].kill()
    with RelayClient(box) as relay:
        relay.hook(event, timeout_seconds=30, **HOOKS[event])
        assert box.rows("SELECT count(*) AS n FROM findings") == [{"n": 1}]
        assert relay.request("tools/call", name="status")["result"]["structuredContent"]["problems"] == []
        (worker,) = relay.children()
        worker.kill()
    assert (box.spotter_home / "logs" / "worker.log").read_text() == ""
