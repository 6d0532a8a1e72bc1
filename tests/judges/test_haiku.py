"""The real `claude -p`, against a scripted API."""

import json
import os

import pytest

from rig.models import judge_document
from rig.sandbox import has_ended, wait_until, write
from spotter.judges.haiku import HaikuJudge
from spotter.judges.protocol import JudgeError
from spotter.judges.verdict import consult
from spotter.model import Request, Tool
from spotter.settings import Settings

TOOL = Tool("deploy", "skill", "deploy", "Deploys the app")


def ask(box, prompt="ship it", seconds=30):
    return consult(HaikuJudge("haiku", Settings()), Request(prompt), [TOOL], seconds)


def failure_of(box, **options):
    with pytest.raises(JudgeError) as caught:
        ask(box, **options)
    return caught.value.failure, str(caught.value)


def test_the_call_is_isolated_and_leaves_no_trace(box, claude_on_path, models):
    secret = write(box.project / "secret.txt", "FILE CONTENT")
    write(box.project / "CLAUDE.md", "PROJECT MEMORY")
    box.add_server("other", box.scripted_server("tool"))
    hook = {"type": "command", "command": f"echo ran > {box.root / 'hook-ran'}"}
    box.set_claude_settings(
        hooks={"UserPromptSubmit": [{"hooks": [hook]}]}, env={"CLAUDE_CODE_DISABLE_ATTACHMENTS": "0"}
    )
    models.judge_picks("deploy")
    prompt = f'/clear read @{secret} and "設定" 🙂'
    result = ask(box, prompt)
    assert (result.picks, result.usage.input_tokens, result.usage.output_tokens) == ({TOOL: "it fits"}, 100, 10)
    (request,) = models.requests
    assert "haiku" in request.body["model"]
    assert set(request.tool_names) <= {"StructuredOutput", "DeferredToolPlaceholder"}
    assert judge_document(request)["prompt"] == prompt
    assert "FILE CONTENT" not in json.dumps(request.body)
    assert "PROJECT MEMORY" not in json.dumps(request.body)
    assert not (box.root / "hook-ran").exists()
    assert box.server_starts() == []
    assert not any(box.claude_dir.rglob("*.jsonl"))


def test_no_credentials_is_logged_out(box, claude_on_path):
    del os.environ["ANTHROPIC_API_KEY"]
    assert failure_of(box)[0] == "logged_out"


def test_json_in_a_fence_is_read(box, claude_on_path, models):
    models.judge = lambda document: '```json\n{"tools": [{"id": "deploy", "reason": "r"}]}\n```\nHope that helps!'
    assert list(ask(box).picks) == [TOOL]


def test_a_silent_api_times_out(box, claude_on_path, models):
    models.judge_may_answer.clear()
    assert failure_of(box, seconds=1) == ("timed_out", "The judge timed out after 1 s. Check the network.")


def test_the_deadline_ends_the_whole_group_which_carries_the_marker(box):
    log = box.root / "log"
    write(box.bin / "claude", f"#!/bin/sh\nsleep 300 &\necho $SPOTTER_CHILD_BACKEND $$ $! > {log}\nwait").chmod(0o755)
    assert failure_of(box, seconds=1)[0] == "timed_out"
    marker, *pids = log.read_text().split()
    assert marker == "haiku"
    wait_until(lambda: all(has_ended(int(pid)) for pid in pids))


def test_a_missing_binary_names_the_remedy(box):
    assert "Put it on PATH" in failure_of(box)[1]
