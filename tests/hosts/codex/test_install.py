"""Installs that meet a second Codex home, a broken configuration or a subfolder."""

import re

import pytest

from rig.examples import MAYBE_RELEASE
from rig.sandbox import REPO


def is_enabled(box, folder):
    return "not enabled" not in box.cli("codex-hook", "diagnostics", status=1, cwd=folder).stderr


def test_each_codex_home_has_its_own_projects(box, bare_codex):
    (other := box.root / "other codex").mkdir()
    box.cli("codex-hook", "install")
    for command in ("install", "uninstall"):
        box.cli("codex-hook", command, "--codex-home", other)
    assert (is_enabled(box, box.project), is_enabled(box, box.home)) == (True, False)


@pytest.mark.parametrize("mistake", ["[broken", '[mcp_servers.x]\nargs = "a"', "[skills]\nconfig = true"])
def test_a_broken_config_is_an_error_and_changes_nothing(box, bare_codex, mistake):
    box.cli("codex-hook", "install", "--user")
    config = bare_codex.codex_home / "config.toml"
    sound = config.read_text()
    config.write_text(f"{sound}\n{mistake}\n")
    box.cli("codex-hook", "install", status=1)
    box.cli("codex-hook", "uninstall", "--user", status=1)
    assert ("Codex", "fault") in [(check["name"], check["state"]) for check in box.cli_json("doctor", status=1)]
    assert "config.toml" in box.cli("lint", "--host-agent", "codex").stdout
    config.write_text(sound)
    assert is_enabled(box, box.home)


def test_an_install_from_a_subfolder_is_the_projects(box, bare_codex, claude_on_path):
    (sub := box.project / "sub").mkdir()
    box.cli("install", "-y", cwd=sub)
    assert box.cli("uninstall", "-y").stdout.startswith("Claude Code: removed.\nCodex: removed.")


def test_diagnostics_tell_a_plugin_that_does_not_load_from_hooks_that_are_off(box, bare_codex, plugin):
    def diagnosis():
        assert bare_codex.run("plugin", "add", "spotter@spotter").returncode == 0
        return box.cli_json("codex-hook", "diagnostics", status=1)[0]["detail"]

    assert bare_codex.run("plugin", "marketplace", "add", str(plugin)).returncode == 0
    (plugin / "plugin.json").rename(plugin / "real.json")
    (plugin / "plugin.json").symlink_to("real.json")
    assert "loads neither its hooks nor its server" in diagnosis()
    (plugin / "real.json").replace(plugin / "plugin.json")
    assert diagnosis().startswith("untrusted")
    assert bare_codex.run("features", "disable", "hooks").returncode == 0
    assert "features.hooks" in diagnosis()


def test_the_guides_remedy_for_a_providers_key_works_as_written(box, stocked, bare_codex, codex_models, plugin):
    guide = (REPO / "docs" / "guide.md").read_text()
    arguments = re.search(r"`env_key`.*?run\s+`spotter (.*?)`", guide, re.DOTALL)[1].split()
    for step in (("marketplace", "add", str(plugin)), ("add", "spotter@spotter")):
        assert bare_codex.run("plugin", *step).returncode == 0
    bare_codex.turn(MAYBE_RELEASE)
    assert codex_models.judge_requests == []

    box.cli(*arguments)
    bare_codex.turn(MAYBE_RELEASE)
    assert codex_models.judge_requests
    assert "Provider" not in [check["name"] for check in box.cli_json("doctor", status=1)]
