import json
import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.examples import MIGRATION, ORDINARY, RELEASE, WANTS_MIGRATION, WANTS_RELEASE
from rig.sandbox import age, write, write_skill
from rig.transcripts import Transcript
from spotter.catalog.skill_files import skill_at, skill_with_file
from spotter.hosts import HOSTS, load_host
from spotter.model import Tool
from spotter.transcripts import jsonl
from spotter.transcripts.base import PastConversation
from spotter.transcripts.turns import UNKNOWN_FORMAT, TurnReader

pytestmark = pytest.mark.usefixtures("stocked", "nothing_is_new")

SKILLS = (RELEASE[0], MIGRATION[0])
SECRET = "ghp_" + "a1B2" * 9


def uses(history):
    return {tool["id"]: tool["uses"] for tool in history["tools"] if tool["uses"]}


def missed(history):
    return [(miss["tool"], miss["source"]) for miss in history["missed"]]


def test_uses_costs_and_misses(box):
    Transcript(box).lists(SKILLS).turn(WANTS_RELEASE, "release-notes").turn(ORDINARY).turn(WANTS_MIGRATION)
    history = box.cli_json("history")
    assert (history["conversations"], history["prompts"], uses(history)) == (1, 3, {"release-notes": 1})
    assert missed(history) == [("database-migration", "local")]
    assert history["missed"][0]["excerpt"] == WANTS_MIGRATION
    skills, agents = history["groups"]
    assert (skills["tools_used"], skills["tools"], skills["disable"]) == (1, 3, "/skills")
    assert "Agent(NAME)" in agents["disable"]
    text = box.cli("history").stdout
    assert "./.claude/skills  1 of 3" in text
    assert "database-migration" in text.partition("Candidates")[2]
    assert skills["never_needed"] == ["incident-postmortem"]
    assert "so this covers 2 days" in text
    assert "with 1 model call:" in text


def test_a_tool_installed_after_the_prompt_is_no_miss(box):
    Transcript(box).lists(["incident-postmortem"]).turn(WANTS_RELEASE).lists(SKILLS).turn(ORDINARY)
    Transcript(box).turn(WANTS_MIGRATION)  # With no listing, the file's age decides.
    assert missed(box.cli_json("history")) == []
    os.utime(box.project / ".claude" / "skills" / MIGRATION[0] / "SKILL.md", (0, 0))
    Transcript(box).turn(WANTS_MIGRATION)
    assert missed(box.cli_json("history")) == [("database-migration", "local")]


def test_what_is_no_miss(box):
    talk = Transcript(box).lists(SKILLS)
    talk.prompt(WANTS_RELEASE).call("Bash").prompt("[Request interrupted by user]")
    talk.prompt(WANTS_RELEASE).reply().prompt("<task-notification>done</task-notification>")
    talk.call("Skill", skill="release-notes")
    talk.turn(WANTS_MIGRATION).prompt(WANTS_RELEASE)
    box.cli("mute", "database-migration")
    assert missed(box.cli_json("history")) == []


def test_days_and_projects(box):
    write_skill(box.claude_dir / "skills" / "mine", "Sorts socks by colour")
    Transcript(box, days_ago=40).turn(ORDINARY, "release-notes")
    Transcript(box, folder=box.root / "project-two").turn(ORDINARY, "mine")
    box.git(box.project, "init")
    Transcript(box, folder=box.project / "web").turn(ORDINARY, "mine")
    assert uses(box.cli_json("history")) == {"mine": 1}
    assert uses(box.cli_json("history", "--days", 60)) == {"mine": 1, "release-notes": 1}
    assert uses(box.cli_json("history", "--everywhere")) == {"mine": 2}


def test_only_what_changed_is_read_again(box):
    growing = Transcript(box).turn(ORDINARY, "release-notes")
    Transcript(box).turn(ORDINARY)
    assert "Reading conversations" in box.cli("history").stderr
    before = box.rows("SELECT * FROM past_conversations")
    assert box.cli("history").stderr == ""
    growing.turn(ORDINARY, "release-notes")
    assert uses(box.cli_json("history")) == {"release-notes": 2}
    assert sum(row in before for row in box.rows("SELECT * FROM past_conversations")) == 1
    shutil.copy(growing.path, growing.path.with_name("fork.jsonl"))
    assert uses(box.cli_json("history")) == {"release-notes": 2}


