"""The user's tools, which the SDK serves."""

import json

import pytest

from rig.examples import ORDINARY, WANTS_RELEASE
from rig.relay_client import RelayClient
from rig.sandbox import REPO, has_ended, wait_until
from rig.transcripts import Transcript
from spotter.support.deadline import Deadline
from spotter_mcp import server


def test_each_has_a_title():
    assert all(tool["title"] for tool in json.loads((REPO / "mcp_server" / "tools.json").read_bytes()))


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("findings_get", {}, "Field required"),
        ("findings_get", {"id": 7}, "no finding 7"),
        ("history", {"days": 0}, "greater than or equal to 1"),
        ("nothing", {}, "Unknown tool"),
    ],
)
def test_a_refusal_names_its_cause(talk, name, arguments, cause):
    talk.turn(ORDINARY)
    result = server.answer(talk.app, name, arguments, Deadline())
    assert result["isError"]
    assert cause in result["content"][0]["text"]


def test_a_cancelled_history_asks_no_judge_and_the_next_goes_on(box, talk, judge):
    Transcript(box).lists(["release-notes"]).turn(WANTS_RELEASE)
    talk.app.assume_folder(box.project)
    cancelled = server.answer(talk.app, "history", {"judge": True}, Deadline(0))["structuredContent"]
    assert (cancelled["conversations_unread"], judge.documents) == (1, [])
    whole = server.answer(talk.app, "history", {"judge": True}, Deadline())["structuredContent"]
    assert [miss["source"] for miss in whole["missed"]] == ["judge"]


def test_a_worker_that_saw_no_hook_is_told_the_project(box):
    with RelayClient(box, arguments=("--host", "codex"), CLAUDE_PROJECT_DIR=None) as relay:
        relay.prompt(ORDINARY)
        (worker,) = relay.children()
        worker.kill()
        wait_until(lambda: has_ended(worker.pid))
        status = wait_until(lambda: relay.request("tools/call", name="status")["result"].get("structuredContent"))
    assert status["project"] == str(box.project)
