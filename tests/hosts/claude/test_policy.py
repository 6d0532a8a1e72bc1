"""What an administrator rules out, against what the real host starts."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.sandbox import write
from spotter.hosts.claude.policy import url_matches


def allow(*rules):
    return {"allowedMcpServers": list(rules)}


def deny(*rules):
    return {"deniedMcpServers": list(rules)}


def named(name):
    return {"serverName": name}


def test_we_start_what_the_host_starts(box, bare_claude, models):
    market = box.root / "market"
    entries = [{"name": "p", "source": "./p"}]
    write(market / ".claude-plugin" / "marketplace.json", {"name": "mk", "owner": {"name": "t"}, "plugins": entries})
    write(market / "p" / ".mcp.json", {"s": box.scripted_server("p")})
    bare_claude.install_plugin(market, "p@mk")
    own_settings = json.loads((box.claude_dir / "settings.json").read_bytes())
    b = box.scripted_server("b")
    box.set_state(mcpServers={"a": box.scripted_server("a"), "b": b, "u": {"type": "http", "url": f"{models.url}/mcp"}})
    managed = box.administer(bare_claude) / "claude-code"
    main, everything = "managed-settings.json", {"a", "b", "u", "plugin:p:s"}
    cases = [
        ({main: allow(named("a"), named("u"), {"serverCommand": [b["command"], *b["args"]]})}, {}, {"b", "u"}),
        ({main: allow(named("a"), named("u"), {"serverUrl": "https://*.example/*"})}, {}, {"a"}),
        ({main: allow(named("plugin:p:s"), {"serverUrl": "http://127.0.0.1:*"})}, {}, {"u"}),
        ({main: allow(named("a"))}, allow(named("b")), {"a", "b"}),
        ({main: allow(named("a")) | {"allowManagedMcpServersOnly": True}}, allow(named("b")), {"a"}),
        ({"managed-settings.d/10-team.json": deny(named("a"), {"serverUrl": models.url})}, {}, {"b", "plugin:p:s"}),
        ({main: deny({"serverCommand": ["${SPOTTER_WORKER_PYTHON}", *b["args"]]})}, {}, everything - {"b"}),
        ({main: {"strictPluginOnlyCustomization": ["mcp"]}}, {}, {"plugin:p:s"}),
        ({main: {"strictKnownMarketplaces": [{"source": "github", "repo": "acme/plugins"}]}}, {}, {"a", "b", "u"}),
        ({main: {"strictKnownMarketplaces": [{"source": "pathPattern", "pathPattern": "market$"}]}}, {}, everything),
        ({main: {"blockedMarketplaces": [{"source": "directory", "path": str(market)}]}}, {}, {"a", "b", "u"}),
        ({main: "{broken"}, {}, set()),
        ({"managed-mcp.json": {"mcpServers": {"m": b}}, main: allow(named("a"))}, {}, {"m"}),
    ]
    for files, settings, expected in cases:
        shutil.rmtree(managed, ignore_errors=True)
        for name, content in files.items():
            write(managed / name, content)
        write(box.claude_dir / "settings.json", own_settings | settings)
        host = {json.loads(line)["name"] for line in bare_claude.run("mcp", "list", "--json").stdout.splitlines()}
        rows = box.cli_json("db", "refresh")
        ours = {row["name"] for row in rows if row["state"] in ("ok", "failed")}
        assert ours == host == expected, files


@pytest.mark.parametrize(
    ("name", "policy", "cause"),
    [
        ("managed-settings.json", allow(named("other")), "allowedMcpServers"),
        ("managed-settings.json", {"allowManagedHooksOnly": True}, "allowManagedHooksOnly"),
        ("managed-settings.json", {"strictKnownMarketplaces": []}, "strictKnownMarketplaces"),
        ("managed-settings.json", {"enabledPlugins": {"spotter@spotter": False}}, "enabledPlugins"),
        ("managed-mcp.json", {"mcpServers": {}}, "managed-mcp.json"),
    ],
)
def test_doctor_fails_when_policy_excludes_spotter(box, claude_on_path, claude, name, policy, cause):
    write(box.administer(claude) / "claude-code" / name, policy)
    claude.prompt("hello")
    (fault,) = [check for check in box.cli_json("doctor", status=1) if check["state"] == "fault"]
    assert cause in fault["detail"]
    assert box.rows("SELECT 1 FROM hooks_seen") == []


def test_policy_from_the_organisations_server_counts(box):
    box.add_server("a", box.scripted_server("a"))
    write(box.claude_dir / "remote-settings.json", deny(named("a")))
    assert [row["state"] for row in box.cli_json("db", "refresh")] == ["disabled"]


@pytest.mark.parametrize(
    ("url", "matches"),
    [
        ("https://mcp.acme.example/v1", True),
        ("https://MCP.acme.example.:443/v1?x=1", True),
        ("https://other.example/.acme.example/", False),
        ("https://x.acme.example@other.example/", False),
        ("http://mcp.acme.example/v1", False),
    ],
)
def test_a_wildcard_stays_in_its_part_of_the_url(url, matches):
    assert url_matches("https://*.acme.example/*", url) == matches


@given(st.text(), st.text())
def test_any_pattern_and_url_get_an_answer(pattern, url):
    assert url_matches(pattern, url) in (True, False)
