import signal
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.examples import MAYBE_RELEASE, ORDINARY, WANTS_MIGRATION, WANTS_RELEASE
from rig.relay_client import RelayClient
from rig.sandbox import has_ended, wait_until, write
from spotter_relay import wire
from spotter_relay.main import JUDGE_MARKERS
from spotter_relay.relay import PING_SECONDS

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("stocked")]


@pytest.fixture(autouse=True)
def no_judge(box):
    box.configure(judge="none")


def fake_python(box, body):
    script = write(box.root / "fake python", f"#!/bin/sh\n{body}\n")
    script.chmod(0o755)
    return str(script)


def test_it_serves_the_handshake_and_the_list_with_no_worker(box):
    with RelayClient(box, SPOTTER_WORKER_PYTHON="/no/such/python") as relay:
        assert relay.greeting["serverInfo"]["name"] == "spotter"
        assert relay.request("server/discover")["error"]["code"] == -32601
        assert "hook" not in [tool["name"] for tool in relay.request("tools/list")["result"]["tools"]]
        assert "SPOTTER_WORKER_PYTHON" in relay.prompt(WANTS_RELEASE)["systemMessage"]
        assert relay.prompt(WANTS_RELEASE) == {}


def test_the_first_hook_waits_for_a_starting_worker(box):
    with RelayClient(box) as relay:
        assert "release-notes" in relay.prompt(WANTS_RELEASE)["hookSpecificOutput"]["additionalContext"]


def test_a_hook_that_nobody_reads_never_waits_and_still_arrives(box):
    gate = box.root / "gate"
    python = fake_python(box, f'until [ -e "{gate}" ]; do sleep 0.05; done; exec "{sys.executable}" "$@"')
    with RelayClient(box, SPOTTER_WORKER_PYTHON=python) as relay:
        assert relay.hook("SessionEnd", no_reply=True, timeout_seconds=600) == {}
        write(gate, "")
        relay.prompt(ORDINARY, timeout_seconds=60)
    assert box.rows("SELECT hook FROM hooks_seen ORDER BY seen_at")[0] == {"hook": "ConversationLeft"}


def test_a_worker_that_always_crashes_is_reported_once(box):
    with RelayClient(box, SPOTTER_WORKER_PYTHON=fake_python(box, "echo broken >&2; exit 3")) as relay:
        replies = [relay.prompt(WANTS_RELEASE) for _ in range(4)]
        assert "restarts by itself" in replies[0]["systemMessage"]
        assert replies[1:] == [{}, {}, {}]
    assert "broken" in (box.spotter_home / "logs" / "worker.log").read_text()


def test_a_stuck_worker_is_answered_for_and_replaced(box):
    with RelayClient(box) as relay:
        relay.prompt(ORDINARY)
        (worker,) = relay.children()
        worker.send_signal(signal.SIGSTOP)
        assert relay.prompt(WANTS_RELEASE * 20_000, timeout_seconds=0.2) == {}
        wait_until(lambda: has_ended(worker.pid))
        answer = relay.prompt(WANTS_MIGRATION, timeout_seconds=60)["systemMessage"]
        assert "database-migration" in answer
        assert "did not answer in time" in answer


def test_a_worker_that_is_only_late_is_kept(box):
    with RelayClient(box) as relay:
        relay.prompt(ORDINARY, timeout_seconds=60)
        (worker,) = relay.children()
        worker.suspend()
        assert relay.prompt(ORDINARY, timeout_seconds=0.2) == {}
        worker.resume()
        time.sleep(PING_SECONDS + 1)
        assert (
            relay.prompt(WANTS_RELEASE, timeout_seconds=60)["systemMessage"]
            == "Spotter suggested the release-notes skill"
        )
        assert relay.children() == [worker]


def test_a_stuck_worker_does_not_outlive_a_killed_relay(box, plugin):
    source = plugin / "mcp_server" / "spotter_relay" / "worker.py"
    source.write_text(source.read_text().replace("LAST_SECONDS = 22", "LAST_SECONDS = 1"))
    with RelayClient(box, plugin) as relay:
        relay.prompt(ORDINARY, timeout_seconds=60)
        (worker,) = relay.children()
        worker.suspend()
        relay.process.kill()
    wait_until(lambda: has_ended(worker.pid))


@pytest.mark.parametrize(
    "arguments", [{"timeout_seconds": "x"}, {"timeout_seconds": -1}, {"no_reply": True}, {"timeout_seconds": [1]}]
)
def test_a_tools_arguments_are_not_taken_for_a_hooks(box, arguments):
    with RelayClient(box) as relay:
        relay.prompt(ORDINARY, timeout_seconds=60)
        workers = relay.children()
        relay.write(b'{"method": "notifications/cancelled", "params": {"requestId": [1]}}\n')
        assert relay.request("tools/call", name="status", arguments=arguments)["result"]["structuredContent"]
        assert relay.children() == workers


@pytest.fixture
def starting(box):
    """A relay whose worker starts once `starting.gate` exists."""
    gate = box.root / "gate"
    python = fake_python(box, f'until [ -e "{gate}" ]; do sleep 0.05; done; exec "{sys.executable}" "$@"')
    with RelayClient(box, SPOTTER_WORKER_PYTHON=python) as relay:
        relay.gate = gate
        yield relay
        write(gate, "")


