"""The user's tools, which the SDK serves."""

import json

import pytest

from rig.examples import ORDINARY, WANTS_RELEASE
from rig.relay_client import RelayClient
from rig.sandbox import REPO, has_ended, wait_until
from rig.transcripts import Transcript
from spotter_mcp import tools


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
    result = talk.worker.run(tools.answer, talk.worker.app, name, arguments)
    assert result["isError"]
    assert cause in result["content"][0]["text"]


def test_a_history_that_runs_out_of_time_asks_no_judge_and_the_next_goes_on(box, talk, judge, monkeypatch):
    Transcript(box).lists(["release-notes"]).turn(WANTS_RELEASE)
    talk.worker.app.assume_folder(box.project)
    with monkeypatch.context() as patch:
        patch.setattr("spotter_mcp.tools.HISTORY_SECONDS", 0)
        assert (talk.worker.tools.history(judge=True).conversations_unread, judge.documents) == (1, [])
    assert [miss.source for miss in talk.worker.tools.history(judge=True).missed] == ["judge"]


def test_a_worker_that_saw_no_hook_is_told_the_project(box):
    with RelayClient(box, arguments=("--host", "codex"), CLAUDE_PROJECT_DIR=None) as relay:
        relay.prompt(ORDINARY)
        (worker,) = relay.children()
        worker.kill()
        wait_until(lambda: has_ended(worker.pid))
        status = wait_until(lambda: relay.request("tools/call", name="status")["result"].get("structuredContent"))
    assert status["project"] == str(box.project)
