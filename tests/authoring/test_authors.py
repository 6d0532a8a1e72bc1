"""`lint PATH` and `eval` in an author's repository, with nothing installed."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.examples import AUDITOR, MIGRATION, ORDINARY, RELEASE, WANTS_MIGRATION, WANTS_RELEASE
from rig.sandbox import REPO, write, write_agent, write_skill
from rig.worker import Worker
from spotter.authoring.cases import read_cases
from spotter.authoring.lint import is_vague
from spotter.support.errors import SpotterError
from spotter.support.text import one_line

LABEL = "Our Alembic conventions."
LISTS = {"skill_name": MIGRATION[0], "should_trigger": [WANTS_MIGRATION], "should_not_trigger": [WANTS_RELEASE]}
EVALS = {"evals": [{"id": 1, "prompt": WANTS_MIGRATION, "expected_output": "A file", "files": []}]}


@pytest.fixture
def repository(box):
    box.git(box.project, "init")
    write_skill(box.project / "skills" / RELEASE[0], RELEASE[1])
    return write_skill(box.project / "skills" / MIGRATION[0], MIGRATION[1]).parent


def flaws(box, *arguments, **options):
    return {(flaw["rule"], flaw["tool"]) for flaw in box.cli_json("lint", *arguments, **options)}


def hits(report):
    return report["figures"]["hit"]["count"], report["figures"]["hit"]["of"]


@pytest.mark.parametrize(
    "text", [LABEL, "Helpers.", "PDF tools", "Does things.", "Guidelines for this project", "TODO"]
)
def test_a_label_is_vague(text):
    assert is_vague(text)


@pytest.mark.parametrize(
    "text",
    [
        *("Create a git commit", "Transpiles Sass files", "Safely rotate the keys", "Use when editing Terraform"),
        *("PostgreSQL indexing, vacuum and query plans", "リリースノートを書く", RELEASE[1]),
    ],
)
def test_a_short_description_need_not_be(text):
    assert not is_vague(text)


def test_lint_reads_the_three_folders(box, repository):
    assert box.cli("lint", ".", "--strict").stdout == "No flaws in 2 tools.\nLeft out: 0 SKILL.md files.\n"
    write_skill(repository, LABEL)
    write_agent(box.project / "agents" / "helper.md", "helper", "Helpers.")
    write(box.project / "commands" / "go.md", "Just go")
    write_skill(box.project / "skills" / "typed", "Stuff", "disable-model-invocation: true\n")
    expected = {("vague", MIGRATION[0]), ("vague", "helper"), ("no-description", "go")}
    assert flaws(box, ".") == flaws(box, ".", "--strict", status=1) == expected
    for path in (repository, repository / "SKILL.md", repository.parent):
        assert flaws(box, path) == {("vague", MIGRATION[0])}
    assert flaws(box, "agents/helper.md") == {("vague", "helper")}


def test_lint_follows_a_marketplace_to_its_plugins(box):
    listing = {"plugins": [{"name": "kit", "source": "./plugins/kit"}, {"name": "far", "source": {"source": "url"}}]}
    write(box.project / ".claude-plugin" / "marketplace.json", listing)
    write_agent(box.project / "plugins" / "kit" / "agents" / "a.md", *AUDITOR)
    write_skill(box.project / "plugins" / "kit" / "skills" / "db", LABEL)
    assert flaws(box, ".") == {("vague", "kit:db")}


def test_lint_names_what_the_host_would_not_find_or_would_cut_short(box):
    listing = {"metadata": {"pluginRoot": "./plugins"}, "plugins": [{"name": n, "source": n} for n in ("kit", "typo")]}
    write(box.project / ".claude-plugin" / "marketplace.json", listing)
    kit = box.project / "plugins" / "kit"
    write(kit / ".claude-plugin" / "plugin.json", {"name": "kit", "agents": "./agnets"})
    sound = write_skill(kit / "skills" / "sound", RELEASE[1]).read_text()
    write_skill(kit / "skills" / "cut", "Fixes issue #12 style bugs")
    for name in ("skills/flat.md", "skills/db/skill.md", "skills/by/subject/SKILL.md", "skills/sound/docs/SKILL.md"):
        write(kit / name, sound)
    broken = {flaw["path"].split("/project/")[1] for flaw in box.cli_json("lint", ".") if flaw["rule"] == "broken"}
    inside = ("agnets", "skills/cut/SKILL.md", "skills/flat.md", "skills/db/skill.md", "skills/by/subject/SKILL.md")
    assert broken == {".claude-plugin/marketplace.json", *(f"plugins/kit/{name}" for name in inside)}


@pytest.mark.parametrize("place", ["agents", "commands/kit", "skills/kit"])
def test_a_repositorys_own_name_and_copies_for_other_hosts_are_no_flaw(box, place):
    root = box.root / place
    write(root / "docs" / "intro.md", "---\ntitle: Intro\n---\n")
    write_agent(root / "agents" / "a.md", *AUDITOR)
    for folder in (".claude", ".agents"):
        write_skill(root / folder / "skills" / "notes", RELEASE[1])
    assert box.cli("lint", root).stdout.startswith("No flaws in 2 tools.\n")


def test_lint_reads_a_codex_marketplace_and_the_skills_beside_it(box):
    listing = {"plugins": [{"name": "kit", "source": {"source": "local", "path": "./plugins/kit"}}]}
    write(box.project / ".agents" / "plugins" / "marketplace.json", listing)
    write(box.project / "plugins" / "kit" / ".codex-plugin" / "plugin.json", {"name": "kit", "skills": "./skills/"})
    for folder in ("plugins/kit/skills/db", "skills/loose", "skills/.curated/chosen", "docs/sample"):
        name = folder.rpartition("/")[2]
        write_skill(box.project / folder, f"{name} helpers.", f"name: {name}\n")
    for host in ("claude", "codex"):
        found = flaws(box, ".", "--strict", "--host-agent", host, status=1)
        assert found == {("vague", "kit:db"), ("vague", "loose"), ("vague", "chosen")}
    assert "Left out: 1 SKILL.md file, such as ./docs/sample/SKILL.md." in box.cli("lint", ".").stdout


def test_lint_reads_the_skills_beside_a_claude_code_marketplace(box):
    write(box.project / ".claude-plugin" / "marketplace.json", {"plugins": [{"name": "kit", "source": "./kit"}]})
    write_skill(box.project / "kit" / "skills" / "notes", RELEASE[1])
    write_skill(box.project / "skills" / "db", LABEL)
    assert flaws(box, ".") == {("vague", "db")}
    write(box.project / "kit" / "skills" / "bare" / "SKILL.md", "No front matter")
    assert ("broken", None) in flaws(box, ".", "--host-agent", "codex")


def test_skills_that_a_manifest_leaves_out_are_no_flaw(box):
    write(box.project / ".claude-plugin" / "plugin.json", {"name": "kit", "skills": ["./skills/current/notes"]})
    write_skill(box.project / "skills" / "current" / "notes", RELEASE[1])
    write_skill(box.project / "skills" / "retired" / "db", LABEL)
    assert box.cli("lint", ".", "--strict").stdout.startswith("No flaws in 1 tool.\nLeft out: 1 SKILL.md file")


def test_siblings_that_point_to_each_other_are_distinct(box):
    for name in ("mysql", "postgres"):
        write_skill(box.project / "skills" / name, MIGRATION[1])
    assert {rule for rule, _ in flaws(box, ".")} == {"indistinct"}
    for name, other in (("mysql", "postgres"), ("postgres", "mysql")):
        write_skill(box.project / "skills" / name, f"{MIGRATION[1]} For {other}, use the {other} skill.")
    assert flaws(box, ".") == set()


def test_a_name_that_codex_refuses_is_broken_and_not_advised_there(box, bare_codex):
    for name in ("a" * 64, "b" * 65):
        write_skill(box.project / ".agents" / "skills" / name[0], f"{RELEASE[1]} {name[0]}", f"name: {name}\n")
    with bare_codex.app_server() as app:
        (refused,) = app.request("skills/list", {"cwds": [str(box.project)]})["data"][0]["errors"]
    for host in ("claude", "codex"):
        found = box.cli_json("lint", ".", "--host-agent", host)
        assert [flaw["path"] for flaw in found if flaw["rule"] == "broken"] == [refused["path"]]
    listed = box.cli("db", "list", "--host-agent", "codex", "--json").stdout
    assert ("a" * 64 in listed, "b" * 65 in listed) == (True, False)


def test_the_manuals_example_passes_its_own_check(box, repository):
    page = (REPO / "docs" / "authors.md").read_text()
    skill = write_skill(repository.rename(repository.with_name("db-migration")), LABEL).parent
    write(skill / "evals" / "triggers.json", re.search(r"```json(.*?)```", page, re.S)[1])
    limits = re.search(r"--min-first \S+ --max-false-alarm \S+", page)[0].split()
    box.cli("eval", skill, *limits, status=1)
    box.cli("eval", skill, *limits, "--description", re.search(r'"(Writes a .*)"', page)[1])


def test_lint_goes_by_the_host(box, repository):
    write(repository / "SKILL.md", b"\xef\xbb\xbf" + (repository / "SKILL.md").read_bytes())
    assert flaws(box, ".") == set()
    assert flaws(box, ".", "--host-agent", "codex") == {("broken", None)}


def test_a_folder_with_nothing_to_lint_does_not_pass(box):
    assert "holds no skill" in box.cli("lint", ".", status=1).stderr


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("place", "content"),
    [
        ("skills/database-migration/evals/evals.json", EVALS),
        ("evals/database-migration.json", EVALS),
        ("tests/triggers.json", LISTS),
    ],
)
def test_eval_finds_the_skill(box, repository, place, content, indent):
    report = box.cli_json("eval", write(box.project / place, json.dumps(content, indent=indent)))
    assert (report["tool"], hits(report), report["failures"]) == (MIGRATION[0], (1, 1), [])


def test_expected_skill_may_be_none_or_another(box, repository):
    cases = [
        {"question": WANTS_MIGRATION, "expected_skill": MIGRATION[0]},
        {"question": WANTS_RELEASE, "expected_skill": RELEASE[0]},
        {"question": ORDINARY, "expected_skill": None},
    ]
    write(repository / "evals" / "evals.json", {"evals": cases})
    report = box.cli_json("eval", repository)
    assert (hits(report), report["figures"]["near_miss"]["of"], report["failures"]) == ((2, 2), 1, [])


@pytest.mark.parametrize("label", [{"expect": []}, {"expect": False}, {"expected": "no-trigger"}])
def test_a_negative_among_evals_is_not_scored_as_a_positive(box, repository, label):
    write(repository / "evals" / "evals.json", {"evals": [{"prompt": WANTS_MIGRATION} | label]})
    assert "above --max-false-alarm" in box.cli("eval", repository, "--max-false-alarm", 0, status=1).stderr


def test_a_siblings_cases_do_not_carry_a_skill_through_the_gate(box, repository):
    cases = [
        {"prompt": WANTS_RELEASE, "expected_skill": name} for name in (*[RELEASE[0]] * 3, f"kit:{MIGRATION[0]}", "typo")
    ]
    write(repository / "evals" / "evals.json", {"evals": cases})
    errors = box.cli("eval", repository, "--min-first", 0.7, "--min-hit", 0.7, status=1).stderr
    assert errors.count("0.0% (0/1)") == 2
    assert "No skill here is called 'typo'" in errors


def test_the_repositorys_skill_counts_and_not_an_installed_copy(box, repository):
    write_skill(box.claude_dir / "skills" / MIGRATION[0], "Sorts socks by colour")
    write(box.project / ".claude-plugin" / "plugin.json", {"name": "kit"})
    report = box.cli_json("eval", write(repository / "evals.json", LISTS))
    assert (report["tool"], hits(report)) == ("kit:database-migration", (1, 1))


def test_every_failure_is_listed_with_the_winner_and_thresholds_fail(box, repository):
    lists = {"should_trigger": [WANTS_RELEASE, *[ORDINARY] * 12], "should_not_trigger": [WANTS_MIGRATION]}
    cases = write(repository / "evals.json", lists)
    text = box.cli("eval", cases).stdout
    assert "Failures (14)" in text
    assert "release-notes won: " in text
    assert "not the host's own triggering" in text
    assert box.cli_json("eval", cases)["failures"][0]["won"] == "release-notes"
    assert "below --min-hit 0.5" in box.cli("eval", cases, "--min-hit", 0.5, status=1).stderr
    assert "100.0% (1/1), above" in box.cli("eval", cases, "--max-false-alarm", 0, status=1).stderr
    box.cli("eval", write(cases, LISTS), "--min-hit", 1, "--max-false-alarm", 0)
    assert "cannot be checked" in box.cli("eval", write(cases, EVALS), "--max-false-alarm", 0, status=1).stderr
    assert "from 0 to 1" in box.cli("eval", cases, "--min-hit", 80, status=2).stderr


def test_a_rewrite_is_scored_beside_the_present_description(box):
    skill = write_skill(box.project / "db", LABEL)
    cases = write(skill.parent / "evals" / "evals.json", EVALS)
    report = box.cli_json("eval", cases, "--description", MIGRATION[1], "--min-hit", 1)
    assert (hits(report), hits(report["rewrite"])) == ((0, 1), (1, 1))
    assert "Advised 0.0% (0/1) 100.0% (1/1)" in one_line(box.cli("eval", cases, "--description", MIGRATION[1]).stdout)
    assert LABEL in skill.read_text()


def test_the_catalog_doctor_scores_on_cases_that_it_has_not_seen(box):
    box.configure(judge="none")
    skill = box.add_skill("db", LABEL)
    worker = Worker(box)
    worker.app.assume_folder(box.project)
    with pytest.raises(SpotterError, match="no cases of its own"):
        worker.tools.description_eval("db", MIGRATION[1])
    write(skill.parent / "evals" / "evals.json", EVALS)
    scores = worker.tools.description_eval("db", MIGRATION[1])
    assert (scores.before.figures["hit"].count, scores.after.figures["hit"].count) == (0, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n "should_trigger": [\n "a",\n ]\n}', "line 3: not JSON: JSON allows no trailing comma"),
        ({"should_trigger": "a"}, "should_trigger is not a list"),
        ({"should_trigger": ["a"], "should_not_triger": ["b"]}, "'should_not_triger' is unknown"),
        ({"evals": [{"id": 1}]}, "evals 1: query"),
        ({"evals": [{"prompt": "a", "shouldTrigger": False}]}, "'shouldTrigger' is unknown"),
        ({"evals": []}, "holds no cases"),
    ],
)
def test_a_bad_file_is_explained(box, content, message):
    with pytest.raises(SpotterError, match=message):
        read_cases(write(box.root / "cases.json", content))


@given(wanted=st.lists(st.text(), min_size=1), unwanted=st.lists(st.text()), indent=st.sampled_from([None, 1]))
def test_each_format_gives_the_same_cases(box, wanted, unwanted, indent):
    labelled = [(prompt, True) for prompt in wanted] + [(prompt, False) for prompt in unwanted]
    documents = (
        {"should_trigger": wanted, "should_not_trigger": unwanted},
        {"evals": [{"prompt": prompt, "should_trigger": label} for prompt, label in labelled]},
        {"evals": [{"question": prompt, "expected_skill": "db" if label else None} for prompt, label in labelled]},
        {"queries": [{"q": prompt, "expect": "trigger" if label else "no-trigger"} for prompt, label in labelled]},
        [{"query": prompt, "should_trigger": label} for prompt, label in labelled],
    )
    for document in documents:
        cases = read_cases(write(box.root / "cases.json", json.dumps(document, indent=indent))).cases
        assert [(case.prompt, case.should_trigger) for case in cases] == labelled


def test_lint_of_a_folder_checks_its_rules(box):
    rule = '[[rule]]\ncommands = "git tag"\nuse = "{}"\n'
    write(box.project / ".spotter.toml", rule.format("ship") + "befor = true\n")
    assert "line 4: 'befor': This key is unknown" in box.cli("lint", ".", "--strict", status=1).stdout
    write_skill(box.project / "skills" / "ship", "Tags and publishes a release. Use when asked to ship.")
    write(box.project / ".spotter.toml", rule.format("ship") + rule.format("a-colleagues-own"))
    warnings = box.cli("lint", ".", "--strict").stderr
    assert ("a-colleagues-own" in warnings, "'ship'" in warnings) == (True, False)


def test_eval_of_a_repository_finds_its_skills_cases_and_no_other_json(box):
    write(box.project / "package.json", {"name": "kit", "scripts": {"evals": "x"}})
    write(box.project / "evals" / "results.json", {"passed": 3})
    write(box.project / "tsconfig.json", "// Not JSON\n{}")
    for name in ("ship", "sort"):
        write_skill(box.project / "skills" / name, f"Does the {name} job. Use when asked to {name}.")
    assert "has no evals/*.json" in box.cli("eval", ".", status=1).stderr
    write(box.project / "skills" / "ship" / "evals" / "cases.json", {"should_trigger": ["Ship it"]})
    assert box.cli_json("eval", ".")["tool"].endswith("ship")
    write(box.project / "skills" / "sort" / "evals" / "cases.json", {"should_trigger": ["Sort it"]})
    assert "Name one: skills/ship, skills/sort" in box.cli("eval", ".", status=1).stderr
