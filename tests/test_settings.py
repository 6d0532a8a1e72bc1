import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.examples import WANTS_RELEASE
from rig.sandbox import write
from spotter.settings import DEFAULTS, Settings, load_settings


def load(box, content):
    write(box.spotter_home / "config.toml", content)
    return load_settings(box.spotter_home)


def test_variables_override_the_file(box):
    os.environ.update(SPOTTER_AUDITOR_BACKEND="none", SPOTTER_NO_PROBE="a, b")
    loaded = load(box, 'judge = "haiku"\njudge_budget = 7')
    assert loaded.settings == Settings(judge="none", judge_budget=7, no_probe=("a", "b"))
    assert loaded.problems == ()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(box, encoding):
    assert load(box, "# café\r\njudge_budget = 7\r\n".encode(encoding)).settings.judge_budget == 7


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('judge = "nnoe"', "'auto'"),
        ('jugde = "none"', "Did you mean judge?"),
        ("\njudge = none", "line 2"),
        ('auditor_backend = "none"', "The settings are judge, "),
    ],
)
def test_a_mistake_is_named_and_never_turns_the_judge_on(box, content, cause):
    loaded = load(box, content)
    assert loaded.settings.judge == "none"
    assert cause in loaded.problems[0]
    assert "config.toml" in loaded.problems[0]


def test_one_bad_value_leaves_the_others_in_force(box):
    assert load(box, 'notes = 7\nmode = "observe"').settings == Settings(mode="observe", notes=False)


@pytest.mark.parametrize(
    "content",
    [
        'mode = "observe"\nholdout = 0,2',
        'mode = "obsrve"',
        'Mode = "observe"',
        "mode = observe",
        "observe = true",
        "enabled = false",
        '[spotter]\nmode = "observe"',
        'holdout = "20%"',
    ],
)
def test_a_mistake_shows_no_hint_that_the_user_may_not_want(box, talk, content):
    write(box.spotter_home / "config.toml", content)
    assert talk.prompt(WANTS_RELEASE) == ""
    (notice,) = talk.notices
    assert "Until it is fixed" in notice
    assert "no hint" in notice


def test_the_notice_names_variables_that_still_apply(box):
    os.environ["SPOTTER_NOTES"] = "1"
    loaded = load(box, "holdout = 0,2")
    assert loaded.settings.notes
    assert loaded.problems[0].endswith("except as set by SPOTTER_NOTES.")


def test_a_dead_link_is_not_an_absent_file(box):
    (box.spotter_home / "config.toml").symlink_to(box.root / "unmounted")
    assert load_settings(box.spotter_home).settings.judge == "none"


@given(st.sampled_from([*DEFAULTS]), st.text() | st.sampled_from(["nan", "[1]", "{a=1}", "-1"]))
def test_any_file_gives_usable_settings(box, name, value):
    assert isinstance(load(box, f"{name} = {value}".encode(errors="replace")).settings, Settings)
