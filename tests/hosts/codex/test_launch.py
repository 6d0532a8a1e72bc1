import pytest

from spotter.hosts.codex.launch import has_headless_command


@pytest.mark.parametrize(
    ("line", "is_headless"),
    [("exec hello", True), ("-p work review", True), ("--profile review", False), ("-C exec", False), ("", False)],
)
def test_a_flags_value_is_not_taken_for_a_command(line, is_headless):
    assert has_headless_command(tuple(line.split())) is is_headless
