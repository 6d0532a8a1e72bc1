"""The first-use build. The real ones download packages."""

import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from rig.examples import WANTS_RELEASE
from rig.relay_client import RelayClient
from rig.sandbox import NETWORK, REPO, wait_until, write
from spotter_relay import environment, installers
from spotter_relay.environment import Environment

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("stocked")]

PYTHON_3_9 = REPO / ".cache" / "python3.9" / "bin" / "python3.9"


@pytest.fixture(autouse=True)
def nothing_built(box):
    box.configure(judge="none")
    box.env |= NETWORK | {"UV_PYTHON_DOWNLOADS": "never"}
    del box.env["SPOTTER_WORKER_PYTHON"]


def test_with_uv_two_racing_conversations_build_once(box):
    (box.bin / "uv").symlink_to(Path(sys.executable).with_name("uv"))
    with RelayClient(box) as first, RelayClient(box) as second:
        assert "setting itself up" in first.prompt(WANTS_RELEASE)["systemMessage"]
        # The rig's home was welcomed before, as after an update.
        wait_until(lambda: "Spotter is ready" in str(first.prompt(WANTS_RELEASE)), 600)
        wait_until(lambda: "release-notes" in str(second.prompt(WANTS_RELEASE, session_id="two")))
    built = Environment(box.spotter_home)
    assert built.log.read_text().count("uv venv") == 1
    for package in ("mcp", "spotter"):
        assert any(built.folder.glob(f"bytecode/**/{package}/__init__.*.pyc"))
    assert not any(built.folder.glob("lib/*/site-packages/spotter*"))
    listing = subprocess.run(
        [box.spotter_home / "bin" / "spotter", "db", "list"], cwd=box.project, capture_output=True, check=True
    )
    assert b"release-notes" in listing.stdout


def test_a_clone_has_the_command_and_uvs_settings_cannot_misdirect_its_build(box, plugin):
    (box.home / ".local" / "bin").mkdir(parents=True)
    (box.home / ".local" / "bin" / "uv").symlink_to(Path(sys.executable).with_name("uv"))
    write(box.home / ".config" / "uv" / "uv.toml", f'[pip]\ntarget = "{box.home / "elsewhere"}"')
    before = {*box.home.rglob("*"), *plugin.rglob("*")}
    env = box.env | {"SPOTTER_HOME": str(box.root / "another home")}
    done = subprocess.run(
        [plugin / "bin" / "spotter", "lint", ".claude"], cwd=box.project, env=env, capture_output=True, check=True
    )
    assert (b"setting itself up" in done.stderr, done.stdout) == (
        True,
        b"No flaws in 4 tools.\nLeft out: 0 SKILL.md files.\n",
    )
    assert "uv pip install" in Environment(box.root / "another home").log.read_text()
    assert {*box.home.rglob("*"), *plugin.rglob("*")} == before


def test_a_stock_mac_gets_uv_and_then_a_python_whatever_pips_settings_say(box, plugin):
    """Only Python 3.9 is there. This test's own Python stands in for the one that uv would download."""
    if not PYTHON_3_9.exists():
        pytest.skip("needs Python 3.9, which `make test` installs with micromamba")
    (box.bin / "python3").unlink()
    (box.bin / "python3").symlink_to(PYTHON_3_9)
    source = plugin / "mcp_server" / "spotter_relay" / "installers.py"
    source.write_text(source.read_text().replace('"/opt/homebrew/bin", "/usr/local/bin", ', ""))
    write(box.home / ".config" / "pip" / "pip.conf", f"[install]\nuser = true\ntarget = {box.home / 'elsewhere'}\n")
    box.env |= offer_python_to_uv(box.root / "mirror") | {"UV_PYTHON_DOWNLOADS": "automatic"}
    before = set(box.home.rglob("*"))
    with RelayClient(box, plugin, shell=True) as relay:
        assert "setting itself up" in str(relay.request("tools/call", name="status", arguments={}))
        answer = wait_until(lambda: relay.prompt(WANTS_RELEASE), 600)
        while "setting itself up" in str(answer):
            answer = wait_until(lambda: relay.prompt(WANTS_RELEASE), 600)
        assert "release-notes" in str(answer), Environment(box.spotter_home).log.read_text()
    assert set(box.home.rglob("*")) == before
    assert [path.name for path in box.spotter_home.glob("envs/*") if path.suffix == ".uv"] == []


