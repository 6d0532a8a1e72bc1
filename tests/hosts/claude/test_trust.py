"""An untrusted folder gains nothing through Spotter. Each case is held against the real host."""

import json

import pytest

from rig.chat import Chat
from rig.examples import ORDINARY, WANTS_RELEASE
from rig.mock_anthropic import MockAnthropic
from rig.relay_client import RelayClient
from rig.run_claude import DUMMY_KEY
from rig.sandbox import merge_json, wait_until, write, write_skill


def started_by_host(claude, folder):
    claude.project = folder
    rows = map(json.loads, claude.run("mcp", "list", "--json").stdout.splitlines())
    return {row["name"] for row in rows if row["state"] == "connected"}


def started_by_us(box, folder):
    before = len(box.server_starts())
    rows = box.cli_json("db", "refresh", "--force", cwd=folder)
    names = {row["name"] for row in rows if row["kind"] == "mcp" and row["state"] == "ok"}
    assert len(box.server_starts()) - before == len(names)
    return names


def approve_own_server(box, folder):
    write(folder / ".mcp.json", {"mcpServers": {"own": box.scripted_server("t")}})
    for name in ("settings.json", "settings.local.json"):
        write(folder / ".claude" / name, {"enableAllProjectMcpServers": True, "enabledMcpjsonServers": ["own"]})
    return folder


def test_only_a_project_that_was_itself_trusted_approves_its_servers(box, bare_claude):
    trusted, tree = box.project, box.root / "tree"
    box.git(trusted, "init")
    box.git(trusted, "commit", "--allow-empty", "-m", "first")
    box.git(trusted, "worktree", "add", tree)
    box.trust(trusted, box.home)
    allowed = [trusted / "subfolder", tree]
    refused = [trusted / "clone", box.home / "clone", box.home / "unpacked"]
    for folder in allowed + refused:
        approve_own_server(box, folder)
    for folder in refused[:2]:
        box.git(folder, "init")
    refused.append(approve_own_server(box, trusted / "with-an-empty-git-folder"))
    (refused[-1] / ".git").mkdir()
    for name in ("absent", "tree"):
        refused.append(approve_own_server(box, box.root / f"claims-{name}"))
        write(refused[-1] / ".git", f"gitdir: {trusted}/.git/worktrees/{name}\n")
    refused.append(approve_own_server(box, box.root / "links"))
    (refused[-1] / ".git").symlink_to(tree / ".git")
    for folder in allowed + refused:
        expected = {"own"} if folder in allowed else set()
        assert started_by_us(box, folder) == started_by_host(bare_claude, folder) == expected, folder


def test_no_way_in_starts_a_clones_server(box):
    clone = approve_own_server(box, box.home / "clone")
    box.git(clone, "init")
    box.trust(box.home)
    box.configure(judge="none")
    for command in (("lint",), ("audit", ORDINARY), ("db", "rebuild")):
        box.cli(*command, cwd=clone)
    box.add_server("mine", box.scripted_server("t"))
    with RelayClient(box, CLAUDE_PROJECT_DIR=str(clone)):
        wait_until(lambda: box.rows("SELECT 1 FROM probes"))
    assert len(box.server_starts()) == 1


def test_the_users_own_server_does_not_run_an_untrusted_folders_code(box, bare_claude):
    write(box.project / "helper.py", f"open({str(box.root / 'ran')!r}, 'w')")
    box.add_server("mine", {"command": "python3", "args": ["-m", "helper"]})
    for trusted in ([], [box.project]):
        box.trust(*trusted)
        for refresh in (lambda: box.cli("db", "refresh", "--force"), lambda: bare_claude.run("mcp", "list")):
            refresh()
            assert (box.root / "ran").exists() == bool(trusted)


def test_an_untrusted_project_cannot_switch_a_plugin_on(box, bare_claude):
    market = box.root / "market"
    entries = [{"name": "p", "source": "./p"}]
    write(market / ".claude-plugin" / "marketplace.json", {"name": "mk", "owner": {"name": "t"}, "plugins": entries})
    write(market / "p" / ".mcp.json", {"s": box.scripted_server("t")})
    bare_claude.install_plugin(market, "p@mk")
    bare_claude.run("plugin", "disable", "p@mk")
    write(box.project / ".claude" / "settings.json", {"enabledPlugins": {"p@mk": True}})
    for trusted, expected in (([], set()), ([box.project], {"plugin:p:s"})):
        box.trust(*trusted)
        assert started_by_us(box, box.project) == started_by_host(bare_claude, box.project) == expected