def test_damage_is_named_and_the_rest_is_read(box):
    torn = Transcript(box).turn(ORDINARY, "release-notes")
    write(torn.path, torn.path.read_bytes() + b'{"type": "us\x00\xff\n')
    torn.turn(ORDINARY, "release-notes")
    junk = write(torn.path.with_name("junk.jsonl"), b"\x89PNG\x00\xff")
    being_written = Transcript(box).turn(ORDINARY)
    write(being_written.path, being_written.path.read_bytes() + b'{"type": "us')
    os.mkfifo(torn.path.with_name("pipe.jsonl"))
    for _ in range(2):
        done = box.cli("history", "--json")
        history = json.loads(done.stdout)
        assert uses(history) == {"release-notes": 2}
        assert {file["path"] for file in history["skipped"]} == {str(torn.path), str(junk)}
        assert "junk.jsonl" in done.stderr


def test_a_huge_line_is_passed_over(box, monkeypatch):
    monkeypatch.setattr(jsonl, "LINE_BYTES", 1000)
    talk = Transcript(box).prompt("one").call("Bash", output="x" * 5000).turn("two")
    reader = TurnReader(load_host("claude").transcripts)
    turns = list(reader.turns(PastConversation(talk.path, box.project)))
    assert ([turn.prompt for turn in turns], reader.damage) == (["", "one", "two"], {})
    assert reader.prompt_at(talk.path, turns[-1].offset) == "two"


def test_no_text_is_stored_and_excerpts_are_masked(box):
    box.configure(store_excerpts=False)
    Transcript(box).lists(SKILLS).turn(f"{WANTS_MIGRATION}. Token: {SECRET}")
    (miss,) = box.cli_json("history")["missed"]
    assert "fax" in miss["excerpt"]
    assert SECRET not in miss["excerpt"]
    assert b"fax" not in box.stored_bytes()
    assert "fax" not in box.cli("report", "--json").stdout


def test_the_judge_confirms_or_drops_each_candidate_once(box, claude_on_path, models):
    Transcript(box).lists(SKILLS).turn(WANTS_RELEASE).turn(WANTS_MIGRATION)
    box.cli("history")
    assert models.judge_requests == []
    models.judge_picks("release-notes")
    done = box.cli("history", "--judge", "--json")
    assert "Making 2 calls to the haiku judge" in done.stderr
    assert missed(json.loads(done.stdout)) == [("release-notes", "judge")]
    assert missed(box.cli_json("history", "--judge")) == [("release-notes", "judge")]
    assert len(models.judge_requests) == 2


def test_a_failed_judge_confirms_nothing(box):
    Transcript(box).lists(SKILLS).turn(WANTS_RELEASE)
    assert missed(box.cli_json("history", "--judge", status=1)) == [("release-notes", "local")]
    box.configure(judge="none")
    assert "turned off" in box.cli("history", "--judge", status=1).stderr


def test_with_no_transcript_nothing_is_called_unused(box):
    assert "No transcript was found" in box.cli("history").stdout
    assert [group["disable"] for group in box.cli_json("history")["groups"]] == [None, None]


def test_the_report_knows_of_calls_before_spotter(box):
    Transcript(box).turn(ORDINARY, "release-notes")
    assert box.cli_json("report")["never_used"] == ["database-migration", "incident-postmortem", "security-auditor"]


WORDS = """type user assistant attachment message content tool_use name input skill Skill text payload item state
item_completed UserMessage McpToolCall CommandExecution command world_state host_skills body tools session_meta
agent_role skill_listing names timestamp""".split()  # noqa: SIM905
KEYS = st.sampled_from(WORDS)
VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=5) | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=5),
)


