"""The history calls a tool never needed only once it has had its chance, and ends with what to do."""

import re

import pytest

from rig.examples import ORDINARY, RELEASE, WANTS_RELEASE
from rig.sandbox import age, write, write_skill
from rig.transcripts import Transcript


def state(box):
    (tool,) = box.cli_json("history")["tools"]
    return tool["state"]


@pytest.mark.parametrize(
    ("days", "prompts", "expected"), [(15, 50, "never_needed"), (13, 50, "too_new"), (15, 49, "too_new")]
)
def test_it_takes_14_days_and_50_prompts(box, days, prompts, expected):
    box.add_skill(*RELEASE)
    age(box.project)  # A copy may keep its old date, so the listings decide.
    Transcript(box, days_ago=20).lists([]).chats(60)
    Transcript(box, days_ago=days).lists([RELEASE[0]]).chats(prompts)
    assert state(box) == expected


def test_a_skill_from_before_the_first_transcript_is_as_old_as_its_file(box):
    box.add_skill(*RELEASE)
    Transcript(box).lists([RELEASE[0]]).chats()
    assert state(box) == "too_new"
    age(box.project)
    assert state(box) == "never_needed"


def test_a_skill_is_as_new_as_the_link_to_it(box):
    write_skill(box.root / "shared" / RELEASE[0], RELEASE[1])
    age(box.root / "shared")
    (box.claude_dir / "skills").mkdir()
    (box.claude_dir / "skills" / RELEASE[0]).symlink_to(box.root / "shared" / RELEASE[0])
    Transcript(box, days_ago=20).chats()
    assert state(box) == "too_new"


def test_a_plugin_that_was_just_installed_is_too_new_to_tell(box, bare_claude):
    kit = box.root / "kit"
    write(kit / ".claude-plugin" / "plugin.json", {"name": "kit"})
    listing = {"name": "shop", "owner": {"name": "x"}, "plugins": [{"name": "kit", "source": "./"}]}
    write(kit / ".claude-plugin" / "marketplace.json", listing)
    write_skill(kit / "skills" / "socks", "Sorts socks by colour, then by size, and then puts each pair in its drawer")
    age(kit)  # The host runs a local marketplace's plugin from where it lies.
    Transcript(box, days_ago=20).chats()
    bare_claude.install_plugin(kit, "kit@shop")
    bare_claude.prompt("hello")
    text = box.cli("history").stdout
    assert "too new to tell\n\nkit:socks." in text
    assert "disable" not in text
    assert text.endswith("There is nothing to do for now.\n")


def test_it_ends_with_at_most_three_steps_each_with_its_command(box, stocked):
    box.add_skill("socks", "Sorts socks by colour, then by size, and then puts each pair in its drawer")
    box.add_server("idle", box.scripted_server("one"))
    age(box.root)
    Transcript(box, days_ago=20).chats().turn(WANTS_RELEASE)
    ending = box.cli("history").stdout.partition("What to do\n")[2]
    commands = re.findall(r"^\d\. .*:\n   (.*)$", ending, re.MULTILINE)
    assert len(ending.strip().splitlines()) == 2 * len(commands) == 6
    assert commands[0] == "/skills"
    assert commands[1].endswith("history --judge")
    assert commands[2].endswith("config set trim true")


@pytest.mark.parametrize("flags", [(), ("--ephemeral",)])
def test_the_report_covers_a_project_where_only_codex_ran(box, db, codex, flags):
    db.replace("hooks_seen", host="claude", project="/elsewhere", hook="TurnEnded", seen_at=2e9)
    write_skill(box.project / ".agents" / "skills" / RELEASE[0], RELEASE[1])
    codex.turn(ORDINARY, *flags)
    report = box.cli_json("report")
    assert (report["never_used"], report["history"]["prompts"]) == ([RELEASE[0]], 0 if flags else 1)
