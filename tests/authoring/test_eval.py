import json

import pytest

from rig.examples import MAYBE_RELEASE, ORDINARY, WANTS_MIGRATION, WANTS_RELEASE
from rig.sandbox import write

pytestmark = pytest.mark.usefixtures("stocked")

CASES = [
    {"prompt": WANTS_RELEASE, "expect": ["release-notes"]},
    {"prompt": MAYBE_RELEASE, "expect": ["release-notes"]},
    {"prompt": WANTS_MIGRATION, "expect": ["incident-postmortem"]},
    {"prompt": ORDINARY, "expect": []},
]
TRIGGERS = [{"query": WANTS_RELEASE, "should_trigger": True}, {"query": WANTS_MIGRATION, "should_trigger": False}]


def lines(path, cases):
    return write(path, "".join(json.dumps(case) + "\r\n" for case in cases))


def counts(report):
    return {name: (share["count"], share["of"]) for name, share in report["figures"].items()}


def test_figures_and_confusions(box):
    path = lines(box.root / "cases.jsonl", CASES)
    report = box.cli_json("eval", path)
    assert counts(report).items() >= {"hit": (1, 3), "precision": (1, 2), "false_alarm": (0, 1)}.items()
    wrong = {"expected": "incident-postmortem", "advised": "database-migration", "count": 1, "example": WANTS_MIGRATION}
    assert report["confusions"][0] == wrong
    assert "Worst confusions" in box.cli("eval", path).stdout


def test_a_trigger_file_is_about_the_skill_that_holds_it(box):
    inside = write(box.project / ".claude" / "skills" / "release-notes" / "evals" / "triggers.json", TRIGGERS)
    assert counts(box.cli_json("eval", inside)).items() >= {"hit": (1, 1), "near_miss": (0, 1)}.items()
    outside = write(box.root / "triggers.json", TRIGGERS)
    assert "--tool" in box.cli("eval", outside, status=1).stderr
    assert counts(box.cli_json("eval", outside, "--tool", "database-migration"))["near_miss"] == (1, 1)


def test_a_case_may_name_its_catalog(box):
    write(box.root / "catalogs" / "own.json", [{"id": "notes", "kind": "skill", "description": WANTS_RELEASE}])
    path = lines(box.root / "cases" / "a.jsonl", [{"prompt": WANTS_RELEASE, "expect": ["notes"], "catalog": "own"}])
    assert counts(box.cli_json("eval", path))["hit"] == (1, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"prompt": "a", "expect": []}\n{oops', "line 2: not JSON"),
        ('[{"prompt": "a"}]', "case 1: expect"),
        ('{"prompt": "a", "expect": ["typo"]}', "'typo', which is not in the catalog"),
        ("", "holds no cases"),
    ],
)
def test_bad_cases_are_named(box, content, message):
    assert message in box.cli("eval", write(box.root / "cases", content), status=1).stderr


def test_with_a_judge(box, claude_on_path, models):
    models.judge_picks("release-notes")
    report = box.cli_json("eval", lines(box.root / "cases.jsonl", CASES), "--judge", "haiku")
    assert counts(report).items() >= {"hit": (2, 3), "false_alarm": (1, 1)}.items()
    assert "judge" in report["latency_ms"]


def test_a_failed_judge_is_not_scored_as_silence(box):
    report = box.cli_json("eval", lines(box.root / "cases.jsonl", CASES), "--judge", "haiku", status=1)
    assert (report["unscored"], report["figures"]) == (4, {})


def test_explain(box):
    explanation = box.cli_json("audit", "--judge", "none", "--explain", WANTS_RELEASE)["explanation"]
    best = explanation["candidates"][0]
    assert (explanation["why"], best["id"]) == ("a tool surely fits", "release-notes")
    assert best["score"] >= 0.5
    assert "changelog" in best["matched"]
    assert "Needs: record" in box.cli("audit", "--judge", "none", "--explain", "Remember this for next time").stdout
