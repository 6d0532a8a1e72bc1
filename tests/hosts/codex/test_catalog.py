"""Spotter's catalog against what `codex app-server` lists."""

import re

from rig.sandbox import write, write_skill


def test_the_catalog_equals_the_hosts(box, bare_codex):
    user, sub, market = box.home / ".agents" / "skills", box.project / "sub", box.root / "market"
    for root in (user, bare_codex.codex_home / "skills", box.project / ".codex" / "skills", sub / ".agents" / "skills"):
        write_skill(root / f"in-{root.parent.parent.name}-{root.parent.name[1:]}")
    write_skill(box.project / ".agents" / "skills" / "group" / "nested", "Before --- after: a colon", "name: Renamed\n")
    for name in ("off-by-name", "off-by-path", "explicit", ".hidden"):
        write_skill(user / name, ">\n  Two\n  lines")
    write_skill(user / "folded", ">\n  Two\n  lines")
    write(user / "explicit" / "agents" / "openai.yaml", "policy:\n  allow_implicit_invocation: false\n")
    write(user / "bom" / "SKILL.md", "\ufeff---\ndescription: d\n---\n")
    write(user / "crlf" / "SKILL.md", "---\r\ndescription: d\r\n---\r\n")
    write(user / "bare" / "SKILL.md", "Body")
    (user / "link").symlink_to(write_skill(box.root / "linked-folder").parent)
    (user / "loop").symlink_to(user)
    (user / "linked-file").mkdir()
    (user / "linked-file" / "SKILL.md").symlink_to(write_skill(box.root / "file"))
    write(box.root / "kit" / ".claude-plugin" / "plugin.json", {"name": "named-kit"})
    (user / "from-kit").symlink_to(write_skill(box.root / "kit" / "skills" / "inner").parent)
    box.add_skill("claudes", "Not for Codex")
    write(box.project / ".codex" / "config.toml", box.server_table("project", "t"))
    bare_codex.configure(
        box.server_table("my-docs", "get-page.v2", "hidden", extra='disabled_tools = ["hidden"]')
        + box.server_table("picky", "a", "b", "%PASSED", extra='enabled_tools = ["a", "yes"]\nenv_vars = ["PASSED"]')
        + box.server_table("bent", {"name": "t", "description": "d", "inputSchema": {}}, protocol="2024-10-07")
        + box.server_table("off", "t", extra="enabled = false")
        + '[[skills.config]]\nname = "off-by-name"\nenabled = false\n'
        + f'[[skills.config]]\npath = "{user}/off-by-path/SKILL.md"\nenabled = false\n'
    )
    box.env["PASSED"] = "yes"
    write(
        market / ".claude-plugin" / "marketplace.json",
        {"name": "mk", "owner": {"name": "t"}, "plugins": [{"name": "p", "source": "./"}]},
    )
    write(market / ".codex-plugin" / "plugin.json", {"name": "p", "mcpServers": {"ps": box.scripted_server("own")}})
    write_skill(market / "skills" / "one")
    write(market / "commands" / "go.md", "---\ndescription: Go\n---\nGo")
    for command in (("marketplace", "add", str(market)), ("add", "p@mk")):
        assert bare_codex.run("plugin", *command).returncode == 0

    box.cli("db", "refresh", "--host-agent", "codex", cwd=sub)
    assert len(box.server_starts()) == 5
    ours = {tool["id"]: tool["description"] for tool in box.cli_json("db", "list", "--host-agent", "codex", cwd=sub)}
    with bare_codex.app_server() as app:
        skills = app.request("skills/list", {"cwds": [str(sub)]})["data"][0]["skills"]
        servers = app.request("mcpServerStatus/list", {"detail": "toolsAndAuthOnly"})["data"]
    host = {skill["name"]: skill["description"] for skill in skills if skill["enabled"] and skill["scope"] != "system"}
    del host["explicit"]  # The listing does not mark what the model is not shown.
    for server in servers:
        host |= {
            re.sub(r"\W", "_", f"mcp__{server['name']}__{n}"): t["description"].partition(". This tool")[0]
            for n, t in server["tools"].items()
        }
    assert ours == host | {"mcp__project__t": "About t"}  # With no thread, the app server leaves out the project's.
    assert {
        "Renamed",
        "named-kit:inner",
        "p:source-command-go",
        "mcp__my_docs__get_page_v2",
        "mcp__picky__yes",
        "mcp__project__t",
    } <= set(ours)
    assert [tool["id"] for tool in box.cli_json("db", "list", "--host-agent", "claude")] == ["claudes"]


def test_agents_and_an_untrusted_project(box, bare_codex):
    agent = 'name = "{}"\ndescription = "d"\ndeveloper_instructions = "x"'
    write(bare_codex.codex_home / "agents" / "a.toml", agent.format("mine"))
    write(box.project / ".codex" / "agents" / "b.toml", agent.format("projects"))
    write(box.project / ".codex" / "config.toml", box.server_table("stranger", "t"))
    for is_trusted, expected in ((False, {"mine", "table"}), (True, {"mine", "table", "projects"})):
        bare_codex.configure('[agents.table]\ndescription = "d"', trust_project=is_trusted)
        box.cli("db", "refresh", "--host-agent", "codex")
        listed = box.cli_json("db", "list", "--host-agent", "codex")
        assert {tool["id"] for tool in listed if tool["kind"] == "agent"} == expected
        assert len(box.server_starts()) == is_trusted
