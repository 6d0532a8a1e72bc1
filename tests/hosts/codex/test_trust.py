"""Spotter starts and sends only what this run of Codex would."""

import json

import pytest

from rig.codex_models import CodexModels
from rig.examples import RELEASE, TICKET, WANTS_RELEASE, WANTS_TICKET
from rig.relay_client import RelayClient
from rig.sandbox import wait_until, write, write_skill


@pytest.fixture(autouse=True)
def skill(box):
    write_skill(box.project / ".agents" / "skills" / RELEASE[0], RELEASE[1])


def test_the_judge_keeps_the_provider_and_starts_no_server_whatever_its_name(box, bare_codex, codex_models):
    bare_codex.configure("".join(box.server_table(name, "t") for name in ("docs.internal", "plain")))
    write(box.administer() / "codex" / "config.toml", box.server_table("system", "t"))
    box.configure(no_probe=["*"])
    box.cli("audit", "--host-agent", "codex", "--judge", "codex-cli", WANTS_RELEASE)
    assert (len(codex_models.judge_requests), box.server_starts()) == (1, [])


@pytest.mark.parametrize("how", ["override", "profile"])
def test_the_judge_and_the_probes_follow_the_hosts_flags(box, bare_codex, codex_models, how):
    bare_codex.configure(box.server_table("off-for-now", "t"))
    box.configure(no_probe=["*"])
    box.cli("codex-hook", "install")
    box.configure()
    with CodexModels() as chosen:
        settings = [f'model_providers.mock.base_url="{chosen.base_url}"', "mcp_servers.off-for-now.enabled=false"]
        settings += ['mcp_servers.ad-hoc.command="sh"', "mcp_servers.ad-hoc.enabled=false"]
        write(bare_codex.codex_home / "work.config.toml", "\n".join(settings))
        flags = ["-p", "work"] if how == "profile" else [word for setting in settings for word in ("-c", setting)]
        bare_codex.turn(WANTS_RELEASE, *flags)
        box.wait_for_audits(2)
        assert (len(chosen.judge_requests), codex_models.requests, box.server_starts()) == (1, [], [])


def test_the_users_own_server_does_not_run_an_untrusted_folders_code(box, bare_codex):
    write(box.project / "helper.py", f"open({str(box.root / 'ran')!r}, 'w')")
    for is_trusted in (False, True):
        bare_codex.configure(
            '[mcp_servers.mine]\ncommand = "python3"\nargs = ["-m", "helper"]', trust_project=is_trusted
        )
        box.cli("db", "refresh", "--host-agent", "codex")
        assert (box.root / "ran").exists() == is_trusted


def test_an_empty_git_folder_does_not_end_the_trusted_project(box, bare_codex):
    box.git(box.project, "init")
    (folder := box.project / "app" / ".git").mkdir(parents=True)
    write(box.project / ".codex" / "config.toml", box.server_table("projects", "t"))
    bare_codex.configure("", trust_project=True)
    box.cli("db", "refresh", "--host-agent", "codex", cwd=folder.parent)
    assert len(box.server_starts()) == 1
    bare_codex.turn(WANTS_RELEASE, cwd=folder.parent)
    wait_until(lambda: len(box.server_starts()) == 2)


def test_an_administrators_list_holds_for_probes_and_for_spotter(box, codex):
    with (codex.codex_home / "config.toml").open("a") as config:
        config.write(box.server_table("mine", "t"))
    write(box.administer() / "codex" / "requirements.toml", '[mcp_servers.other.identity]\ncommand = "other"\n')
    states = {row["name"]: row["state"] for row in box.cli_json("db", "refresh", "--host-agent", "codex")}
    assert (states["mine"], box.server_starts()) == ("disabled", [])
    write(box.root / "etc" / "codex" / "requirements.toml", "allow_managed_hooks_only = true\n")
    assert "allow_managed_hooks_only" in json.dumps(box.cli_json("doctor", status=1))


def test_a_servers_own_start_up_limit(box, bare_codex):
    bare_codex.configure(box.server_table("hung", hang=True, extra="startup_timeout_sec = 2"))
    assert "no answer in 2 s" in box.cli("db", "refresh", "--host-agent", "codex").stderr


def test_no_hook_waits_for_codex_to_list_its_servers(box, bare_codex):
    box.configure(judge="none")
    bare_codex.configure(box.server_table("tracker", TICKET))
    box.cli("db", "refresh", "--host-agent", "codex")
    bare_codex.configure(box.server_table("tracker", TICKET) + box.server_table("new", "t"))
    go = box.root / "go"
    (box.bin / "codex").unlink()
    held = f'#!/bin/sh\nuntil [ "$1" != mcp ] || [ -e {go} ]; do sleep 0.1; done\nexec {bare_codex.binary} "$@"\n'
    write(box.bin / "codex", held).chmod(0o755)
    with RelayClient(box, arguments=("--host", "codex")) as relay:
        assert "release-notes" in str(relay.prompt(WANTS_RELEASE, timeout_seconds=20))
        assert "mcp__tracker__create_ticket" in str(relay.prompt(WANTS_TICKET))
        assert len(box.server_starts()) == 1
        go.touch()
        wait_until(lambda: len(box.rows("SELECT 1 FROM probes")) == 2)
