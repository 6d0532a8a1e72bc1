"""Rules about paths and commands."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pathspec import GitIgnoreSpec

from rig.examples import FACT, MIGRATION, ORDINARY, RELEASE, TICKET, WANTS_RELEASE
from rig.mock_anthropic import ApiError, tool_use
from rig.mock_responses import code, say, shell
from rig.run_claude import either_login
from rig.sandbox import write, write_skill
from spotter.events import Action
from spotter.model import ProjectRule
from spotter.rules.paths import covers
from spotter.rules.triggers import triggered
from spotter.support.programs import starts_with
from spotter.support.shell import outline

RULES = f"""
[[rule]]
paths = ["migrations/**", "*.prisma", "!migrations/README.md", "web/*.{{ts,tsx}}"]
use = "{MIGRATION[0]}"

[[rule]]
commands = ["git tag", "7z a", "sudo systemctl", "pytest", "tsc", "kubectl apply", "npm run ship", "manage.py migrate",
  "gradle check", "helm install"]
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
        ("uv run --with pytest-cov pytest -q", RELEASE[0]),
        ("uv run --with pytest ruff check; uv add pytest; python -m pip install pytest; pnpm add -D tsc", None),
        (".venv/bin/python3.12 -u -m pytest", RELEASE[0]),
        ("poetry run python manage.py migrate", RELEASE[0]),
        ("npx -y tsc@5 --noEmit", RELEASE[0]),
        ("pnpm --filter web exec tsc", RELEASE[0]),
        ("yarn workspace web tsc", RELEASE[0]),
        ("docker compose -f dev.yml exec -T web sh -c 'cd app && pytest'", RELEASE[0]),
        ("find . -name '*.ts' -exec tsc {} \\;", RELEASE[0]),
        ("npm --prefix web run --silent ship", RELEASE[0]),
        ("ship; npm run shipping; npm install ship", None),
        ("kubectl -n shop apply -f a.yaml", RELEASE[0]),
        ("kubectl -n apply get pods; git --no-pager stash tag; git tag --help", None),
        ("node node_modules/typescript/lib/tsc.js", RELEASE[0]),
        ("coverage run --source src -m pytest", RELEASE[0]),
        ("kubectl --request-timeout 5s apply", RELEASE[0]),
        ("./gradlew clean :app:check", RELEASE[0]),
        ("gradle build -x check; helm --debug plugin install x; cd migrations && ls 2>$null", None),
        ("try { git tag v2 } catch { }", RELEASE[0]),
        ("bash -o pipefail -c 'git tag'", RELEASE[0]),
        ("cmd /d /c git tag", RELEASE[0]),
        ("rg --color never migrations app; Select-String -Path app migrations; sls -pattern migrations app", None),
        ("Select-String -Path migrations/1.sql x", MIGRATION[0]),
        ("Get-Content migrations\\*.sql", MIGRATION[0]),
        ("git rm migrations/1.sql", MIGRATION[0]),
        ("echo | tee new.prisma", MIGRATION[0]),
        ("7z --level 9 a out.7z", RELEASE[0]),
        ('echo "$(git tag)"', RELEASE[0]),
        ("cat > n.txt <<'END-NOTE'\nhi\nEND-NOTE\ngit tag", RELEASE[0]),
        ("echo $((1<<3))\ngit tag", RELEASE[0]),
        ("echo ';' git tag; cat <<'EOF'\n$(git tag)\nEOF", None),
        ("for v in 1 2; do git tag $v; done", RELEASE[0]),
        ("bash <<'EOF'\ngit tag v2\nEOF", RELEASE[0]),
        pytest.param(f"cat > big.md <<'EOF'\n{'| a | b |' * 9000}\nEOF\ngit tag", RELEASE[0], id="after a long text"),
        ("git.exe tag v2", RELEASE[0]),
        ('$out = & git tag; & "C:\\Program Files\\Git\\bin\\Git.exe" tag', RELEASE[0]),
        ("pwsh -NoProfile -Command 'git tag v2'", RELEASE[0]),
        ("Get-Content migrations\\1.sql", MIGRATION[0]),
        ("Set-Content -Path migrations/2.sql -Value x", MIGRATION[0]),
        ("grep -rn migrations app; grep -rnA 3 migrations app; rg -t sql migrations; Select-String migrations", None),
        ("grep -e migrations app; sed -n /migrations/p app", None),
        ("grep -e fax migrations/1.sql", MIGRATION[0]),
        ("cat web/app.tsx > web/copy.tsx", MIGRATION[0]),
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


