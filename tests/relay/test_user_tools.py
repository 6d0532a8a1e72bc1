"""The worker serves the user's tools without the SDK, and must answer as the SDK's server does."""

import anyio
import pytest
from mcp.server.mcpserver.exceptions import ToolError

from rig.examples import WANTS_RELEASE
from rig.transcripts import Transcript
from spotter.support.deadline import Deadline
from spotter_mcp import user_tools
from spotter_mcp.generate import sdk_server


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("catalog_search", {"query": "null", "kind": "null", "limit": "2", "unknown": 1}),
        ("findings_list", {"tool": "null"}),
        ("findings_get", {"id": 1}),
        ("audit_run", {"prompt": "[1]"}),
        ("description_eval", {"tool": "release-notes", "description": "Sorts socks", "should_trigger": '["Sort"]'}),
        ("history", {}),
    ],
)
def test_the_answer_is_the_sdks(talk, name, arguments):
    talk.turn(WANTS_RELEASE)
    theirs = anyio.run(sdk_server(talk.app).call_tool, name, arguments).model_dump(mode="json", by_alias=True)
    ours = user_tools.answer(talk.app, name, arguments, Deadline())
    assert ours["structuredContent"] == theirs["structuredContent"]
    assert ours["content"][0]["text"] == theirs["content"][0]["text"]


@pytest.mark.parametrize(("name", "arguments"), [("findings_get", {}), ("history", {"days": 0}), ("nothing", {})])
def test_so_is_a_refusal(talk, name, arguments):
    with pytest.raises(ToolError) as theirs:
        anyio.run(sdk_server(talk.app).call_tool, name, arguments)
    ours = user_tools.answer(talk.app, name, arguments, Deadline())
    assert (ours["isError"], ours["content"][0]["text"]) == (True, str(theirs.value))


def test_a_cancelled_history_asks_no_judge_and_the_next_goes_on(box, talk, judge):
    Transcript(box).lists(["release-notes"]).turn(WANTS_RELEASE)
    talk.app.assume_folder(box.project)
    cancelled = user_tools.answer(talk.app, "history", {"judge": True}, Deadline(0))["structuredContent"]
    assert (cancelled["conversations_unread"], judge.documents) == (1, [])
    whole = user_tools.answer(talk.app, "history", {"judge": True}, Deadline())["structuredContent"]
    assert [miss["source"] for miss in whole["missed"]] == ["judge"]
