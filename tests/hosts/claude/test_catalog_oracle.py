"""Spotter's catalog against what the real binary lists."""

import json

import pytest

from rig.sandbox import merge_json, write, write_agent, write_skill

AWKWARD_SKILLS = {
    "plain": "---\ndescription: Plain\n---\nBody",
    "release-notes": "---\ndescription: Has the name of one of the host's own commands\n---\nBody",
    "bom": "\ufeff---\ndescription: After a mark\n---\nBody",
    "crlf": "---\r\ndescription: >\r\n  Two\r\n  lines\r\n---\r\nBody",
    "crlf-colon": "---\r\ndescription: Review code: style\r\n---\r\nBody",
    "colon": '---\ndescription: Review code: "style" \\n and #tests\nwhen_to_use: After edits\n---\nBody',
    "colon-continued": "---\ndescription: Review code: style\n  and tests\n---\nBody",
    "literal": "---\ndescription: |\n  One\n  <example>\n  user: hi\n  </example>\n---\nBody",
    "continued": "---\ndescription: First line\n  second line\n---\nBody",
    "quoted-continued": '---\ndescription: "First line\n  second: line"\n---\nBody',
    "next-line": "---\ndescription:\n  On the next line\n---\nBody",
    "nested": "---\ndescription: Outer\nmetadata:\n  name: inner\n  description: Inner\n---\nBody",
    "renamed": "---\nname: Another Name\ndescription: Named by its folder\n---\nBody",
    "日本語": "---\ndescription: 設定を確認する 🙂\n---\nBody",
    "with space": '---\ndescription: It\'s "quoted" inside\n---\nBody',
    "no-front-matter": "# A title\n\nA paragraph",
    "no-description": "---\nname: x\n---\n\n## Heading\nText",
    "long-first-line": "x" * 150,
    "empty": "",
    "comment": "---\ndescription: Use #1 first\n---\nBody",
    "broken": '---\ndescription: "never closed\nother: [\n---\nBody',
    "unclosed": "---\ndescription: No end\nBody",
    "blank-first": "\n---\ndescription: Missed\n---\nBody",
    "tabs": "---\ndescription: Tabbed\nmetadata:\n\ta: b\n---\nBody",
    "twice": "---\ndescription: One\ndescription: Two\n---\nBody",
    "dashes": "---\ndescription: Before --- after\n---\nBody",
    "star": "---\ndescription: *Bold* claim\n---\nBody",
    "brackets": "---\ndescription: [WIP] thing\nargument-hint: [a] [b]\n---\nBody",
    "list": "---\ndescription: [a, b]\n---\nBody",
    "number": "---\ndescription: 12\n---\nBody",
    "word": "---\ndescription: no\n---\nBody",
    "only-when": "---\nwhen_to_use: On Fridays\n---\nBody",
    "very-long": f"---\ndescription: {'word ' * 500}\n---\nBody",
    "latin-1": "---\ndescription: café\n---\nBody".encode("latin-1"),
    "manual": "---\ndescription: d\ndisable-model-invocation: true\n---\nBody",
    "manual-yes": "---\ndescription: d\ndisable-model-invocation: yes\n---\nBody",
    "not-manual": '---\ndescription: d\ndisable-model-invocation: "false"\nuser-invocable: false\n---\nBody',
    "by-path": '---\ndescription: d\npaths: "*.py"\n---\nBody',
    "any-path": '---\ndescription: d\npaths: "**"\n---\nBody',
}


@pytest.fixture
def marketplace(box, bare_claude):
    def install(*entries, scope="user"):
        root = box.root / "market"
        write(root / ".claude-plugin" / "marketplace.json", {"name": "mk", "owner": {"name": "t"}, "plugins": entries})
        for entry in entries:
            bare_claude.install_plugin(root, f"{entry['name']}@mk", "--scope", entry.get("category", scope))

    return install


def test_front_matter_as_people_write_it(box, oracle):
    for name, content in AWKWARD_SKILLS.items():
        write(box.claude_dir / "skills" / name / "SKILL.md", content)
    assert set(AWKWARD_SKILLS) - oracle.compare() == {"manual", "manual-yes", "by-path"}
    broken = {row["path"].split("/")[-2] for row in box.cli_json("db", "refresh") if row["state"] == "broken"}
    assert broken == {"colon-continued", "broken", "unclosed", "blank-first", "dashes", "comment"}


