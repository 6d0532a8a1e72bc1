import io
import json
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.examples import WANTS_RELEASE
from rig.relay_client import RelayClient
from spotter_relay import wire

pytestmark = pytest.mark.slow


def read(*messages):
    stream = io.BytesIO(b"".join(map(wire.encode, messages)))
    with mock.patch.multiple(wire, LINE_BYTES=8000, _PART_BYTES=2000):
        return list(wire.messages(stream))


def call(**arguments):
    return {"method": "tools/call", "params": {"name": "hook", "arguments": arguments}, "id": 7}


@given(st.text('ab "\\\n\x01é🙂', min_size=1, max_size=12), st.booleans())
def test_a_cut_inside_a_tools_output_leaves_its_calls_whole(piece, is_ascii):
    piece += "z"
    calls = [{"tool_name": "Bash", "tool_response": f"first{piece * 9000}last"}, {"tool_name": "Skill"}]
    cut, following = read(call(calls=json.dumps(calls, ensure_ascii=is_ascii)), {"id": 8})
    kept = json.loads(cut["params"]["arguments"]["calls"])
    assert [one["tool_name"] for one in kept] == ["Bash", "Skill"]
    assert kept[0]["tool_response"].startswith(f"first{piece}")
    assert kept[0]["tool_response"].endswith(f"{piece}last")
    assert (cut["id"], following["id"]) == (7, 8)


def test_a_call_that_cannot_be_cut_is_still_answered():
    (cut,) = read(call(numbers=[0] * 9000))
    assert (cut["id"], cut["params"]) == (7, {"name": "hook"})


def test_a_huge_batch_counts_and_a_huge_note_is_refused(box, stocked):
    box.configure(judge="none", notes=True)
    huge = "x" * 2 * wire.LINE_BYTES
    calls = [
        {"tool_name": "Bash", "tool_response": huge},
        {"tool_name": "Skill", "tool_input": {"skill": "release-notes"}},
    ]
    with RelayClient(box) as relay:
        relay.prompt(WANTS_RELEASE)
        assert relay.hook("PostToolBatch", calls=json.dumps(calls)) == {}
        note = {"title": "t", "symptom": huge, "resolution": "r"}
        assert "over 4 MB" in str(relay.request("tools/call", name="notes_record", arguments=note))
    assert box.rows("SELECT outcome FROM findings") == [{"outcome": "adopted"}]