PIECES = [
    "git tag",
    "<<",
    "E",
    "\n",
    "'",
    '"',
    " ",
    "#",
    "&&",
    "|",
    ">",
    "\\",
    "sh -c ",
    "$(",
    ")",
    "npx ",
    "cat ",
    "cd ",
]


@given(st.lists(st.sampled_from([*PIECES, "~x", "-e", "\0", "\ud800", "é"])))
def test_any_line_can_be_read(box, parts):
    rule = ProjectRule("", (), paths=("never/**",), commands=("never",))
    assert triggered([rule], [Action("Bash", "".join(parts))], box.project, box.project, box.project) == []


@pytest.mark.parametrize("piece", ["a|", "<<E\n", ")", "eval ", "npx ", "sudo ", "a=("])
def test_a_line_that_would_exhaust_the_parser_has_no_effect(talk, piece):
    talk.prompt(ORDINARY)
    assert talk.shell(piece * 50_000) == ""
    assert talk.notices == []


@given(
    st.lists(st.sampled_from(["a", "b.c", "*", "**", "?", "[ab]", "/", "a b", "é"]), min_size=1, max_size=5).map(
        "".join
    ),
    st.lists(st.sampled_from(["a", "b", "b.c", "ab.c", "a b", "é"]), min_size=1, max_size=4).map("/".join),
)
def test_a_path_pattern_means_what_it_does_in_gitignore(pattern, path):
    assert covers((pattern,), path) == GitIgnoreSpec.from_lines([pattern]).match_file(path)


@pytest.mark.parametrize(
    ("line", "for_judge"),
    [
        ('$env:PGPASSWORD = "hunter2"; psql -h db', "psql"),
        ("bash deploy.sh -c hunter2; pwsh -File x.ps1 -c hunter2", "bash; pwsh"),
        ("sh -c 'make;' hunter2", "make"),
        ("npx --token hunter2 deploy", "npx"),
    ],
)
def test_no_argument_passes_for_a_program(line, for_judge):
    assert outline(line) == for_judge


def test_a_packages_script_counts_with_or_without_run():
    assert starts_with(["npm", "run", "test"], ["npm", "test"])


def test_patterns_that_would_backtrack_for_ever_still_match(box, talk):
    pattern = "*a" * 30 + "*b"
    rules = f'mute = ["{pattern}"]\n[[rule]]\npaths = ["{pattern}", "{"**/a/" * 30}b"]\nuse = "{RELEASE[0]}"'
    write(box.project / ".spotter.toml", rules)
    box.add_skill("a" * 60, "Does nothing")
    talk.prompt(f"/spotter:mute {pattern}")
    assert talk.call("Read", file_path="a" * 250) + talk.call("Read", file_path="a/" * 250 + "c") == ""
    assert RELEASE[0] in talk.call("Read", file_path="a" * 250 + "b")
    assert "Shorten it" in box.cli("mute", "[" * 60_000, status=1).stderr


def test_a_path_counts_in_a_new_worktree_but_not_in_another_repository(box, talk, new_talk):
    talk.prompt(ORDINARY)
    box.git(box.project, "init")
    box.git(box.project, "commit", "--allow-empty", "-m", "First")
    box.git(box.root, "init", "other")
    assert talk.call("Read", file_path=str(box.root / "other" / "migrations" / "1.sql")) == ""
    for worktree in (box.project / ".worktrees" / "fix", box.root / "beside"):
        box.git(box.project, "worktree", "add", str(worktree))
        assert MIGRATION[0] in talk.call("Read", file_path=str(worktree / "migrations" / "1.sql"))
        talk.hook("SessionStart", source="compact")


