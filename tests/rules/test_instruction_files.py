"""Spotter reads the instruction files that the real host puts into its request, and no others."""

import json
import re
from pathlib import Path

import pytest

from rig import codex_models as codex_rig
from rig.chat import Chat
from rig.examples import RELEASE, WANTS_RELEASE
from rig.models import judge_document
from rig.sandbox import wait_until, write, write_skill
from spotter.catalog.disk import Disk
from spotter.hosts import load_host

AGENTS_PLUGIN = "cc-plugin-agents-md@builtin"


def plant(box, files):
    """Each file gets a sentence that names a tool and the file. A `Path` makes a link."""
    for name, content in files.items():
        path = box.root / name
        if isinstance(content, Path):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(box.root / content)
        else:
            write(path, f"{content}\n\nUse release-notes for FILE{re.sub('[^A-Za-z0-9]', '_', name)}.\n")


def named_in(value):
    return set(re.findall(r"release-notes for FILE(\w+)", json.dumps(value)))


def empty(*names):
    return dict.fromkeys(names, "")


USUAL = empty("home/.claude/CLAUDE.md", "project/CLAUDE.md", "project/CLAUDE.local.md", "project/.claude/rules/a.md")
CLAUDE_CASES = {
    "every place": (
        USUAL
        | empty("home/.claude/rules/deep/a.md", "CLAUDE.md", ".claude/rules/a.md", "project/.claude/CLAUDE.md")
        | empty("project/AGENTS.md", "project/below/CLAUDE.md", "project/.claude/rules/a.txt")
        | empty("project/.claude/rules/imported.txt")
        | {"project/.claude/rules/some.md": "---\npaths:\n  - src/**\n---\n@imported.txt"}
        | {"project/.claude/rules/all.md": '---\npaths: "**"\n---'},
        {},
    ),
    "imports": (
        empty(*(f"project/{name}" for name in ("a.md", "b.txt", "c", "d e.md", "f.md", "g.png", "h.rst", "i.md")))
        | empty(*(f"project/{name}.md" for name in ("span", "fence", "indent", "comment", "mail", "five")))
        | empty("project/j.adoc", "project/k.org", "outside.md", "linked.md", "home/mine.md", "beside.md")
        | {f"project/{one}.md": f"@{other}.md" for one, other in zip("1234", ("2", "3", "4", "five"), strict=True)}
        | {"project/link.md": Path("linked.md"), "home/.claude/CLAUDE.md": "@~/mine.md", "CLAUDE.md": "@beside.md"}
        | {
            "project/CLAUDE.md": "See @a.md and **@b.txt**\n\n- @./c\n- @d\\ e.md @f.md#part @g.png @h.rst\n\n"
            "@1.md @j.adoc @k.org @../outside.md @link.md @CLAUDE.md `@span.md` me@mail.md @i.md.\n\n"
            "```\n@fence.md\n```\n\n    @indent.md\n\n<!-- @comment.md -->"
        },
        {},
    ),
    "links": (
        empty("a.md", "b.md", "c.md", "project/d.md", "shared/e.md")
        | {"project/CLAUDE.md": Path("a.md"), "project/.claude/rules/b.md": Path("b.md")}
        | {"home/.claude/rules/c.md": Path("c.md"), "project/.claude/rules/d.md": Path("project/d.md")}
        | {"project/.claude/rules/shared": Path("shared")},
        {},
    ),
    "AGENTS.md alone": (
        empty("home/.claude/CLAUDE.md", "AGENTS.md", "project/AGENTS.md", "project/.claude/AGENTS.md")
        | empty("project/AGENTS.override.md"),
        {},
    ),
    "AGENTS.md as well": (
        USUAL | empty("project/AGENTS.md"),
        {"pluginConfigs": {AGENTS_PLUGIN: {"options": {"instructionFiles": "claude-md-and-agents-md"}}}},
    ),
    "AGENTS.md never": (
        empty("home/.claude/CLAUDE.md", "project/AGENTS.md"),
        {"pluginConfigs": {AGENTS_PLUGIN: {"options": {"instructionFiles": "claude-md"}}}},
    ),
    "AGENTS.md turned off": (
        empty("home/.claude/CLAUDE.md", "project/AGENTS.md"),
        {"enabledPlugins": {AGENTS_PLUGIN: False}},
    ),
    "managed only": (USUAL, {"pluginConfigs": {AGENTS_PLUGIN: {"options": {"instructionFiles": "managed-only"}}}}),
    "excluded": (
        USUAL
        | empty("project/secret.md", "project/open.md")
        | {"project/.claude/CLAUDE.md": "@../secret.md @../open.md"},
        {"claudeMdExcludes": ["**/rules/**", "**/{secret,CLAUDE.local}.md", "**/home/.claude/*", "CLAUDE.md"]},
    ),
    "disabled": (USUAL, {"env": {"CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1"}}),
    "not disabled": (USUAL, {"env": {"CLAUDE_CODE_DISABLE_CLAUDE_MDS": "0"}}),
}


