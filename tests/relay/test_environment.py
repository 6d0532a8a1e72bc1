"""The first-use build. The real ones download packages."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from rig.examples import WANTS_RELEASE
from rig.relay_client import RelayClient
from rig.sandbox import NETWORK, wait_until, write
from spotter_relay import environment
from spotter_relay.environment import Environment

pytestmark = pytest.mark.usefixtures("stocked")


@pytest.fixture(autouse=True)
def nothing_built(box):
    box.configure(judge="none")
    box.env |= NETWORK | {"UV_PYTHON_DOWNLOADS": "never"}
    del box.env["SPOTTER_WORKER_PYTHON"]


def test_with_uv_two_racing_conversations_build_once(box):
    (box.bin / "uv").symlink_to(Path(sys.executable).with_name("uv"))
    with RelayClient(box) as first, RelayClient(box) as second:
        assert "setting itself up" in first.prompt(WANTS_RELEASE)["systemMessage"]
        wait_until(lambda: "release-notes" in str(first.prompt(WANTS_RELEASE)), 600)
        wait_until(lambda: "release-notes" in str(second.prompt(WANTS_RELEASE, session_id="two")))
    built = Environment(box.spotter_home)
    assert built.log.read_text().count("uv venv") == 1
    assert any(built.folder.glob("lib/*/site-packages/mcp/__pycache__/*.pyc"))
    assert not any(built.folder.glob("lib/*/site-packages/spotter*"))
    listing = subprocess.run(
        [box.spotter_home / "bin" / "spotter", "db", "list"], cwd=box.project, capture_output=True, check=True
    )
    assert b"release-notes" in listing.stdout


def test_a_tool_that_is_asked_for_waits_for_the_build_and_a_clone_has_the_command(box, plugin):
    (box.bin / "uv").symlink_to(Path(sys.executable).with_name("uv"))
    with RelayClient(box) as relay:
        status = relay.request("tools/call", name="status", arguments={})["result"]
        assert status["structuredContent"]["tools"] == 4
    env = box.env | {"SPOTTER_HOME": str(box.root / "another home")}
    done = subprocess.run(
        [plugin / "bin" / "spotter", "lint", ".claude"], cwd=box.project, env=env, capture_output=True, check=True
    )
    assert (b"setting itself up" in done.stderr, done.stdout) == (True, b"No flaws in 4 tools.\n")


def test_a_failed_build_is_explained_once_and_never_used(box, plugin):
    write(plugin / "mcp_server" / "requirements.txt", "not a requirement\n")
    with RelayClient(box, plugin, PIP_NO_INDEX="1") as relay:
        relay.prompt(WANTS_RELEASE)
        notice = wait_until(lambda: relay.prompt(WANTS_RELEASE), 120)["systemMessage"]
        assert "could not be installed" in notice
        assert ".log" in notice
        assert relay.prompt(WANTS_RELEASE) == {}
    assert not any(box.spotter_home.glob("envs/*/ready"))


def test_with_no_installer_it_says_what_to_install(box, monkeypatch):
    monkeypatch.setattr(environment, "PYTHON_CHECK", "raise SystemExit(1)")
    (box.spotter_home / "envs").mkdir()
    assert "Python 3.11 or later" in Environment(box.spotter_home).build()


def test_without_onnxruntime_it_ranks_by_words_and_tries_again_later(box, plugin):
    (box.bin / "uv").symlink_to(Path(sys.executable).with_name("uv"))
    write(plugin / "mcp_server" / "requirements-semantic.txt", f"onnxruntime==0.0.1 --hash=sha256:{'0' * 64}\n")
    with RelayClient(box, plugin) as relay:
        answer = wait_until(lambda: "hookSpecificOutput" in (got := relay.prompt(WANTS_RELEASE)) and got, 600)
        assert "words alone" in answer["systemMessage"]
        assert "network" not in answer["systemMessage"]
        assert "words alone" not in relay.prompt(WANTS_RELEASE, session_id="two")["systemMessage"]
    (marker,) = box.spotter_home.glob("envs/*/words-only")
    os.utime(marker, (0, 0))
    with RelayClient(box, plugin):
        wait_until(lambda: marker.stat().st_mtime, 120)


def test_a_package_with_no_build_is_not_blamed_on_the_network(box, plugin):
    write(plugin / "mcp_server" / "requirements.txt", f"anyio==0.0.1 --hash=sha256:{'0' * 64}\n")
    with RelayClient(box, plugin, PIP_NO_INDEX="1") as relay:
        relay.prompt(WANTS_RELEASE)
        assert "for this system and Python" in wait_until(lambda: relay.prompt(WANTS_RELEASE), 120)["systemMessage"]
