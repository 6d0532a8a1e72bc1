"""Dry runs of the pinned environment, and other checks, for systems that the tests cannot run on."""

import ntpath
import os
import subprocess
import sys
from pathlib import Path

import pytest

from rig.sandbox import NETWORK, REPO, write
from spotter.catalog.disk import Disk
from spotter.hosts.codex.config import CodexConfig
from spotter.support.files import path_key

pytestmark = pytest.mark.slow

MACS = ("x86_64-apple-darwin", "aarch64-apple-darwin")  # uv takes these for macOS 13.
MUSL = ("x86_64-unknown-linux-musl", "aarch64-unknown-linux-musl")
OTHERS = ("x86_64-manylinux_2_28", "aarch64-manylinux_2_28", "x86_64-pc-windows-msvc")


@pytest.fixture(scope="module")
def dry_run(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("uv")

    def run(requirements, platform, minor):
        command = [Path(sys.executable).with_name("uv"), "pip", "install", "--dry-run", "--python", sys.executable]
        command += ["--cache-dir", scratch / "cache", "--target", scratch / "empty"]
        command += ["--python-platform", platform, "--python-version", f"3.{minor}"]
        command += ["--require-hashes", "--only-binary", ":all:", "-r", REPO / "mcp_server" / requirements]
        return subprocess.run(command, env=NETWORK, capture_output=True, text=True, check=False)

    return run


@pytest.mark.parametrize("platform", MACS + MUSL + OTHERS)
def test_the_environment_resolves(dry_run, platform):
    assert dry_run("requirements-uv.txt", platform, 9).returncode == 0
    for minor in range(11, 16):
        done = dry_run("requirements.txt", platform, minor)
        assert done.returncode == 0, done.stderr


def test_the_shell_parser_resolves_on_arm_with_glibc(dry_run):
    for minor in range(11, 16):
        assert "tree-sitter==" in dry_run("requirements-arm.txt", "aarch64-manylinux_2_28", minor).stderr


def test_codexs_spellings_of_a_windows_path_are_one_path(monkeypatch):
    monkeypatch.setattr(os.path, "normcase", ntpath.normcase)
    assert path_key("\\\\?\\C:\\Users\\Zoe\\Shop") == path_key("c:\\users\\zoe\\shop")


def test_a_project_that_codex_recorded_in_lower_case_is_trusted(box, monkeypatch):
    monkeypatch.setattr(os.path, "normcase", str.lower)
    folder = box.root / "My Shop"
    write(box.home / ".codex" / "config.toml", f'[projects."{str(folder).lower()}"]\ntrust_level = "trusted"')
    assert CodexConfig(folder, Disk()).is_trusted