def test_a_command_during_a_slow_start_is_refused_each_time_and_never_runs_later(box, starting):
    for _ in range(2):
        answer = starting.hook("Command", tool="bridge", prompt="/spotter:pause", timeout_seconds=0.1)
        assert "could not run this command" in answer["systemMessage"]
    write(starting.gate, "")
    assert "release-notes" in str(starting.prompt(WANTS_RELEASE, timeout_seconds=60))
    assert box.rows("SELECT since FROM pauses") == []


def test_a_late_command_runs_once_and_its_result_comes_with_the_next_prompt(box):
    with RelayClient(box) as relay:
        for pattern in ("apple", "pear"):
            relay.hook("Command", tool="bridge", prompt=f"/spotter:mute {pattern}", timeout_seconds=60)
        (worker,) = relay.children()
        worker.suspend()
        answer = relay.hook("Command", tool="bridge", prompt="/spotter:mute off", timeout_seconds=0.1)
        worker.resume()
        assert "with your next prompt" in answer["systemMessage"]
        wait_until(lambda: box.rows("SELECT 1 FROM notices"))
        assert "Unmuted pear" in relay.prompt(ORDINARY)["systemMessage"]
    assert box.rows("SELECT pattern FROM rules") == [{"pattern": "apple"}]


def test_rubbish_and_unknown_flags_do_not_end_it(box):
    with RelayClient(box, arguments=("--host", "claude", "--new-flag")) as relay:
        relay.write(b'\xff\xfe\n[1]\n{"id": {}}\n' + b"[" * 100_000 + b'\n{"method": "notifications/cancelled"}\n')
        assert relay.hook("NoSuchEvent", surprise={"a": 1}) == {}
        assert "release-notes" in str(relay.prompt(WANTS_RELEASE + " \ud83d"))


@pytest.mark.parametrize("marker", JUDGE_MARKERS)
def test_inside_a_judge_it_is_silent_and_starts_nothing(box, marker):
    with RelayClient(box, **{marker: "1"}) as relay:
        assert relay.prompt(WANTS_RELEASE) == {}
        assert relay.children() == []


def test_the_worker_ends_with_the_relay_and_leaves_the_plugin_untouched(box, plugin):
    before = sorted(plugin.rglob("*"))
    with RelayClient(box, plugin) as relay:
        assert "release-notes" in str(relay.prompt(WANTS_RELEASE))
        (worker,) = relay.children()
        relay.process.kill()
    wait_until(lambda: has_ended(worker.pid))
    assert sorted(plugin.rglob("*")) == before
    assert [path.name for path in box.project.iterdir()] == [".claude"]


def test_an_idle_worker_exits_and_another_starts_on_demand(box, plugin):
    source = plugin / "mcp_server" / "spotter_relay" / "relay.py"
    source.write_text(source.read_text().replace("IDLE_SECONDS = 570.0", "IDLE_SECONDS = 0.5"))
    with RelayClient(box, plugin, SPOTTER_PYTHON=sys.executable) as relay:
        relay.prompt(ORDINARY)
        wait_until(lambda: not relay.children())
        assert "release-notes" in str(relay.prompt(WANTS_RELEASE))


def test_a_worker_that_has_served_a_tool_is_replaced_at_the_next_pause(box, plugin):
    source = plugin / "mcp_server" / "spotter_relay" / "relay.py"
    source.write_text(source.read_text().replace("AFTER_TOOL = 45.0", "AFTER_TOOL = 0.5"))
    with RelayClient(box, plugin, SPOTTER_PYTHON=sys.executable) as relay:
        relay.prompt(ORDINARY)
        (first,) = relay.children()
        assert not relay.request("tools/call", name="status", arguments={})["result"].get("isError")
        wait_until(lambda: relay.children() and first not in relay.children())
        assert "release-notes" in str(relay.prompt(WANTS_RELEASE))


@given(st.binary())
def test_any_line_decodes_to_a_message_or_nothing(line):
    assert isinstance(wire.decode(line), dict | None)


@given(st.integers(), st.text(st.characters(exclude_categories=["Cs"])))
def test_a_message_survives_framing(key, text):
    line = wire.encode({"id": key, "params": text})
    assert line.count(b"\n") == 1
    assert wire.decode(line) == {"jsonrpc": "2.0", "id": key, "params": text}


def test_a_wait_for_the_judge_fits_the_time_left_and_the_judge_dies_with_its_worker(box):
    box.configure(judge="haiku")
    log = box.root / "judge"
    write(box.bin / "claude", f"#!/bin/sh\nsleep 300 &\necho $$ $! > {log}\nwait").chmod(0o755)
    with RelayClient(box) as relay:
        relay.prompt("ok", timeout_seconds=60)
        assert relay.prompt(MAYBE_RELEASE, timeout_seconds=2.5) == {}
        pids = wait_until(lambda: log.exists() and log.read_text().split())
        relay.children()[0].kill()
        wait_until(lambda: all(has_ended(int(pid)) for pid in pids))
