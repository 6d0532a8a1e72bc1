"""The channel between a command hook and its session's relay."""

import json
import os
import signal
import stat
import subprocess
from contextlib import chdir
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client

import pytest

from rig.relay_client import RelayClient
from rig.sandbox import REPO


def relay_of(box, session):
    return RelayClient(box, arguments=("--host", "copilot"), COPILOT_AGENT_SESSION_ID=session)


def run_command(box, session, prompt):
    payload = {"sessionId": session, "cwd": str(box.project), "prompt": prompt}
    command = [REPO / "mcp_server" / "launch", "--copilot-hook", "userPromptSubmitted"]
    done = subprocess.run(command, input=json.dumps(payload), env=box.env, capture_output=True, text=True, check=True)
    return json.loads(done.stdout.partition("\n")[0] or "{}").get("message")


def test_a_hook_reaches_only_its_own_sessions_relay(box):
    with relay_of(box, "one") as frozen, relay_of(box, "two"):
        os.kill(frozen.process.pid, signal.SIGSTOP)
        try:
            assert "Version" in run_command(box, "two", "/spotter:status")
            assert run_command(box, "one", "/spotter:status") is None
        finally:
            os.kill(frozen.process.pid, signal.SIGCONT)
        assert "Version" in run_command(box, "one", "/spotter:status")
        assert "not running" in run_command(box, "three", "/spotter:status")


def test_only_this_user_can_open_it(box):
    folder = box.spotter_home / "sessions"
    with relay_of(box, "one"), chdir(folder):
        (key,) = folder.glob("*.key")
        assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, key)] == [0o700, 0o600]
        with pytest.raises(AuthenticationError):
            Client(f"{key.stem}.sock", authkey=b"a guess")
        assert "Version" in run_command(box, "one", "/spotter:status")


def test_the_files_of_an_ended_relay_are_cleared_away(box):
    with relay_of(box, "one") as killed:
        killed.process.kill()
    with relay_of(box, "two"):
        assert {file.name.partition(".")[0] for file in (box.spotter_home / "sessions").iterdir()} == {"two"}


def test_a_codex_sub_agent_gets_a_worker_of_its_own_only_if_the_conversations_relay_is_gone(box):
    def hook(relay, thread):
        arguments = {"event": "SubagentStart", "session_id": "one", "cwd": str(box.project)}
        assert "result" in relay.request("tools/call", name="hook", arguments=arguments, _meta={"threadId": thread})

    with RelayClient(box, arguments=("--host", "codex")) as sub_agent:
        with RelayClient(box, arguments=("--host", "codex")) as conversation:
            hook(conversation, "one")
            hook(sub_agent, "helper")
            assert (len(conversation.children()), len(sub_agent.children())) == (1, 0)
        hook(sub_agent, "helper")
        assert len(sub_agent.children()) == 1
