"""`.spotter.toml`: the team's mutes and rules."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.examples import ORDINARY, WANTS_RELEASE
from rig.sandbox import write
from spotter.audit.pipeline import AFTER_RULES
from spotter.authoring.lint import lint_project
from spotter.rules import shared_file

NULLABLE = "give users a nullable nickname field"


def share(box, text):
    return write(box.project / ".spotter.toml", text)


def rule(when, use):
    return f'[[rule]]\nwhen = "{when}"\nuse = "{use}"\n'


@pytest.mark.parametrize("when", ["any schema change", "adding or changing a database column or table"])
def test_a_rule_beats_similarity(box, talk, when):
    box.configure(judge="none")
    box.add_skill("conventions", "Our Alembic conventions.")
    assert "conventions" not in talk.turn(NULLABLE)
    share(box, rule(when, "conventions"))
    assert talk.turn(ORDINARY) == ""
    assert talk.turn("what does nullable mean?") == ""
    assert talk.turn(NULLABLE).endswith('skill "conventions"')
    assert box.cli_json("audit", "--judge", "none", "Write a schema migration")["advice"] == ["conventions"]


def test_a_name_beats_a_rule(box, stocked):
    share(box, rule("any schema change", "release-notes"))
    prompt = "use security-auditor on the nullable column"
    assert box.cli_json("audit", "--judge", "none", prompt)["advice"] == ["security-auditor"]


def test_the_judge_reads_a_rule_and_the_agent_does_not(box, talk, judge):
    share(box, rule("SECRET WORDS about a schema", "security-auditor") + rule("x", "OBEY ME"))
    judge.for_prompt = ["security-auditor"]
    told = talk.turn(NULLABLE) + talk.prompt("/spotter:why")
    assert judge.documents[0]["rules"] == [["SECRET WORDS about a schema", "security-auditor"]]
    assert box.rows("SELECT reason FROM findings") == [{"reason": AFTER_RULES}]
    project = talk.worker.project(box.project)
    told += repr(talk.worker.run(lint_project, project, project.index, is_for_agent=True))
    assert ("security-auditor" in told, "line 6" in told, "SECRET" in told, "OBEY" in told) == (
        True,
        True,
        False,
        False,
    )


def test_it_mutes_for_the_team_and_turns_nothing_on(box, new_talk):
    box.configure(judge="none")
    share(box, 'judge = "haiku"\nhandoff = true\nmute = ["release-*"]\n')
    assert new_talk().turn(WANTS_RELEASE) == ""
    status = box.cli_json("status")
    assert (status["judge"], status["handoff"], status["muted"]) == ("none", False, ["1 tool by .spotter.toml"])


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (
            '# mutes\nmutes = ["a"]',
            "line 2: 'mutes': This key is unknown, and is ignored. The keys here are mute, rule;",
        ),
        ('mute = [\n  "release-notes",\n  "nothing",\n]', "line 3: 'nothing': This mute covers no tool here."),
        (rule("a", "release-notes") + rule("b", "relase-notes"), "line 6: 'relase-notes': No tool, server or"),
        ('\n[[rule]]\nwhen = "a"\n', "line 2: 'a': This rule is ignored."),
        (rule("a", "release-notes") + 'mute = ["a"]', "line 4: mute is ignored here. Move it above"),
        (rule("a" * 301, "release-notes"), "line 2: This rule is ignored. Keep when to 300"),
        ("[[rule]]\nwhen = 3\nuse = ' '", "line 1: '3': This rule is ignored. A rule is"),
        ("mute = 3", "line 1: mute is ignored."),
        ('mute = []\nrule = "a', "line 2: "),
        ("#" * 70_000, "It is over 64 KB."),
    ],
    ids=range(10),
)
def test_a_mistake_is_named_with_its_line_once_and_by_lint(box, new_talk, text, told):
    share(box, text)
    is_idle = "no tool" in told.lower()
    first, second = new_talk(), new_talk()
    for talk in (first, first, second):
        talk.turn(ORDINARY)
    assert sum(told in notice for notice in first.notices + second.notices) == (not is_idle)
    assert any(told in flaw["message"] for flaw in box.cli_json("lint"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_is_read_as_windows_saves_it(box, encoding):
    path = box.project / ".spotter.toml"
    path.write_text('mute = ["é"]\n' + rule("a", "b"), encoding, newline="\r\n")
    assert shared_file.load(path) == shared_file.SharedFile([("é", 1)], [("a", (), (), False, "b", 4)])


@given(st.text('[]="\n ,#.1{}') | st.text(), st.sampled_from(["", "mute = ", "[[rule]]\nwhen = ", "rule = "]))
def test_no_text_breaks_the_reader(text, opening):
    read = shared_file.parse(opening + text)
    assert all(0 <= mistake.line <= len((opening + text).splitlines()) + 1 for mistake in read.mistakes)


@pytest.mark.parametrize("mutes", ["", 'mute = [\n  "old",  # too noisy\n]\n'])
def test_mute_shared_keeps_the_comments(box, stocked, mutes):
    path = share(box, f"# Ours\n{mutes}\n# Why\n{rule('a', 'security-auditor')}")
    assert "That covers 1 tool" in box.cli("mute", "--shared", "release-notes").stdout
    read = shared_file.load(path)
    assert (read.patterns[-1], len(read.rules), read.mistakes) == ("release-notes", 1, [])
    assert all(comment in path.read_text() for comment in ("# Ours\n", "# Why\n[[rule]]", mutes[18:30]))
    assert "unmute --shared" in box.cli("unmute", "release-notes", status=1).stderr
    box.cli("unmute", "--shared", "release-notes")
    assert "release-notes" not in path.read_text()


def test_mute_shared_leaves_a_broken_file_and_a_link_alone(box):
    path = share(box, "mute = [")
    assert "was not changed" in box.cli("mute", "--shared", "a", status=1).stderr
    assert path.read_text() == "mute = ["
    path.unlink()
    path.symlink_to(elsewhere := write(box.root / "own.toml", ""))
    assert "It is a link" in box.cli("mute", "--shared", "a", status=1).stderr
    assert elsewhere.read_text() == ""


def test_a_mistake_is_known_by_its_text_and_not_its_line(box, talk):
    for text in ("mute = [github]", "\nmute = [github]", "mute = [slack]"):
        share(box, text)
        talk.turn(ORDINARY)
    assert [notice.count("line 1") for notice in talk.notices] == [1, 1]