def assert_claude_agrees(claude, models):
    claude.prompt("hello")
    read = named_in(load_host("claude").catalog.instructions(claude.project, Disk()))
    assert read == named_in(models.agent_requests[-1].body)
    return read


@pytest.mark.parametrize("case", CLAUDE_CASES)
def test_claude(box, bare_claude, models, case):
    files, settings = CLAUDE_CASES[case]
    box.git(box.project, "init")
    plant(box, files)
    box.set_claude_settings(**settings)
    assert bool(assert_claude_agrees(bare_claude, models)) == (case not in ("disabled", "managed only"))


def test_claude_with_imports_from_outside_approved(box, bare_claude, models):
    plant(box, {"project/CLAUDE.md": "@../outside.md", "outside.md": ""})
    box.set_project_state(hasClaudeMdExternalIncludesApproved=True)
    assert "outside_md" in assert_claude_agrees(bare_claude, models)


def test_claude_in_a_worktree_inside_its_checkout(box, bare_claude, models):
    box.git(box.project, "init")
    box.git(box.project, "commit", "--allow-empty", "-m", "First")
    box.git(box.project, "worktree", "add", ".claude/worktrees/one")
    plant(box, USUAL | empty("project/.claude/worktrees/one/CLAUDE.md", "CLAUDE.md"))
    bare_claude.project = box.project / ".claude" / "worktrees" / "one"
    assert "project_CLAUDE_md" not in assert_claude_agrees(bare_claude, models)


@pytest.mark.parametrize(
    "flags",
    [(), ("--setting-sources", "user,local"), ("--settings", '{"claudeMdExcludes": ["**/project/CLAUDE.md"]}')],
)
def test_claudes_judge_gets_what_its_agent_gets(box, claude, models, flags):
    write_skill(box.claude_dir / "skills" / RELEASE[0], RELEASE[1])
    plant(box, USUAL | empty("project/AGENTS.md", "CLAUDE.md"))
    with Chat(claude, *flags) as chat:
        chat.send(WANTS_RELEASE)
        document = judge_document(wait_until(lambda: models.judge_requests)[0])
    assert named_in(document) == named_in(models.agent_requests[0].body) != set()


def test_claudes_judge_gets_the_administrators_files(box, claude, models):
    box.add_skill(*RELEASE)
    box.administer(claude)
    plant(box, empty("etc/claude-code/CLAUDE.md", "etc/claude-code/.claude/rules/a.md", "project/CLAUDE.md"))
    box.set_claude_settings(claudeMdExcludes=["**/*.md"])
    with Chat(claude) as chat:
        chat.send(WANTS_RELEASE)
        document = judge_document(wait_until(lambda: models.judge_requests)[0])
    assert named_in(document) == named_in(models.agent_requests[0].body) != set()


ALL_NAMES = empty("home/.codex/AGENTS.md", "project/AGENTS.md", "project/below/AGENTS.md", "AGENTS.md")
ALL_NAMES |= empty("project/CLAUDE.md", "project/CLAUDE.local.md", "project/below/TEAM.md")
CODEX_CASES = {
    "usual": (ALL_NAMES | {"project/AGENTS.md": "@CLAUDE.md"}, ""),
    "overrides": (ALL_NAMES | empty("home/.codex/AGENTS.override.md", "project/below/AGENTS.override.md"), ""),
    "fallback": (empty("project/CLAUDE.md", "project/below/TEAM.md"), 'project_doc_fallback_filenames = ["TEAM.md"]'),
    "too long": (ALL_NAMES | {"project/below/AGENTS.md": "word " * 7000}, ""),
    "no allowance": (ALL_NAMES, "project_doc_max_bytes = 0"),
    "no root": (ALL_NAMES, "project_root_markers = []"),
    "untrusted": (ALL_NAMES, '[projects."@PROJECT@"]\ntrust_level = "untrusted"'),
}


@pytest.mark.parametrize("case", CODEX_CASES)
def test_codex(box, bare_codex, codex_models, case):
    files, settings = CODEX_CASES[case]
    plant(box, files)
    bare_codex.configure(settings.replace("@PROJECT@", str(box.project)), trust_project=case != "untrusted")
    bare_codex.turn("hello", cwd=box.project / "below")
    read = named_in(load_host("codex").catalog.instructions(box.project / "below", Disk()))
    assert read == named_in(codex_models.agent_requests[0]) != set()


def test_codexs_judge_gets_what_its_agent_gets(box, codex, codex_models):
    write_skill(box.project / ".agents" / "skills" / RELEASE[0], RELEASE[1])
    plant(box, ALL_NAMES)
    codex.turn(WANTS_RELEASE)
    document = codex_rig.judge_document(codex_models.judge_requests[0])
    assert named_in(document) == named_in(codex_models.agent_requests[0]) != set()
