"""`spotter config`, and the judge's cost in `status` and `report`."""

import tomllib

import pytest

from rig.examples import MAYBE_RELEASE
from rig.mock_chat import completion
from rig.models import verdict
from rig.sandbox import write


@pytest.fixture
def file(box):
    return box.spotter_home / "config.toml"


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_a_change_keeps_the_comments(box, file, encoding, ending):
    write(file, "")
    file.write_bytes('# Mine, café\nwait = "never"  # Too slow\nlearn = false'.replace("\n", ending).encode(encoding))
    box.cli("config", "set", "wait", "always")
    box.cli("config", "set", "judge_budget", "20")
    box.cli("config", "unset", "learn")
    assert file.read_bytes().decode() == '# Mine, café\nwait = "always"  # Too slow\njudge_budget = 20\n'.replace(
        "\n", ending
    )


@pytest.mark.parametrize(
    ("key", "typed", "stored"),
    [
        ("trim", "true", True),
        ("holdout", "0.2", 0.2),
        ("judge_model", "7", "7"),
        ("no_probe", '["a", "b"]', ["a", "b"]),
    ],
)
def test_a_value_is_stored_with_its_type(box, file, key, typed, stored):
    box.cli("config", "set", key, typed)
    assert tomllib.loads(file.read_text()) == {key: stored}
    assert box.cli("config", "get", key).stdout == f"{typed}\n"
    assert box.cli_json("config", "list")[key] == stored


@pytest.mark.parametrize(
    ("key", "typed", "cause"),
    [("wait", "often", "'likely'"), ("judge_budget", "-1", "equal to 0"), ("holdot", "1", "Did you mean holdout?")],
)
def test_a_bad_value_changes_nothing(box, file, key, typed, cause):
    assert cause in box.cli("config", "set", key, typed, status=1).stderr
    assert not file.exists()


@pytest.mark.parametrize("content", [b"wait = ", "# café\n".encode("cp1252")])
def test_a_file_that_would_be_damaged_is_left_alone(box, file, content):
    write(file, "").write_bytes(content)
    assert "was not changed" in box.cli("config", "set", "trim", "true", status=1).stderr
    assert file.read_bytes() == content


def test_a_link_stays_a_link_and_an_overriding_variable_is_named(box, file):
    real = write(box.root / "dotfiles" / "spotter.toml", "")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.symlink_to(real)
    assert "SPOTTER_TRIM" in box.cli("config", "set", "trim", "true", SPOTTER_TRIM="0").stdout
    assert (file.is_symlink(), real.read_text()) == (True, "trim = true\n")


@pytest.mark.parametrize(("model", "usd"), [("openai/gpt-6-luna", 0.0005), ("small", None)])
def test_calls_from_commands_count_towards_the_cost(box, stocked, endpoint, model, usd):
    box.configure(judge="http", judge_url=endpoint.url, judge_model=model)
    usage = {"prompt_tokens": 2000, "completion_tokens": 100}
    endpoint.judge = lambda request: completion(verdict()) | {"usage": usage}
    cases = write(box.root / "cases.jsonl", {"prompt": MAYBE_RELEASE, "expect": ["release-notes"]})
    box.cli("audit", MAYBE_RELEASE)
    box.cli("eval", cases, "--judge", "http")
    cost = {"calls": 2, "input_tokens": 4000, "output_tokens": 200, "usd": usd}
    status = box.cli_json("status")
    assert status["judge_cost"] == status["judge_cost_30_days"] == box.cli_json("report")["judge_cost"] == cost
    assert ("about $0.0005" in box.cli("status").stdout) == bool(usd)


def test_a_patterns_brackets_are_kept(box):
    box.cli("config", "set", "no_probe", "[ab]*, db-[12]")
    assert box.cli_json("config", "list")["no_probe"] == ["[ab]*", "db-[12]"]


def test_a_change_to_a_file_that_is_not_in_force_says_so(box, file):
    write(file, "[section]\n")
    assert "no sections" in box.cli("config", "set", "mode", "advise").stderr


def test_an_unreadable_answer_has_a_cost_too(box, talk, judge):
    judge.for_prompt = ["no-such-tool"]
    talk.prompt(MAYBE_RELEASE)
    assert box.cli_json("status")["judge_cost"] == {"calls": 1, "input_tokens": 120, "output_tokens": 8, "usd": 0.0001}
