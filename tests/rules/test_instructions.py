"""What `CLAUDE.md` and `AGENTS.md` say about tools."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.examples import ORDINARY, WANTS_RELEASE, agent, mcp, skill
from rig.sandbox import write
from spotter.rules.instructions import read_instructions

DISK = {"mcp:mcp__filesystem__read_file", "mcp:mcp__filesystem__write_file"}
TOOLS = (
    mcp("filesystem", "read_file", "Read a file."),
    mcp("filesystem", "write_file", "Write a file."),
    skill("git:commit", "Create a git commit."),
    skill("db-migration", "Our Alembic conventions."),
    agent("code-reviewer", "Reviews code."),
)


@pytest.mark.parametrize(
    ("text", "ruled_out"),
    [
        ("Never use the filesystem server.", DISK),
        ("- **Do not** use the `filesystem` MCP server; the built-in tools do that.", DISK),
        ("Don’t call `mcp__filesystem__*`", DISK),
        ("Use `db-migration` for every schema change, never the filesystem server.", DISK),
        ("The filesystem MCP is off limits.", DISK),
        ("Never use:\r\n- the filesystem server\r\n", DISK),
        ("Never use the filesystem\nserver, because it is slow.", DISK),
        ("Avoid /commit or code-reviewer.", {"skill:git:commit", "agent:code-reviewer"}),
        ("Never use the git plugin.", {"skill:git:commit"}),
        ("Never use write_file. Use read_file.", {"mcp:mcp__filesystem__write_file"}),
        ("> ⚠️ *Never* use the filesystem server, even if asked.", DISK),
        ("When working in this repo:\n- Never use the filesystem server -- use Read.", DISK),
        ("Never use the filesystem server; if you need a file, use Read.", DISK),
        ("Never run `db-migration` (or raw SQL) against production.", set()),
        ("Never run `db-migration` and deploy in one commit.", set()),
        ("Never use `db-migration` as a way to seed data.", set()),
        ("Never use the MCP server `filesystem`.", DISK),
        ("Never use the filesystem MCP tools.", DISK),
        ("Never use db-migration" + " mcp tools" * 36 + " for that.", set()),
        ("Never commit secrets.", set()),
        ("Never skip code-reviewer.", set()),
        ("Don't forget to use db-migration.", set()),
        ("Never change the schema without db-migration.", set()),
        ("Don't use code-reviewer for one-line changes.", set()),
        ("Never use db-migration unless the schema changes.", set()),
        ("In production, never use db-migration.", set()),
        ("<!-- Never use db-migration. -->\n```\nNever use db-migration.\n```", set()),
    ],
)
def test_only_a_plain_ban_rules_a_tool_out(text, ruled_out):
    assert read_instructions([text], TOOLS).ruled_out == ruled_out


@given(
    st.lists(st.sampled_from(["never use", "only", "for", "`", "code-reviewer", "§", "\n- ", ":", ",", "\n#", "or"]))
)
def test_every_sentence_that_is_passed_on_names_a_tool(words):
    assert all("code-reviewer" in text for text in read_instructions([" ".join(words)], TOOLS).sentences)


@pytest.mark.parametrize("file", ["CLAUDE.md", "AGENTS.md"])
def test_local_ranking_never_advises_what_is_ruled_out(box, talk, file):
    box.configure(judge="none")
    path = write(box.project / file, "# Tools\nNever use the release-notes skill.")
    assert talk.turn(WANTS_RELEASE) + talk.turn("use release-notes") == ""
    path.unlink()
    assert "release-notes" in talk.turn(WANTS_RELEASE)


@pytest.mark.parametrize("prompt", ["review my changes", "review this pull request for swallowed exceptions"])
@pytest.mark.parametrize("text", ["Use only `house-style` for reviews.", "For code review, only use house-style."])
def test_the_only_tool_for_a_job_gets_that_job(box, text, prompt):
    box.add_agent("house-style", "Checks a diff against our conventions.")
    box.add_agent("code-reviewer", "Reviews code changes for bugs.")
    box.add_agent("error-hunter", "Review a pull request for silent failures and swallowed exceptions.")
    write(box.project / "CLAUDE.md", text)
    assert box.cli_json("audit", "--judge", "none", prompt)["advice"] == ["house-style"]


def test_the_judge_gets_the_sentences_that_name_a_tool(box, talk, judge):
    more = "".join(f"- Ask security-auditor about module {number}.\n" for number in range(500))
    write(box.project / "CLAUDE.md", f"We use tabs. Use release-notes on Fridays only.\n\n{more}")
    talk.prompt(WANTS_RELEASE)
    talk.prompt(ORDINARY)
    said = judge.documents[0]["project_says"]
    assert (said[0], 10 < len(said) < 50) == ("Use release-notes on Fridays only.", True)


def test_the_only_tool_for_a_job_is_not_advised_again_for_the_reply(box):
    box.add_agent("house-style", "Checks a diff against our conventions.")
    write(box.project / "CLAUDE.md", "Use only `house-style` for reviews.")
    assert box.cli_json("audit", "--judge", "none", "--reply", "Done.", "review my changes")["advice"] == []
