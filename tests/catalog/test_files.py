import os

import anyio
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rig.sandbox import write
from spotter.catalog import frontmatter
from spotter.catalog.catalog import Catalog
from spotter.catalog.disk import DEFINITIONS_PER_LOOK, Disk
from spotter.hosts import load_host

FRAGMENTS = [
    "---\n",
    "description: ",
    "name: a",
    ": ",
    "\n",
    "\r\n",
    "  ",
    "\t",
    '"',
    "'",
    "[",
    "{",
    "|",
    "&a ",
    "*a",
    "#",
]


@pytest.fixture
def catalog(box, db):
    return Catalog(db, "claude", load_host("claude").catalog, box.project)


def described(catalog):
    return {tool.id: tool.description for tool in anyio.run(catalog.update).tools}


def test_new_edited_and_removed_files_count_at_once(box, catalog):
    assert described(catalog) == {}
    skill = box.add_skill("a", "First")
    assert described(catalog) == {"a": "First"}
    assert anyio.run(catalog.update) is anyio.run(catalog.update)
    box.add_skill("a", "Edited")
    box.add_agent("b", "New")
    assert described(catalog) == {"a": "Edited", "b": "New"}
    skill.unlink()
    assert described(catalog) == {"b": "New"}


def test_skills_that_the_agent_may_not_run_are_left_out(box, catalog):
    box.add_skill("release", "Ship it", "disable-model-invocation: true\n")
    box.add_skill("denied", "d")
    box.set_claude_settings(permissions={"deny": ["Skill(denied)"]})
    assert described(catalog) == {}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n "mcpServers": {\n  "a": {"command": "x"},\n }\n}', "line 3: JSON allows no trailing comma"),
        ('{\n // mine\n "mcpServers": {}\n}', "line 2: JSON allows no comments"),
        ('{"mcpServers": {"a": {"command": "x", "args": "y"}}}', "server 'a' is ignored until it is corrected (args"),
        ('{"servers": {}}', 'has no "mcpServers" object'),
        ('{"mcpServers": {}}'.encode("utf-16"), "UTF-16"),
        ("[]", "not a JSON object"),
    ],
)
def test_a_broken_mcp_json_is_named_and_the_scan_goes_on(box, catalog, content, message):
    path = write(box.project / ".mcp.json", content)
    box.add_skill("a", "Fine")
    assert described(catalog) == {"a": "Fine"}
    (problem,) = anyio.run(catalog.update).problems
    assert problem.path == str(path)
    assert message in problem.message


def test_a_pipe_a_huge_file_and_a_yaml_bomb_do_not_stall_the_scan(box, catalog):
    pipe = box.add_skill("pipe", "d")
    pipe.unlink()
    os.mkfifo(pipe)
    write(box.add_skill("huge", "d"), "---\ndescription: Huge\n---\n" + "x" * 20_000_000)
    box.add_skill("deep", "d", "k:\n " + "[" * 50_000 + "\n")
    aliases = "".join(f"k{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
    box.add_skill("bomb", "Bomb", "k0: &a0 x\n" + aliases)
    assert described(catalog) == {"huge": "Huge", "deep": "Body", "bomb": "Bomb"}


@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5)))
def test_any_front_matter_parses(fragments):
    document = frontmatter.parse("---\n" + "".join(fragments) + "\n---\n")
    assert isinstance(document.text("description"), str)
    assert all(isinstance(item, str) for item in document.items("description"))


@given(st.text(st.characters(categories=["L", "N", "P", "Zs"]), min_size=1), st.sampled_from(["\n", "\r\n"]))
def test_a_valid_description_round_trips(description, newline):
    if "---" not in description and description != "null":
        text = f"---\n{yaml.safe_dump({'description': description}, allow_unicode=True)}---\nBody"
        assert frontmatter.parse(text.replace("\n", newline)).text("description") == description.strip()


@pytest.mark.parametrize("key", ["commands", "agents", "skills", "mcpServers", "userConfig", "name"])
@pytest.mark.parametrize("value", ["a\0b.json", 7, [None, {"a": 1}], {"a": {"source": "\0"}}])
def test_a_strange_manifest_does_not_stop_the_scan(box, catalog, key, value):
    write(box.claude_dir / "skills" / "odd" / ".claude-plugin" / "plugin.json", {"name": "odd", key: value})
    box.add_skill("a", "Fine")
    assert described(catalog) == {"a": "Fine"}


def test_the_hosts_counters_cause_no_rescan_but_its_servers_do(box, catalog):
    before = anyio.run(catalog.update)
    box.set_state(numStartups=7)
    assert anyio.run(catalog.update) is before
    box.add_server("new", box.scripted_server("t"))
    assert list(anyio.run(catalog.update).probes) == ["new"]


def test_an_edit_among_many_definitions_is_seen_within_a_few_looks_and_a_new_file_at_once(box):
    files = [write(box.project / "many" / f"{number}.md", "a") for number in range(2 * DEFINITIONS_PER_LOOK + 1)]
    for edited in (files[0], files[len(files) // 2], files[-1]):
        disk = Disk()
        disk.markdown_files(box.project / "many")
        assert not disk.changed()
        write(edited, "edited")
        assert disk.changed()
        assert any(disk.changed(is_thorough=False) for _ in range(3))
    disk = Disk()
    disk.markdown_files(box.project / "many")
    write(box.project / "many" / "new.md", "a")
    assert disk.changed(is_thorough=False)
