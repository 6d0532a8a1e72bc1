"""Spotter writes in its own home, and nowhere else, and imports only what it needs."""

import subprocess
import sys

import pytest

from rig.chat import Chat
from rig.examples import WANTS_RELEASE
from rig.relay_client import RelayClient
from rig.sandbox import has_ended, wait_until, write

pytestmark = pytest.mark.usefixtures("stocked")

COMMANDS = (
    ("status",),
    ("audit", WANTS_RELEASE),
    ("history",),
    ("report", "--html"),
    ("lint",),
    ("db", "rebuild"),
    ("findings", "export"),
    ("mute", "release-notes"),
    ("pause", "1h"),
    ("forget",),
    ("diagnostics", "logs"),
)


def outside_the_home(box):
    paths = (path for path in box.root.rglob("*") if not path.is_relative_to(box.spotter_home))
    return {path: path.is_file() and path.read_bytes() for path in paths}


def test_hooks_and_commands_write_nothing_elsewhere(box):
    box.configure(judge="none", notes=True, handoff=True, standing=True)
    before = outside_the_home(box)
    with RelayClient(box) as relay:
        assert "release-notes" in str(relay.prompt(WANTS_RELEASE, timeout_seconds=60))
        relay.hook("Stop", reply="Done.")
        (worker,) = relay.children()
    wait_until(lambda: has_ended(worker.pid))
    for command in COMMANDS:
        box.cli(*command)
    assert outside_the_home(box) == before


def test_a_real_conversation_leaves_only_what_the_host_writes(box, claude, models):
    before = outside_the_home(box)
    with Chat(claude) as chat:
        chat.send(WANTS_RELEASE)
        worker = chat.worker()
    wait_until(lambda: has_ended(worker.pid))
    assert "release-notes" in models.hints()[0]
    new = [path for path in outside_the_home(box).keys() - before.keys() if path.is_file()]
    assert [path for path in new if "claude" not in str(path.relative_to(box.root))] == []


def test_the_report_goes_into_the_home_and_its_path_is_printed(box):
    kept = write(box.home / ".profile", "mine")
    (box.project / "spotter-report.html").symlink_to(kept)
    assert str(box.spotter_home / "report.html") in box.cli("report", "--html").stderr
    assert "<html" in (box.spotter_home / "report.html").read_text()
    assert kept.read_text() == "mine"


@pytest.mark.parametrize("command", [("report", "--html"), ("findings", "export", "--out")])
def test_a_link_that_came_with_the_project_is_not_written_through(box, command):
    kept = write(box.home / ".profile", "mine")
    (box.project / "out").symlink_to(kept)
    assert "is a link" in box.cli(*command, "out", status=1).stderr
    assert kept.read_text() == "mine"


def modules_after(box, code):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    return set(subprocess.run(command, env=box.env, capture_output=True, text=True, check=True).stdout.split())


def test_a_worker_imports_no_models_no_sdk_and_no_other_host(box):
    modules = modules_after(box, "import spotter.app, spotter.hosts.claude, spotter.judges.claude, spotter.notes.hooks")
    assert not modules & {"pydantic", "mcp", "spotter.hosts.codex", "spotter.hosts.copilot"}


def test_commands_that_rank_nothing_import_no_numpy(box):
    modules = modules_after(box, "from spotter.cli import catalog, controls, findings, notes, status")
    assert "numpy" not in modules
