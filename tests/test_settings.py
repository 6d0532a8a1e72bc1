import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rig.sandbox import write
from spotter.settings import Settings, load_settings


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
    [('judge = "nnoe"', "'auto'"), ('jugde = "none"', "Did you mean judge?"), ("\njudge = none", "line 2")],
)
def test_a_mistake_is_named_and_never_turns_the_judge_on(box, content, cause):
    loaded = load(box, content)
    assert loaded.settings.judge == "none"
    assert cause in loaded.problems[0]
    assert "config.toml" in loaded.problems[0]


def test_one_bad_value_leaves_the_others_in_force(box):
    assert load(box, 'holdout = 7\nmode = "observe"').settings == Settings(mode="observe")


@given(st.sampled_from([*Settings.model_fields]), st.text() | st.sampled_from(["nan", "[1]", "{a=1}", "-1"]))
def test_any_file_gives_usable_settings(box, name, value):
    assert isinstance(load(box, f"{name} = {value}".encode(errors="replace")).settings, Settings)
