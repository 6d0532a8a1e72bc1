"""Rules about paths and commands."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.examples import FACT, MIGRATION, ORDINARY, RELEASE, TICKET, WANTS_RELEASE
from rig.mock_anthropic import tool_use
from rig.mock_responses import code, shell
from rig.run_claude import either_login
from rig.sandbox import write, write_skill
from spotter.support.shell import commands_in

RULES = f"""
[[rule]]
paths = ["migrations/**", "*.prisma", "!migrations/README.md"]
use = "{MIGRATION[0]}"

[[rule]]
commands = ["git tag", "7z a", "sudo systemctl"]
use = "{RELEASE[0]}"

[[rule]]
commands = "gh issue"
use = "tracker"

[[rule]]
paths = ["**"]
use = "a-colleagues-own"
"""
PATCH = "*** Begin Patch\\n*** Add File: migrations/2.sql\\n+x\\n*** End Patch"


@pytest.fixture(autouse=True)
def rules(box):
    write(box.project / ".spotter.toml", RULES)
    for name in ("migrations/1.sql", "migrations/README.md", "app/migrations/1.sql"):
        write(box.project / name, "x")


@pytest.mark.parametrize(
    ("command", "tool"),
    [
        ("git tag v2", RELEASE[0]),
        ("cd app && GIT_PAGER=cat /usr/bin/git -C .. tag v2 2>&1 | tail", RELEASE[0]),
        ("# it's time\ngit tag -m \"$(cat <<'EOF'\nIt's \"done\nEOF\n)\" v2", RELEASE[0]),
        ("bash -lc 'git tag v2'", RELEASE[0]),
        ("echo git tag; echo 'x && git tag' # ; git tag", None),
        ("cat > notes.txt <<EOF\ngit tag v2\nEOF", None),
        ("git tagged; command -v git tag", None),
        ("git --no-pager tag v2", RELEASE[0]),
        ("timeout 5s sudo -u ci env -u X git tag v2", RELEASE[0]),
        ("bash -ec 'git tag v2'", RELEASE[0]),
        ("7z a out.7z", RELEASE[0]),
        ("sudo systemctl reload app", RELEASE[0]),
        ("cat migrations/*.sql", MIGRATION[0]),
        ("cp new.sql migrations/", MIGRATION[0]),
        ("rg fax migrations", MIGRATION[0]),
        ("rm migrations/gone.sql", MIGRATION[0]),
        ("grep -r fax . app; sed s/a/b.prisma/ notes.txt", None),
        ("sed -n 1,20p migrations/1.sql", MIGRATION[0]),
        ("cd migrations && cat 1.sql", MIGRATION[0]),
        ("echo x >>migrations/1.sql", MIGRATION[0]),
        ("git add migrations/1.sql; ls migrations; echo migrations/1.sql", None),
        ("cat migrations/README.md app/migrations/1.sql", None),
    ],
)
def test_a_command_counts_where_it_is_run(talk, command, tool):
    talk.prompt(ORDINARY)
    hint = talk.shell(command)
    assert (tool in hint) if tool else (hint == "")


@given(st.lists(st.sampled_from(["git tag", "<<", "E", "\n", "'", '"', " ", "#", "&&", ">", "\\", "sh -c ", "$("])))
def test_any_line_can_be_read(parts):
    assert all(command.words or command.redirected for command in commands_in("".join(parts)))


@pytest.mark.parametrize("tool", ["Read", "Edit", "Write"])
def test_a_path_speaks_once_until_the_context_is_reset(box, talk, tool):
    def touch(name):
        return talk.call(tool, file_path=str(box.project / name))

    talk.prompt(ORDINARY)
    assert touch("src/app.py") + touch("../migrations/1.sql") == ""
    assert MIGRATION[0] in touch("db/schema.prisma")
    assert talk.notices == [f"Spotter suggested the {MIGRATION[0]} skill, by a rule in .spotter.toml"]
    for _ in range(8):
        talk.stop()
        assert talk.prompt(ORDINARY) + touch("migrations/1.sql") == ""
    talk.hook("SessionStart", source="compact")
    assert MIGRATION[0] in touch("migrations/1.sql")


@pytest.mark.parametrize("before", ["/spotter:pause", "/spotter:mute release-notes", "/release-notes", WANTS_RELEASE])
def test_it_is_silent_when_paused_muted_in_use_or_just_named(talk, before):
    talk.prompt(before)
    assert talk.shell("git tag v2") == ""


def test_why_explains_a_rules_hint(talk):
    talk.prompt(ORDINARY)
    talk.shell("git tag v2")
    talk.stop()
    talk.prompt("/spotter:why")
    assert f"At a tool call: A rule in .spotter.toml chose {RELEASE[0]}, and it was suggested." in "\n".join(
        talk.notices
    )


def test_a_loaded_skill_is_named_again_after_compaction(talk):
    talk.prompt(ORDINARY)
    talk.call("Skill", skill=RELEASE[0])
    assert talk.shell("git tag v2") == ""
    talk.hook("SessionStart", source="compact")
    talk.prompt(ORDINARY)
    assert RELEASE[0] in talk.shell("git tag v2")


def test_a_sub_agent_gets_its_own_hint_if_it_may_call_the_tool(box, talk):
    box.add_agent("reader", "Reads", extra="tools: Read, Bash\n")
    talk.prompt(ORDINARY)
    for agent_type, is_told in (("general-purpose", True), ("reader", False)):
        talk.hook("SubagentStart", agent_id=agent_type, agent_type=agent_type)
        assert (RELEASE[0] in talk.shell("git tag v2", agent_id=agent_type)) == is_told
    assert RELEASE[0] in talk.shell("git tag v2")


def test_a_server_is_named_by_its_best_tool_and_any_of_them_follows_the_hint(box, new_talk, judge):
    box.add_server("tracker", box.scripted_server(FACT, TICKET))
    talk = new_talk()
    talk.prompt(ORDINARY)
    assert "- mcp__tracker__create_ticket" in talk.shell("gh issue create")
    talk.call("mcp__tracker__store_fact")
    assert box.rows("SELECT outcome FROM findings") == [{"outcome": "adopted"}]
    assert ["running gh issue", "mcp__tracker__*"] in judge.documents[0]["rules"]
    assert ["running gh issue", "mcp__tracker__*"] in judge.documents[0]["rules"]


def test_a_rule_for_a_missing_tool_is_told_by_lint_alone(box, talk):
    talk.turn(ORDINARY)
    assert talk.notices == []
    assert "a-colleagues-own" in box.cli("lint").stdout


@pytest.mark.parametrize(
    ("entry", "remedy"),
    [
        ("", "any of when"),
        ("paths = [3]", "any of when"),
        ("paths = ['db\\migrations']", "forward slashes"),
        ('paths = ["*a*a*a*a*a"]', "at most 4 wildcards"),
        ('path = ["db"]', "The keys here are when, paths,"),
    ],
)
def test_a_mistake_names_its_remedy(box, talk, entry, remedy):
    write(box.project / ".spotter.toml", f'[[rule]]\n{entry}\nuse = "{RELEASE[0]}"\n')
    talk.turn(ORDINARY)
    assert remedy in "".join(talk.notices)


@either_login
def test_on_claude_code(box, stocked, claude, models, flags):
    read = tool_use("Read", file_path=str(box.project / "migrations" / "1.sql"))
    models.agent_says([read], [tool_use("Bash", command="cd app && git tag")])
    claude.prompt(ORDINARY, *flags, "--allowedTools", "Read,Bash")
    assert [len(models.hints(request)) for request in models.agent_requests] == [0, 1, 2]


@pytest.mark.parametrize("step", [shell("cat migrations/1.sql"), code(f'text(await tools.apply_patch("{PATCH}"))')])
def test_on_codex(box, codex, codex_models, step):
    for name, description in (RELEASE, MIGRATION):
        write_skill(box.project / ".agents" / "skills" / name, description)
    codex_models.agent_says(step, shell("git tag"))
    codex.turn(ORDINARY)
    by_path, by_command = codex_models.hints()
    assert (MIGRATION[0] in by_path, RELEASE[0] in by_command) == (True, True)