def test_links_commands_and_agents(box, oracle):
    skills, commands, agents = (box.claude_dir / name for name in ("skills", "commands", "agents"))
    write_skill(skills / "group" / "too-deep")
    write(skills / "lower" / "skill.md", "Wrong case")
    write(skills / "loose.md", "Not in a folder")
    target = write_skill(box.root / "shared").parent
    for name, destination in {"link-a": target, "link-b": target, "dead": "/no/such", "loop": skills / "loop"}.items():
        (skills / name).symlink_to(destination)
    (skills / "linked-file").mkdir()
    (skills / "linked-file" / "SKILL.md").symlink_to(write_skill(box.root / "other"))
    write(commands / "git" / "sync.md", "Sync the branch")
    write(commands / "link-a.md", "A skill of this name wins")
    write_skill(commands / "as-skill")
    write(commands / "as-skill" / "notes.md", "Not a command")
    (commands / "git" / "loop").symlink_to(commands)
    write_agent(agents / "team" / "file.md", "Deep One", "Line\\nbreak: <example>x</example>")
    write_agent(agents / "same.md", "link-a", "An agent with a skill's name")
    write_agent(agents / "colon.md", "a:b")
    write(agents / "nameless.md", "---\ndescription: d\n---\n")
    write(agents / "README.md", "Notes")
    (agents / "linked.md").symlink_to(write_agent(box.root / "outside.md", "linked"))
    assert oracle.compare() == {"link-a", "linked-file", "git:sync", "as-skill", "Deep One", "linked"}


def test_scopes_from_the_root_and_from_a_subfolder(box, oracle):
    box.git(box.project, "init", "-q")
    sub = box.project / "packages" / "web"
    for label, place in {"user": box.home, "root": box.project, "sub": sub, "outside": box.root}.items():
        for name in ("everywhere", label, *(["in-project"] if label != "user" else [])):
            write_skill(place / ".claude" / "skills" / name, f"From {label}")
            write_agent(place / ".claude" / "agents" / f"{name}.md", name, f"From {label}")
            write(place / ".claude" / "commands" / f"do-{name}.md", f"From {label}")
        write(place / ".mcp.json", {"mcpServers": {name: box.scripted_server(label) for name in ("shared", label)}})
    write(box.claude_dir / ".mcp.json", {"mcpServers": {"legacy": box.scripted_server("t")}})
    box.set_claude_settings(enableAllProjectMcpServers=True)
    box.set_state(mcpServers={name: box.scripted_server("user") for name in ("shared", "root", "mine")})
    box.set_project_state(mcpServers={"root": box.scripted_server("local")})
    at_root = oracle.compare()
    assert {"mcp__shared__root", "mcp__root__local", "mcp__mine__user", "mcp__outside__outside"} <= at_root
    assert not {"sub", "outside", "mcp__legacy__t"} & at_root
    assert {"sub", "root", "mcp__shared__sub", "mcp__root__local"} <= oracle.compare(sub)


def test_a_linked_worktree(box, oracle):
    box.git(box.project, "init", "-q")
    box.git(box.project, "commit", "-q", "--allow-empty", "-m", "first")
    box.git(box.project, "worktree", "add", "-q", str(tree := box.root / "tree"))
    box.add_skill("uncommitted", "Only in the main checkout")
    box.add_agent("helper", "Only in the main checkout")
    box.set_project_state(mcpServers={"local": box.scripted_server("t")})
    assert "mcp__local__t" in oracle.compare(tree)
    write_skill(tree / ".claude" / "skills" / "own")
    assert "own" in oracle.compare(tree)


def test_settings_that_hide_tools(box, oracle):
    for name in ("off", "manual", "name-only", "denied", "kept"):
        box.add_skill(name, "A skill")
        box.add_agent(f"{name}-agent", "An agent")
    box.set_state(mcpServers={name: box.scripted_server("one", "get_two", name) for name in "abcdefg"})
    box.set_project_state(disabledMcpServers=["e"])
    deny = ["mcp__a", "mcp__b__*", "mcp__c__one", "mcp__d__get_*", "mcp__g__one(x)", "Agent(denied-agent)"]
    box.set_claude_settings(permissions={"deny": deny}, deniedMcpServers=[{"serverName": "f"}])
    overrides = {"off": "off", "manual": "user-invocable-only", "name-only": "name-only"}
    merge_json(box.project / ".claude" / "settings.local.json", skillOverrides=overrides)
    listed = oracle.compare()
    assert {"name-only", "kept", "mcp__c__get_two", "mcp__d__one", "mcp__g__one"} <= listed
    assert not {"off", "manual", "denied-agent", "mcp__e__one", "mcp__f__one"} & listed