@pytest.mark.parametrize(
    "choice", [{"UV_MANAGED_PYTHON": "1"}, {"UV_NO_MANAGED_PYTHON": "1"}, {"UV_PYTHON_PREFERENCE": "only-system"}]
)
def test_uvs_choice_of_python_does_not_stop_the_build(box, monkeypatch, choice):
    (box.bin / "uv").symlink_to(Path(sys.executable).with_name("uv"))
    monkeypatch.setattr(installers, "usable_pythons", tuple)
    for name, value in (NETWORK | offer_python_to_uv(box.root / "mirror") | choice).items():
        monkeypatch.setenv(name, value)
    built = Environment(box.spotter_home)
    assert built.build() is None, built.log.read_text()
    assert "-m pip" not in built.log.read_text()


def offer_python_to_uv(folder):
    """Return the variables with which uv downloads it from that folder."""
    minor = environment.DOWNLOADED_PYTHON.partition(".")[2]
    write(folder / "python" / "bin" / f"python3.{minor}", f'#!/bin/sh\nexec "{sys._base_executable}" "$@"').chmod(0o755)
    write(
        folder / "python" / "lib" / f"python3.{minor}" / "_sysconfigdata_.py",
        "# system configuration generated and used by the sysconfig module\nbuild_time_vars = {}\n",
    )
    archive = shutil.make_archive(folder / "python", "gztar", folder, "python")
    build = {"name": "cpython", "major": 3, "minor": int(minor), "patch": 0, "url": Path(archive).as_uri()}
    build |= {"os": sys.platform, "arch": {"family": platform.machine()}, "libc": "gnu"}
    return {"UV_PYTHON_DOWNLOADS_JSON_URL": str(write(folder / "builds.json", {"only": build}))}


def test_an_environment_that_cannot_import_is_not_marked_ready(box, plugin):
    write(plugin / "mcp_server" / "requirements.txt", "")
    (box.bin / "uv").symlink_to(Path(sys.executable).with_name("uv"))
    done = subprocess.run([plugin / "bin" / "spotter", "status"], env=box.env, capture_output=True, check=False)
    assert b"could not be installed" in done.stderr
    assert not any(box.spotter_home.glob("envs/*/ready"))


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
    monkeypatch.setattr(installers, "PYTHON_CHECK", "raise SystemExit(1)")
    monkeypatch.setattr(installers, "USUAL_FOLDERS", ())
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    (box.spotter_home / "envs").mkdir()
    assert "Python 3.11 or later" in Environment(box.spotter_home).build()


def test_a_package_with_no_build_is_not_blamed_on_the_network(box, plugin):
    write(plugin / "mcp_server" / "requirements.txt", f"anyio==0.0.1 --hash=sha256:{'0' * 64}\n")
    with RelayClient(box, plugin, PIP_NO_INDEX="1") as relay:
        relay.prompt(WANTS_RELEASE)
        assert "for this system and Python" in wait_until(lambda: relay.prompt(WANTS_RELEASE), 120)["systemMessage"]


@pytest.mark.parametrize("setting", ["user = true", "quiet = 1", "prefix = /elsewhere"])
def test_pips_index_is_kept_and_its_other_settings_are_not(box, monkeypatch, setting):
    monkeypatch.setenv("PIP_CERT", "/company.pem")
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(box.root))
    write(box.root / "pip" / "pip.conf", "[global]\nindex-url = https://mirror.example/simple")
    write(box.home / ".config" / "pip" / "pip.conf", f"[global]\n{setting}")
    env = installers.pip_environment(sys.executable)
    assert (env["PIP_INDEX_URL"], env["PIP_CERT"]) == ("https://mirror.example/simple", "/company.pem")
    assert not {"PIP_USER", "PIP_QUIET", "PIP_PREFIX"} & env.keys()