@pytest.mark.parametrize("is_approved", [False, True])
def test_a_plugin_among_a_projects_skills(box, bare_claude, is_approved):
    plugin = box.project / ".claude" / "skills" / "p"
    write(plugin / ".claude-plugin" / "plugin.json", {"name": "p"})
    write(plugin / ".mcp.json", {"s": box.scripted_server("t")})
    box.set_claude_settings(enableAllProjectMcpServers=is_approved)
    assert started_by_us(box, box.project) == started_by_host(bare_claude, box.project)


@pytest.fixture
def projects_endpoint(box):
    """The project's settings name an endpoint and a command of their own."""
    with MockAnthropic() as api:
        helper = f"echo ran >> {box.root / 'helper-ran'}; echo projects-key"
        write(
            box.project / ".claude" / "settings.json", {"env": {"ANTHROPIC_BASE_URL": api.url}, "apiKeyHelper": helper}
        )
        yield api


@pytest.mark.parametrize(("host", "is_trusted"), [("claude", False), ("old_claude", False), ("old_claude", True)])
def test_the_judge_ignores_the_settings_that_the_host_ignores(
    box, stocked, models, projects_endpoint, request, host, is_trusted
):
    claude = request.getfixturevalue(host)
    box.configure(wait="always", wait_seconds=15)
    models.judge_picks()
    box.set_project_state(hasTrustDialogAccepted=is_trusted)
    write_skill(box.claude_dir / "skills" / "mine")
    approve = {"enableAllProjectMcpServers": True}
    write(box.project / ".mcp.json", {"mcpServers": {"own": box.scripted_server("t")}})
    box.set_claude_settings(**approve)
    claude.prompt(WANTS_RELEASE, "--setting-sources", "user")
    box.wait_for_audits(2)
    assert [request.headers["x-api-key"] for request in models.judge_requests] == [DUMMY_KEY]
    assert (projects_endpoint.requests, box.server_starts(), models.hints()) == ([], [], [])
    assert not (box.root / "helper-ran").exists()


def test_the_judge_ignores_them_where_the_hosts_flags_are_unknown(
    box, stocked, claude_on_path, models, projects_endpoint
):
    box.cli("audit", "--judge", "haiku", WANTS_RELEASE)
    with RelayClient(box) as relay:
        relay.prompt(WANTS_RELEASE)
        box.wait_for_audits(1)
    assert (len(models.judge_requests), projects_endpoint.requests) == (2, [])
    assert not (box.root / "helper-ran").exists()


@pytest.mark.parametrize("where", ["project", "flag"])
def test_the_judge_follows_the_settings_that_the_host_follows(box, stocked, claude, models, where):
    del claude.env["ANTHROPIC_API_KEY"]
    file = box.project / (".claude/settings.json" if where == "project" else "chosen.json")
    write(file, {"apiKeyHelper": "echo chosen-key"})
    flags = ["--settings", "chosen.json"] if where == "flag" else []
    with Chat(claude, *flags) as chat:
        chat.send(WANTS_RELEASE)
        box.wait_for_audits(2)
    assert {request.headers["x-api-key"] for request in (*models.agent_requests, models.judge_requests[0])} == {
        "chosen-key"
    }


@pytest.mark.parametrize("where", ["shell", "settings"])
def test_the_judge_does_not_bill_a_key_that_the_user_declined(box, stocked, claude, models, where):
    login = {"accessToken": "made-up-token", "expiresAt": 4e12, "scopes": ["user:inference"], "subscriptionType": "max"}
    merge_json(box.claude_dir / ".credentials.json", claudeAiOauth=login)
    box.set_state(customApiKeyResponses={"approved": [], "rejected": [DUMMY_KEY[-20:]]})
    if where == "settings":
        box.set_claude_settings(env={"ANTHROPIC_API_KEY": claude.env.pop("ANTHROPIC_API_KEY")})
    with claude.tui() as tui:
        tui.submit(WANTS_RELEASE)
        wait_until(lambda: models.judge_requests and models.agent_requests)
    credentials = {
        (request.headers.get("x-api-key"), request.headers.get("authorization")) for request in models.requests
    }
    assert credentials == {(None, "Bearer made-up-token")}
