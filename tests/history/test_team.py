"""The report's table of rules, a person's export, and the team's view of several."""

import json
import time
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selenium.webdriver.common.by import By

from rig.examples import MIGRATION, ORDINARY, POSTMORTEM, RELEASE, WANTS_MIGRATION
from rig.history import invent_history
from rig.sandbox import write, write_skill
from rig.transcripts import Transcript
from spotter.history.team import merge, team_page, team_text
from spotter.store import turns
from spotter.support.errors import SpotterError

RULES = f"""
[[rule]]
commands = ["git tag"]
use = "{RELEASE[0]}"

[[rule]]
when = "a change to the secret schema"
paths = ["migrations/**"]
use = "{MIGRATION[0]}"
"""
COLUMNS = ("use", "fired", "used_before", "used_after", "not_used")
MARKUP = '</td><script>document.title = "run"</script><img src=x onerror="document.title = 1">\x1b[2J[bold]'


@pytest.fixture
def export(box, new_talk):
    """One person's export. Each rule's tool was used once before its call, and the first's also after it, and never."""
    write(box.project / ".spotter.toml", RULES)
    for steps in (("use", "tag"), ("tag", "use", "tag"), ("tag",)):
        talk = new_talk()
        talk.prompt(ORDINARY)
        for step in steps:
            talk.shell("git tag v2") if step == "tag" else talk.call("Skill", skill=RELEASE[0])
        talk.stop()
    talk.prompt(WANTS_MIGRATION)
    talk.call("Skill", skill=MIGRATION[0])
    talk.call("Read", file_path="migrations/1.sql")
    talk.stop()
    Transcript(box).lists([MIGRATION[0]]).turn(WANTS_MIGRATION)
    box.cli("report", "--export", file := box.root / "one.json")
    return file


def from_colleague(export, name="two.json", **changes):
    return write(export.with_name(name), json.loads(export.read_bytes()) | {"source": name} | changes)


def rules_of(report):
    return [tuple(rule[column] for column in COLUMNS) for rule in report["rules"]]


def test_the_report_says_how_each_rule_was_followed(box, export):
    assert rules_of(box.cli_json("report")) == [(RELEASE[0], 3, 1, 1, 1), (MIGRATION[0], 1, 1, 0, 0)]
    assert "running git tag" in box.cli("report").stdout
    write(box.project / ".spotter.toml", RULES.replace("git tag", "git push"))
    assert [rule["fired"] for rule in box.cli_json("report")["rules"]] == [0, 1, 3]


def test_an_observed_turn_is_not_held_against_its_rule(box, export, talk):
    box.configure(mode="observe")
    talk.prompt(ORDINARY)
    talk.shell("git tag v2")
    text = box.cli("report").stdout
    assert ("2 (1 with no hint)" in text, "1 hint, observed or held out" in text) == (True, True)


def test_a_use_on_one_host_counts_once_and_an_unused_personal_skill_is_not_named(box, db, stocked):
    write_skill(box.claude_dir / "skills" / "cover-letter")
    write_skill(box.project / ".agents" / "skills" / RELEASE[0])
    Transcript(box).turn(ORDINARY, RELEASE[0])
    turns.add_used(db, turns.start(db, "claude", str(box.project), "one", "", ""), {f"skill:{RELEASE[0]}"})
    db.replace("hooks_seen", host="codex", project=str(box.project), hook="TurnEnded", seen_at=time.time())
    box.cli("report", "--export", file := box.root / "one.json")
    assert json.loads(file.read_bytes())["tools"] == [{"id": RELEASE[0], "uses": 1}]
    assert "cover-letter" not in file.read_text()


def test_no_word_of_a_rule_reaches_the_agent_with_the_report(talk, export, monkeypatch):
    monkeypatch.setattr(talk.worker.app.host.hooks, "is_headless", lambda: True)
    for_agent = talk.prompt("/spotter:report")
    assert ("Used before" in for_agent, "secret schema" in for_agent) == (True, False)


def test_an_export_holds_only_counts_and_names_of_tools(box, export):
    text = export.read_text()
    for private in (box.root.name, "/", "conversation-", "secret schema", "git tag", *WANTS_MIGRATION.split()[-2:]):
        assert private not in text
    assert len(text.splitlines()) < 30
    assert json.loads(text)["judge_cost"]["calls"] == box.cli_json("report")["judge_calls"] > 0


def test_the_teams_view_adds_up(box, export):
    tools = [{"id": POSTMORTEM[0], "uses": 1, "skipped": 4}]
    team = box.cli_json("report", "--merge", export, from_colleague(export, tools=tools))
    assert rules_of(team) == [(RELEASE[0], 6, 2, 2, 2), (MIGRATION[0], 2, 2, 0, 0)]
    assert team["rules"][0]["applies_to"] == "running git tag"
    assert (team["tools"][0]["id"], team["tools"][0]["skipped"]) == (POSTMORTEM[0], 4)
    assert team["unused"] == [
        {"origin": "agents", "never_needed": [], "too_new": ["security-auditor"], "can_go": False}
    ]
    assert team["judge_cost"]["calls"] == 2 * box.cli_json("report")["judge_calls"]