def test_server_names_variables_and_paging(box, oracle):
    hidden = {"name": "for_apps", "_meta": {"ui": {"visibility": ["app"]}}}
    box.add_server("my odd.server", box.scripted_server("a.b c", "日本", hidden))
    box.add_server("paged", box.scripted_server(*(f"t{n}" for n in range(35)), page=30))
    box.add_server("always", box.scripted_server("t") | {"alwaysLoad": True})
    variables = {"A": "${FROM_SHELL}", "B": "${UNSET:-fallback}", "C": "${FROM_SETTINGS}", "D": "${UNSET}"}
    box.add_server("vars", box.scripted_server("%A", "%B", "%C", "x%D") | {"env": variables})
    box.add_server("no-type", {"url": "http://127.0.0.1:1/mcp"})
    box.set_claude_settings(env={"FROM_SETTINGS": "settings"})
    listed = oracle.compare(FROM_SHELL="shell")
    assert {"mcp__my_odd_server__a_b_c", "mcp__paged__t34", "mcp__vars__fallback", "mcp__vars__settings"} <= listed


def test_servers_that_bend_the_protocol(box, oracle):
    box.add_server("typeless", box.scripted_server("plain", {"name": "odd", "inputSchema": {"properties": {}}}))
    box.add_server("array", box.scripted_server("plain", {"name": "odd", "outputSchema": {"type": "array"}}))
    box.add_server("oldest", box.scripted_server("plain", protocol="2024-10-07"))
    box.add_server("newest", box.scripted_server("plain", protocol="2026-07-28"))
    assert {f"mcp__{name}__plain" for name in ("typeless", "array", "oldest", "newest")} <= oracle.compare()


@pytest.mark.parametrize("policy", [{}, {"strictPluginOnlyCustomization": ["skills", "agents"]}])
def test_an_administrators_skills_and_agents(box, oracle, bare_claude, policy):
    managed = box.administer(bare_claude) / "claude-code"
    write(managed / "managed-settings.json", policy)
    for label, place in {"managed": managed / ".claude", "own": box.claude_dir}.items():
        for name in (label, "clash"):
            write_skill(place / "skills" / name, f"From {label}")
            write_agent(place / "agents" / f"{name}.md", f"{name}-agent", f"From {label}")
    listed = oracle.compare()
    assert {"managed", "managed-agent"} <= listed
    assert ("own" in listed) == (not policy)


def test_server_everything(box, oracle, node_modules):
    box.add_server("everything", {"command": "node", "args": [str(node_modules / ".bin" / "mcp-server-everything")]})
    assert {"mcp__everything__echo", "mcp__everything__get-roots-list"} <= oracle.compare()


def test_another_config_dir(box, oracle):
    write_skill(box.claude_dir / "skills" / "usual")
    other = box.root / "other config"
    write_skill(other / "skills" / "moved")
    write(other / ".claude.json", box.state() | {"mcpServers": {"moved": box.scripted_server("t")}})
    (other / "projects").symlink_to(box.claude_dir / "projects")  # Where the rig looks for transcripts.
    assert oracle.compare(CLAUDE_CONFIG_DIR=str(other)) == {"moved", "mcp__moved__t"}


def test_plugins_at_every_scope(box, oracle, marketplace, bare_claude):
    names = {"user": "user", "project": "project", "local": "local", "disabled": "user"}
    for name in names:
        write_skill(box.root / "market" / name / "skills" / "do")
        write_agent(box.root / "market" / name / "agents" / "deep" / "file.md", "helper")
        write(box.root / "market" / name / ".mcp.json", {"api": box.scripted_server(name)})
    marketplace(*({"name": name, "source": f"./{name}", "category": scope} for name, scope in names.items()))
    assert bare_claude.run("plugin", "disable", "disabled@mk").returncode == 0
    listed = oracle.compare()
    assert {"user:do", "project:deep:helper", "mcp__plugin_local_api__local"} <= listed
    assert "disabled:do" not in listed
    (elsewhere := box.root / "elsewhere").mkdir()
    assert oracle.compare(elsewhere) == {"user:do", "user:deep:helper", "mcp__plugin_user_api__user"}


