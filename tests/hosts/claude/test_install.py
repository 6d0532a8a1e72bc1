"""`install`, `uninstall`, `status` and `doctor`, with the real host."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rig.chat import Chat
from rig.examples import ORDINARY, TICKET, WANTS_RELEASE
from rig.sandbox import NETWORK, REPO, copy_plugin, write

pytestmark = pytest.mark.usefixtures("stocked")


def faults(box, **env):
    return {c["name"]: c["detail"] for c in box.cli_json("doctor", status=1, **env) if c["state"] == "fault"}


def files(box):
    return {path: path.read_bytes() for path in box.root.rglob("*") if path.is_file() and box.bin not in path.parents}


def test_declining_changes_nothing(box, claude_on_path):
    before = files(box)
    for command, answer in (("install", "n\n"), ("install", ""), ("uninstall", "n\n")):
        assert "Nothing was changed" in box.cli(command, stdin=answer, status=1).stderr
    assert files(box) == before


def test_a_project_install_from_start_to_end(box, claude_on_path, models):
    box.add_server("tracker", box.scripted_server(TICKET))
    local = write(box.project / ".claude" / "settings.local.json", {"env": {"MINE": "1"}})
    node_hooks = {"hooks": {"SessionEnd": [{"hooks": [{"type": "command", "command": "true spotter.mjs hook"}]}]}}
    shared = write(box.project / ".claude" / "settings.json", node_hooks)
    assert "spotter install" in faults(box)["Plugin"]
    first = box.cli("install", stdin="y\n")
    assert "5 tools in the catalog" in first.stdout
    assert "[1/1] tracker" in first.stderr
    assert "Node Spotter's hooks" in first.stderr
    assert json.loads(shared.read_bytes()) == node_hooks
    shared.unlink()
    assert "already installed" in box.cli("install", "-y").stdout
    assert "never seen firing" in box.cli("doctor").stdout
    del claude_on_path.env["SPOTTER_WORKER_PYTHON"]
    with Chat(claude_on_path) as chat:
        chat.send(WANTS_RELEASE)
        assert [live["conversation"] for live in box.cli_json("status")["live_conversations"]] == [chat.id]
    assert "release-notes" in models.hints()[0]
    assert {check["state"] for check in box.cli_json("doctor")} == {"ok"}
    assert "Plugin" in faults(box, cwd=box.root / "tmp")
    assert "removed" in box.cli("uninstall", "-y").stdout
    assert "was not installed" in box.cli("uninstall", "-y").stdout
    claude_on_path.prompt(WANTS_RELEASE)
    assert models.hints() == []
    assert json.loads(local.read_bytes())["env"] == {"MINE": "1"}
    assert len(box.cli_json("findings", "list")) == 1
    assert box.cli_json("status")["live_conversations"] == []


def test_install_keeps_a_marketplace_that_the_user_added(box, claude_on_path, claude, plugin):
    box.cli("install", "-y", "--user")
    box.cli("uninstall", "-y", "--user")
    assert str(plugin) in (box.claude_dir / "plugins" / "known_marketplaces.json").read_text()


def test_doctor_knows_the_lock_out_and_other_faults(box, claude_on_path, claude):
    for launcher in box.root.rglob("mcp_server/launch"):
        write(launcher, "#!/bin/sh\nexit 1")
    claude.prompt(ORDINARY)
    write(box.spotter_home / "config.toml", "holdout = 2")
    box.set_claude_settings(disableAllHooks=True)
    found = faults(box, ANTHROPIC_API_KEY="")
    assert found.keys() == {"Settings", "Hook settings", "Server", "Judge"}
    assert "/mcp reconnect" in found["Server"]


def test_install_with_no_host_says_so(box):
    assert "No host was found" in box.cli("install", "-y", status=1).stderr


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_the_package_works_outside_the_checkout(box, claude_on_path, models, route):
    def run(*command, cwd=box.root):
        done = subprocess.run(command, cwd=cwd, env=box.env | NETWORK, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    uv, source, venv = Path(sys.executable).with_name("uv"), copy_plugin(box.root / "source"), box.root / "my venv"
    if route == "wheel":
        run(uv, "build", "--python", sys.executable, source)  # The wheel is built from the sdist.
        (package,) = source.glob("dist/*.whl")
    else:
        for step in (
            ("init",),
            ("add", "."),
            ("-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "c"),
        ):
            run("git", *step, cwd=source)
        package = f"git+{source.as_uri()}"
    run(uv, "venv", "--python", sys.executable, venv)
    run(uv, "pip", "install", "--python", venv, "-c", REPO / "mcp_server" / "requirements.txt", package)
    shutil.rmtree(source)
    del box.env["SPOTTER_WORKER_PYTHON"], claude_on_path.env["SPOTTER_WORKER_PYTHON"]
    spotter = venv / "bin" / "spotter"
    assert run(spotter, "audit", WANTS_RELEASE, cwd=box.project).startswith("release-notes")
    run(spotter, "report", "--html")
    run(spotter, "install", "-y", "--user", cwd=box.project)
    with Chat(claude_on_path) as chat:
        chat.send(WANTS_RELEASE)
        assert chat.worker().cmdline()[0].startswith(str(venv))
        assert "aused" in chat.send("/spotter:pause")
    assert "release-notes" in models.hints()[0]


def test_uninstalling_for_the_user_removes_the_environments_and_says_what_is_left(box, claude_on_path):
    box.cli("install", "-y", "--user")
    write(box.spotter_home / "envs" / "one" / "ready", "")
    write(box.spotter_home / "envs" / "one.log", "")
    program = write(box.spotter_home / "bin" / "mine", "")
    note = write(box.spotter_home / "notes" / "mine.md", "Mine")
    said = box.cli("uninstall", "-y", "--user").stdout
    assert (note.exists(), program.exists(), (box.spotter_home / "envs").exists()) == (True, True, False)
    assert "notes, plugins, spotter.db" in said