@pytest.mark.parametrize("host", HOSTS)
@given(rows=st.lists(st.dictionaries(KEYS, VALUES, min_size=1), max_size=5))
def test_any_rows_can_be_read(box, host, rows):
    path = write(box.root / "odd.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    reader = TurnReader(load_host(host).transcripts)
    assert len(list(reader.turns(PastConversation(path, box.project)))) <= len(rows) + 1
    assert set(reader.damage.values()) <= {UNKNOWN_FORMAT}


def test_a_call_after_a_go_ahead_is_no_miss(box):
    Transcript(box).lists(SKILLS).turn(WANTS_MIGRATION).turn("yes go ahead", "database-migration")
    Transcript(box).lists(SKILLS).turn(WANTS_RELEASE).turn("You forgot my skill for that", "release-notes")
    assert missed(box.cli_json("history")) == [("release-notes", "local")]


def test_a_removed_worktree_counts_everywhere(box):
    Transcript(box, folder=box.root / "gone").turn(ORDINARY, "release-notes")
    assert uses(box.cli_json("history", "--everywhere")) == {"release-notes": 1}


def test_a_file_of_unknown_rows_is_named_and_nothing_is_offered(box):
    Transcript(box).turn(ORDINARY)
    unknown = Transcript(box)
    unknown.write("utterance", speaker="user", words=ORDINARY).write("utterance", speaker="assistant", words="Done")
    history = box.cli_json("history")
    assert history["skipped"] == [{"path": str(unknown.path), "why": UNKNOWN_FORMAT}]
    assert not any(group["disable"] for group in history["groups"])


def test_it_says_what_trimming_would_save(box):
    box.add_skill("wordy", "Sorts socks by colour. " * 30)
    age(box.project)
    Transcript(box).turn(ORDINARY)
    assert "config set trim true" in box.cli("history").stdout
    saved = box.cli_json("history")["trim_tokens"]
    Transcript(box).turn(ORDINARY, "wordy")
    assert saved - box.cli_json("history")["trim_tokens"] == pytest.approx(23 * 30 / 3, rel=0.1)


def states(history):
    return {tool["id"]: tool["state"] for tool in history["tools"]}


def test_a_read_is_credited_to_the_skill_with_that_path():
    tools = [Tool(name, "skill", name, "", source=f"/work/{name}/review/SKILL.md") for name in ("back", "front")]
    for path, expected in (("/link/front/review", tools[1]), ("back/review", tools[0]), ("/work/front/other", None)):
        (call,) = skill_at(f"{path}/SKILL.md")
        assert skill_with_file(call, tools) == expected


def test_a_server_is_in_use_by_its_resources_its_prompts_or_a_tool_that_is_gone(box):
    for name in ("docs", "gh", "old", "idle"):
        box.add_server(name, box.scripted_server("one"))
    talk = Transcript(box).prompt(ORDINARY).call("ReadMcpResourceTool", server="docs").call("mcp__old__gone")
    talk.reply().turn("/mcp__gh__pr 12")
    servers = [group for group in box.cli_json("history")["groups"] if group["kind"] == "server"]
    assert [server["name"] for server in servers if server["disable"]] == ["idle"]


def test_what_a_rule_names_or_the_judge_picks_instead_is_not_offered(box, claude_on_path, models):
    write(box.project / ".spotter.toml", f'[[rule]]\npaths = ["migrations/**"]\nuse = "{MIGRATION[0]}"\n')
    Transcript(box).lists(SKILLS).turn(WANTS_RELEASE)
    models.judge_picks("incident-postmortem")
    expected = {MIGRATION[0]: "candidate", "incident-postmortem": "skipped", RELEASE[0]: "never_needed"}
    assert states(box.cli_json("history", "--judge")).items() >= expected.items()


def test_a_hint_that_the_judge_then_refused_was_not_needed(box, talk, judge):
    box.configure(wait="never")
    judge.for_prompt = []
    assert RELEASE[0] in talk.prompt(WANTS_RELEASE)
    box.wait_for_audits(1)
    talk.stop()
    assert states(box.cli_json("history"))[RELEASE[0]] == "never_needed"


def test_a_turn_with_a_pause_in_it_is_left_out(box):
    talk = Transcript(box, days_ago=0.001).lists(SKILLS).prompt(WANTS_RELEASE)
    box.cli("pause")
    box.cli("resume")
    talk.skip(seconds=200).reply()
    assert missed(box.cli_json("history")) == []
