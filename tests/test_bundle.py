import json
import os
import re
import subprocess
import sys
import tomllib

import pytest

from rig.sandbox import REPO
from spotter.settings import spotter_home
from spotter.support.files import version
from spotter_mcp.generate import generated_files
from spotter_relay import paths


@pytest.mark.parametrize(
    ("manifest", "options"), [("plugin.json", ["--profile", "directory"]), ("marketplace.json", [])]
)
def test_host_validates_the_manifest(bare_claude, plugin, manifest, options):
    done = bare_claude.run("plugin", "validate", "--strict", *options, str(plugin / ".claude-plugin" / manifest))
    assert done.returncode == 0, done.stdout


def test_there_is_one_version(box):
    assert (REPO / "plugin.json").read_bytes() == (REPO / ".claude-plugin" / "plugin.json").read_bytes()
    assert version() == json.loads((REPO / "plugin.json").read_bytes())["version"]
    assert box.cli("--version").stdout == f"spotter {version()}\n"


def test_the_tree_has_no_links(plugin):
    """One named plugin.json makes Codex drop the plugin, and a clone on Windows has none."""
    assert [path for path in plugin.rglob("*") if path.is_symlink()] == []


def test_generated_files_are_current():
    for path, text in generated_files().items():
        assert path.read_text() == text, "run `make generated`"


@pytest.mark.parametrize("name", ["mcp_server/requirements.txt", "requirements-dev.txt"])
def test_every_dependency_is_pinned_by_hash(name):
    pins = (REPO / name).read_text()
    for dependency in tomllib.loads((REPO / "pyproject.toml").read_text())["project"]["dependencies"]:
        assert re.search(rf"^{re.match(r'[a-z0-9-]+', dependency)[0]}==.*\n +--hash", pins, re.M), "run `make lock`"
    assert "://" not in pins


@pytest.mark.parametrize("variables", [{}, {"XDG_DATA_HOME": "/data"}, {"SPOTTER_HOME": "~/elsewhere"}])
def test_relay_and_core_agree_on_the_home(variables):
    del os.environ["SPOTTER_HOME"]
    os.environ.update(variables)
    assert paths.spotter_home() == spotter_home()


def test_what_is_not_used_is_never_imported(box):
    box.configure(judge="none")
    script = """
import os, sys, anyio
from spotter.app import open_app
from spotter.hosts import HOSTS, installers, load_host
from spotter.settings import spotter_home

async def main():
    async with open_app(load_host("claude"), spotter_home()) as app:
        for event in ("UserPromptSubmit", "PostToolUseFailure", "PostToolBatch", "Stop", "SessionEnd", "SessionStart"):
            await app.handle({"event": event, "session_id": "s", "cwd": os.getcwd(), "prompt": "Hello"}, 60, print)

anyio.run(main)
print(*sys.modules)"""
    done = subprocess.run([sys.executable, "-c", script], cwd=box.project, capture_output=True, text=True, check=True)
    unused = {"spotter.handoff.hooks", "spotter.cli", "spotter.history", "markdown_it", "pathspec", "typer", "mcp"}
    assert {"spotter.audit", *unused} & set(done.stdout.split()) == {"spotter.audit"}


@pytest.mark.slow
def test_the_demo_shows_advice_and_silence(box):
    done = subprocess.run([sys.executable, REPO / "examples" / "demo.py"], capture_output=True, text=True, check=True)
    assert "team: 2 tools" in done.stderr
    assert "\nrelease-notes (skill" in done.stdout
    assert "'Rename the variable tmp to total'\nNo advice" in done.stdout