def test_a_path_counts_through_a_link(box, talk):
    (box.project / "db").symlink_to("migrations")
    talk.prompt(ORDINARY)
    assert MIGRATION[0] in talk.call("Read", file_path=str(box.project / "db" / "1.sql"))


@pytest.mark.parametrize(
    ("arguments", "counts"),
    [
        ({"path": "migrations/2.sql", "content": "x"}, True),
        ({"paths": ["app.py", "migrations/1.sql"]}, True),
        ({"files": [{"path": "migrations/2.sql", "content": "x"}]}, True),
        ({"relativePath": "migrations"}, True),
        ({"query": "migrations/1.sql", "path": "app"}, False),
    ],
)
def test_an_mcp_tools_path_counts_and_never_reaches_the_judge(talk, judge, arguments, counts):
    talk.prompt(ORDINARY)
    assert (MIGRATION[0] in talk.call("mcp__files__write_file", **arguments)) == counts
    talk.stop()
    assert judge.documents[-1]["calls"] == ["mcp__files__write_file"]


def test_with_no_parser_the_user_is_told_and_files_still_count(box, talk, monkeypatch):
    monkeypatch.setattr("spotter.support.shell.has_parser", lambda: False)
    write(box.project / ".spotter.toml", RULES + "\n")
    talk.prompt(ORDINARY)
    assert talk.shell("git tag without-a-parser") == ""
    assert "Rules do not see shell commands here" in talk.notices[0]
    assert MIGRATION[0] in talk.call("Read", file_path="migrations/1.sql")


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
    assert talk.shell("gh issue create") == ""
    talk.hook("SessionStart", source="compact")
    assert "- mcp__tracker__create_ticket" in talk.shell("gh issue create")


def test_an_ambiguous_name_lists_its_candidates(box):
    for server in ("one", "two"):
        box.add_server(server, box.scripted_server(TICKET))
    write(box.project / ".spotter.toml", '[[rule]]\ncommands = "gh issue"\nuse = "create_ticket"')
    assert "mcp__one__create_ticket, mcp__two__create_ticket" in box.cli("lint").stdout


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
        ('paths = ["{1..99999}"]', "each choice in braces"),
        ('commands = ["cd infra && terraform apply"]', "each command by itself"),
        ('paths = ["[z-a]"]', "as in .gitignore"),
        ('when = "a release"\nbefore = true', "Add paths or commands"),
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


def test_a_rule_speaks_again_after_codex_compacts_in_mid_turn(box, codex, codex_models):
    write_skill(box.project / ".agents" / "skills" / RELEASE[0], RELEASE[1])

    def fill_the_context(request):
        codex_models.input_tokens = 10**6
        return shell(f"cat .agents/skills/{RELEASE[0]}/SKILL.md; git tag")

    def summarise(request):
        codex_models.input_tokens = 100
        return say("A summary.")

    codex_models.agent_says(fill_the_context, summarise, shell("git tag"))
    codex.turn(ORDINARY)
    assert [len(codex_models.hints(request)) for request in codex_models.agent_requests] == [0, 0, 0, 1]


def test_a_rule_speaks_again_after_claude_code_compacts_in_mid_turn(stocked, claude, models):
    tag = [tool_use("Bash", command="git tag")]
    too_long = ApiError(400, "prompt is too long: 2000000 tokens > 1000000 maximum")
    steps = [[tool_use("Skill", skill=MIGRATION[0])], tag, [tool_use("Bash", command="ls")], too_long]
    models.agent_says(*steps, "<summary>A summary.</summary>", [tool_use("Bash", command="git tag -l")])
    events = claude.prompt(ORDINARY, "--allowedTools", "Bash,Skill")
    assert any(event.get("subtype") == "compact_boundary" for event in events)
    after_compaction, after_call = map(models.hints, models.agent_requests[-2:])
    assert len(after_call) == len(after_compaction) + 1
