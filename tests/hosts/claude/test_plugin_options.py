"""The switches on Claude Code's own plugin screen."""

import pytest

from rig.chat import Chat
from rig.sandbox import PROGRAMS, claude_binary, wait_until

FIELDS = ("judge", "notes", "standing", "handoff", "handoff_command")
DEFAULTS = ["haiku", True, True, False, True]


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize(
    ("options", "settings", "expected"),
    [
        ([], {}, DEFAULTS),
        (["notes=false", "standing=false", "handoff=true"], {}, ["haiku", False, False, True, True]),
        (["notes=false", "judge=false"], {"notes": True, "handoff": False}, ["none", True, False, False, False]),
    ],
)
def test_a_switch_counts_in_a_window_and_a_shell_unless_a_setting_says_otherwise(
    box, bare_claude, node_modules, plugin, is_old, options, settings, expected
):
    if is_old:
        bare_claude.binary = str(claude_binary(node_modules / "old-claude-code" / "node_modules"))
    box.configure(**settings)
    bare_claude.install_plugin(plugin, "spotter@spotter", *(word for one in options for word in ("--config", one)))
    with Chat(bare_claude) as chat:
        answer = chat.send("/spotter:status") + "".join(chat.notices)
    assert ("Notes on" in " ".join(answer.split())) == expected[1]
    status = box.cli_json("status")
    assert [status[field] for field in FIELDS] == expected


@pytest.mark.skipif(not PROGRAMS["tmux"], reason="needs tmux")
def test_saving_the_screen_untouched_changes_nothing(box, claude):
    with claude.tui() as tui:
        tui.submit("/plugin configure spotter@spotter")
        tui.wait_for("Trap notes")
        wait_until(lambda: tui.keys("Enter") or "Saved plugin options" in tui.screen())
    assert "pluginConfigs" in (box.claude_dir / "settings.json").read_text()
    status = box.cli_json("status")
    assert [status[field] for field in FIELDS] == DEFAULTS