def test_paths_that_a_manifest_declares(box, oracle, marketplace):
    market, described = box.root / "market", "---\ndescription: A command\n---\n"
    manifest = {
        "name": "renamed",
        "skills": ["./more", "./single"],
        "commands": ["./other-commands", "./one.md"],
        "agents": ["./picked/agent.md"],
        "mcpServers": "./servers.json",
        "userConfig": {"flavour": {"type": "string", "title": "t", "description": "d", "default": "mint"}},
    }
    write(market / "a" / ".claude-plugin" / "plugin.json", manifest)
    for folder in ("a/skills/default", "a/more/extra", "a/single", "b/s/one", "b/skills/two", "skills/x", "skills/y"):
        write_skill(market / folder, extra="name: front-matter-name\n" if "a/" in folder else "")
    write(market / "a" / "skills" / "undescribed" / "SKILL.md", "Body")
    for file in ("a/commands/shadowed.md", "a/other-commands/git/sync.md", "a/one.md", "e/docs/about.md"):
        write(market / file, described)
    write_agent(market / "a" / "agents" / "shadowed.md", "shadowed")
    write_agent(market / "a" / "picked" / "agent.md", "picked")
    tools_file = write(market / "a" / "tools.json", [{"name": "%FLAVOUR"}])
    rooted = box.scripted_server(tools_file="${CLAUDE_PLUGIN_ROOT}/" + tools_file.name)
    write(market / "a" / "servers.json", {"mcpServers": {"r": rooted | {"env": {"FLAVOUR": "${user_config.flavour}"}}}})
    write(market / "a" / ".mcp.json", {"copy": box.scripted_server("same")})
    box.add_server("mine", box.scripted_server("same"))
    write(market / "b" / "agents" / "bare.md", "No front matter")
    write_skill(market / "c", extra="name: at-the-root\n")
    commands = {"about": {"source": "./docs/about.md"}, "inline": {"content": "Do it", "description": "Inline"}}
    write(market / "e" / ".claude-plugin" / "plugin.json", {"name": "e", "commands": commands})
    loose = box.claude_dir / "skills" / "loose"
    write(loose / ".claude-plugin" / "plugin.json", {"name": "loose"})
    write_skill(loose / "skills" / "inner")
    marketplace(
        {"name": "a", "source": "./a"},
        {"name": "b", "source": "./b", "strict": False, "skills": ["./s/one"]},
        {"name": "c", "source": "./c"},
        {"name": "d", "source": "./", "strict": False, "skills": ["./skills/x"]},
        {"name": "e", "source": "./e"},
    )
    listed = oracle.compare()
    assert {"renamed:git:sync", "mcp__plugin_renamed_r__mint", "c:at-the-root", "d:x", "loose:inner"} <= listed


def test_spotters_own_parts_are_not_in_the_catalog(box, claude):
    claude.prompt("hello")
    assert box.cli_json("db", "list") == []


@pytest.mark.parametrize(
    ("trusted", "settings"),
    [
        (True, {}),
        (True, {"enabledMcpjsonServers": ["a"]}),
        (True, {"enableAllProjectMcpServers": True, "disabledMcpjsonServers": ["b"]}),
        (False, {"enableAllProjectMcpServers": True}),
    ],
)
def test_only_approved_project_servers_are_started(box, bare_claude, trusted, settings):
    write(box.project / ".mcp.json", {"mcpServers": {name: box.scripted_server(name) for name in "ab"}})
    write(box.project / ".claude" / "settings.json", settings)
    box.set_project_state(hasTrustDialogAccepted=trusted)
    ours = {row["name"] for row in box.cli_json("db", "refresh") if row["state"] == "ok"}
    assert len(box.server_starts()) == len(ours)
    rows = [json.loads(line) for line in bare_claude.run("mcp", "list", "--json").stdout.splitlines()]
    assert ours == {row["name"] for row in rows if row["state"] == "connected"}
