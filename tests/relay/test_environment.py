"""The first-use build. The real ones download packages."""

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
    assert built.log.read_text().count("uv pip install") == 1
    assert any(built.folder.glob("lib/*/site-packages/mcp/__pycache__/*.pyc"))
    assert not any(built.folder.glob("lib/*/site-packages/spotter*"))
    listing = subprocess.run(
        [box.spotter_home / "bin" / "spotter", "db", "list"], cwd=box.project, capture_output=True, check=True
    )
    assert b"release-notes" in listing.stdout


def test_a_failed_build_is_explained_once_and_never_used(box, plugin):
    write(plugin / "mcp_server" / "requirements.txt", "anyio  # no hash, so the installer refuses it\n")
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
