import json

import pytest

from rig.examples import MAYBE_RELEASE, ORDINARY, WANTS_RELEASE
from rig.sandbox import write

pytestmark = pytest.mark.usefixtures("stocked")


def batch(box, *lines, status=0, **env):
    done = box.cli("audit", "--batch", "--judge", "none", stdin="\n".join(lines), status=status, **env)
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_one_prompt(box):
    assert box.cli("audit", "--judge", "none", WANTS_RELEASE).stdout.startswith("release-notes (skill, local)")
    assert box.cli("audit", "--judge", "none", ORDINARY).stdout.startswith("No advice")
    assert box.cli_json("findings", "list") == []


def test_batch_lines_are_independent_and_in_order(box):
    prompts = (WANTS_RELEASE, WANTS_RELEASE, MAYBE_RELEASE, ORDINARY, "/release-notes", "ok", "")
    results = batch(box, *(json.dumps({"prompt": prompt}) for prompt in prompts))
    assert [result["advice"] for result in results] == [["release-notes"]] * 2 + [[]] * 5
    assert [result["route"] for result in results[2:]] == ["wait", "background", "skip", "skip", "skip"]
    assert results[0]["shortlist"][0] == "release-notes"


def test_a_bad_line_is_named_and_the_rest_are_audited(box):
    results = batch(box, "{oops", '{"prompt": 3}', json.dumps({"prompt": WANTS_RELEASE}), status=1)
    assert results[0]["error"].startswith("line 1: not JSON")
    assert results[1]["error"].startswith("line 2: prompt")
    assert results[2]["advice"] == ["release-notes"]


def test_the_listing_can_be_used_as_a_catalog(box):
    listing = box.cli_json("db", "list")
    assert list(listing[0]) == ["id", "kind", "server", "name", "description"]
    catalog = write(box.root / "catalog.json", listing)
    result = box.cli_json("audit", "--judge", "none", "--catalog", catalog, WANTS_RELEASE, cwd=box.home)
    assert result["advice"] == ["release-notes"]


def test_a_bad_catalog_names_the_entry(box):
    catalog = write(box.root / "catalog.json", [{"id": "a", "kind": "skill"}, {"id": "b", "kind": "tool"}])
    assert "entry 2: kind" in box.cli("audit", "--catalog", catalog, "hi", status=1).stderr


def test_the_judge_is_consulted(box, claude_on_path, models):
    models.judge_picks("security-auditor")
    assert box.cli("audit", ORDINARY).stdout == "security-auditor (agent, judge): it fits\n"


def test_a_judge_that_was_asked_for_and_failed_is_an_error(box):
    assert "needs `claude`" in box.cli("audit", "--judge", "haiku", ORDINARY, status=1).stderr
    assert "needs `claude`" in box.cli("audit", ORDINARY).stderr