@pytest.mark.usefixtures("nothing_is_new")
def test_the_team_is_not_told_to_turn_off_what_the_history_would_keep(box, stocked):
    box.add_server("half", box.scripted_server("one", "two"))
    box.add_server("idle", box.scripted_server("one"))
    Transcript(box).prompt(ORDINARY).call("mcp__half__one").reply()
    box.cli("db", "refresh")
    box.cli("report", "--export", file := box.root / "one.json")
    can_go = {entry["origin"]: entry["can_go"] for entry in box.cli_json("report", "--merge", file)["unused"]}
    assert can_go == {"agents": True, "server half": False, "server idle": True, "skills": True}


def test_hold_outs_are_pooled(box, export):
    def half(name, shown, withheld):
        groups = {"shown": {"used": shown, "turns": 35}, "withheld": {"used": withheld, "turns": 40}}
        return from_colleague(export, name, holdout=groups)

    text = box.cli("report", "--merge", half("a.json", 30, 20), half("b.json", 26, 28)).stdout
    assert "+20 points (95% interval +5 to +33)" in text


def test_an_export_has_its_own_hold_out(box, db):
    invent_history(db, str(box.project))
    box.cli("report", "--export", file := box.root / "one.json")
    assert box.cli_json("report", "--merge", file)["holdout"] == box.cli_json("report")["holdout"] is not None


def test_no_day_of_one_person_counts_twice(box, export):
    box.cli("report", "--everywhere", "--export", again := box.root / "again.json")
    done = box.cli("report", "--merge", export, export, again)
    assert "again.json is left out" not in done.stderr
    assert ("1 export," in done.stdout, done.stderr.count("is left out")) == (True, 2)
    last_month = {"first_day": str(date.today() - timedelta(60)), "last_day": str(date.today() - timedelta(30))}
    earlier = write(box.root / "earlier.json", json.loads(export.read_bytes()) | last_month)
    assert box.cli_json("report", "--merge", earlier, export)["exports"] == 2


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_export_is_read_as_windows_saves_it(box, export, encoding):
    saved = write(box.root / "saved.json", export.read_text().replace("\n", "\r\n").encode(encoding))
    assert box.cli_json("report", "--merge", saved) == box.cli_json("report", "--merge", export)


def test_a_damaged_or_newer_file_is_named_and_the_rest_count(box, export):
    faults = {
        write(box.root / "cut.json", export.read_bytes()[:200]): "not JSON",
        from_colleague(export, "newer.json", spotter_export=2): "newer Spotter",
        from_colleague(export, "odd.json", holdout={"shown": {"used": 2, "turns": 1}}): "more than turns",
        write(box.root / "other.json", {"name": "kit"}): "not an export",
        box.root / "absent.json": "cannot be read",
    }
    done = box.cli("report", "--merge", export, *faults, status=1)
    assert "1 export," in done.stdout
    for line, (file, cause) in zip(done.stderr.splitlines(), faults.items(), strict=True):
        assert (file.name in line, cause in line) == (True, True)


@pytest.mark.parametrize("option", ["--days=30", "--everywhere"])
def test_a_merge_refuses_an_option_that_it_could_not_follow(box, export, option):
    assert "with --export" in box.cli("report", "--merge", export, option, status=2).stderr


ODD = (
    st.none() | st.integers() | st.floats() | st.text(max_size=5) | st.just([{}]) | st.just(10**400) | st.just("\ud800")
)


@given(data=st.data())
def test_any_change_to_an_export_gives_a_report_or_a_message(box, export, data):
    document = json.loads(export.read_bytes())
    parts = [document, document["judge_cost"], document["rules"][0], document["tools"][0], document["unused"][0]]
    part = data.draw(st.sampled_from(parts))
    part[data.draw(st.sampled_from(list(part)))] = data.draw(ODD)
    file = write(box.root / "changed.json", json.dumps(document))
    try:
        team = merge([file], {})
    except SpotterError as error:
        assert "changed.json" in str(error)
    else:
        assert "1 export" in team_text(team)
        assert "1 export" in team_page(team)


@pytest.mark.slow
def test_text_from_a_file_stays_text(box, export, browser):
    odd = from_colleague(
        export,
        rules=[{"key": MARKUP, "use": MARKUP, "fired": 9}],
        tools=[{"id": MARKUP, "skipped": 3}],
        unused=[{"origin": MARKUP, "never_needed": [f"{MARKUP}2"]}],
    )
    assert "\x1b" not in box.cli("report", "--merge", export, odd).stdout
    box.cli("report", "--merge", export, odd, "--html", page := box.root / "team.html")
    browser.get(page.as_uri())
    for section in ("rules", "missed", "unused"):
        assert MARKUP.partition("\x1b")[0] in browser.find_element(By.ID, section).text
    assert (browser.title, browser.get_log("browser")) == ("Spotter team report", [])
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
