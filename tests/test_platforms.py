"""Dry runs of the pinned environment for systems that the tests cannot run on."""

import subprocess
import sys
from pathlib import Path

import pytest

from rig.sandbox import NETWORK, REPO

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
    for minor in range(11, 16):
        done = dry_run("requirements.txt", platform, minor)
        assert done.returncode == 0, done.stderr
        semantic = dry_run("requirements-semantic.txt", platform, minor)
        has_runtime = semantic.returncode == 0 and "+ onnxruntime==" in semantic.stderr
        newest = 13 if platform in MACS else 14
        assert has_runtime == (platform not in MUSL and minor <= newest), semantic.stderr
