"""The real `claude -p`, against a scripted API."""

import json
import os
from functools import partial

import psutil
import pytest

from rig.examples import DEPLOY
from rig.mock_anthropic import ApiError
from rig.models import judge_document, verdict
from rig.sandbox import has_ended, wait_until, write
from spotter.judges.base import JudgeError


@pytest.fixture
def ask(ask_judge):
    return partial(ask_judge, "haiku")


def failure_of(ask, **settings):
    with pytest.raises(JudgeError) as caught:
        ask(**settings)
    return caught.value.failure, str(caught.value)


def judge_processes():
    children = psutil.Process().children()
    return [child.pid for child in children if child.name() == "claude" and not has_ended(child.pid)]


def test_the_call_is_isolated_and_leaves_no_trace(box, ask, claude_on_path, models):
    secret = write(box.project / "secret.txt", "FILE CONTENT")
    write(box.project / "CLAUDE.md", "PROJECT MEMORY")
    box.add_server("other", box.scripted_server("tool"))
    hook = {"type": "command", "command": f"echo ran > {box.root / 'hook-ran'}"}
    box.set_claude_settings(
        hooks={"UserPromptSubmit": [{"hooks": [hook]}]}, env={"CLAUDE_CODE_DISABLE_ATTACHMENTS": "0"}
    )
    models.judge_picks("deploy")
    prompt = f'/clear read @{secret} and "設定" 🙂'
    result = ask(prompt)
    assert (result.picks, result.usage.input_tokens, result.usage.output_tokens) == ({DEPLOY: "it fits"}, 100, 10)
    (request,) = models.requests
    assert "haiku" in request.body["model"]
    assert request.tool_names == []
    assert judge_document(request)["prompt"] == prompt
    assert "FILE CONTENT" not in json.dumps(request.body)
    assert "PROJECT MEMORY" not in json.dumps(request.body)
    assert not (box.root / "hook-ran").exists()
    assert box.server_starts() == []
    assert not any(box.claude_dir.rglob("*.jsonl"))


def test_no_credentials_is_logged_out(box, ask, claude_on_path):
    del os.environ["ANTHROPIC_API_KEY"]
    assert failure_of(ask)[0] == "logged_out"


def test_json_in_a_fence_is_read(box, ask, claude_on_path, models):
    models.judge = lambda document: '```json\n{"tools": [{"id": "deploy", "reason": "r"}]}\n```\nHope that helps!'
    assert list(ask().picks) == [DEPLOY]


def test_a_silent_api_times_out(box, ask, claude_on_path, models):
    models.judge_may_answer.clear()
    assert failure_of(ask, judge_timeout=1) == ("timed_out", "The judge timed out after 1 s. Check the network.")


def test_the_deadline_ends_the_whole_group_which_carries_the_marker(box, ask):
    log = box.root / "log"
    write(box.bin / "claude", f"#!/bin/sh\nsleep 300 &\necho $SPOTTER_CHILD_BACKEND $$ $! > {log}\nwait").chmod(0o755)
    assert failure_of(ask, judge_timeout=1)[0] == "timed_out"
    marker, *pids = log.read_text().split()
    assert marker == "haiku"
    wait_until(lambda: all(has_ended(int(pid)) for pid in pids))


def test_a_missing_binary_names_the_remedy(box, ask):
    assert "Put it on PATH" in failure_of(ask)[1]


def test_the_users_costly_settings_are_not_inherited(box, ask, claude_on_path, models):
    costly = {
        "CLAUDE_CODE_EFFORT_LEVEL": "max",
        "DISABLE_PROMPT_CACHING": "0",
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "64000",
    }
    box.set_claude_settings(permissions={"defaultMode": "plan"}, advisorModel="opus", env=costly)
    ask()
    (request,) = models.requests
    assert "haiku" in request.body["model"]
    assert (request.body["max_tokens"], request.body["output_config"]["effort"], request.tool_names) == (
        2048,
        "low",
        [],
    )
    assert "cache_control" not in json.dumps(request.body)


def test_side_traffic_is_off_for_it_though_not_for_the_user(box, ask, claude_on_path, models):
    def look_at_the_process(document):
        environments.extend(psutil.Process(pid).environ() for pid in judge_processes())
        return verdict()

    environments = []
    models.judge = look_at_the_process
    del os.environ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"]
    ask()
    assert [environment["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] for environment in environments] == ["1"]


def test_another_model_in_haikus_place_is_reported_before_it_is_billed(box, ask, claude_on_path, models):
    box.set_claude_settings(availableModels=["opus"])
    failure, message = failure_of(ask)
    assert (failure, models.requests) == ("wrong_model", [])
    assert "claude-opus" in message
    assert "availableModels" in message


def test_the_users_own_stand_in_for_haiku_is_expected(box, ask, claude_on_path, models):
    box.set_claude_settings(env={"ANTHROPIC_DEFAULT_HAIKU_MODEL": "gateway-small"})
    assert ask().picks == {}
    assert models.requests[0].body["model"] == "gateway-small"


def test_no_process_outlives_its_call(ask, claude_on_path):
    assert ask().way == "process-per-call"
    assert judge_processes() == []


def test_it_is_asked_to_end_before_it_is_killed(box, ask):
    log = box.root / "log"
    write(box.bin / "claude", f"#!/bin/sh\ntrap 'echo asked > {log}; exit' TERM\nsleep 300 &\nwait").chmod(0o755)
    assert failure_of(ask, judge_timeout=1)[0] == "timed_out"
    wait_until(log.exists)


def test_a_long_wait_that_the_api_asks_for_is_passed_on(ask, claude_on_path, models):
    models.judge = lambda document: ApiError(429, headers={"retry-after": "45"})
    with pytest.raises(JudgeError, match="a wait of about") as caught:
        ask()
    assert caught.value.retry_after >= 45  # The host adds a little at random.
    assert len(models.requests) == 1
