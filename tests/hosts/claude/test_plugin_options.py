"""The switches on Claude Code's own plugin screen."""

import pytest

from rig.chat import Chat
from rig.examples import WANTS_RELEASE
from rig.sandbox import claude_binary


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize(
    ("options", "settings", "is_captured", "is_judged"),
    [
        ([], {}, False, True),
        ([], {"standing": True, "judge": "none"}, True, False),
        (["standing=true", "judge=false"], {}, True, False),
    ],
)
def test_a_switch_counts_unless_a_setting_says_otherwise(
    box, stocked, bare_claude, node_modules, plugin, models, is_old, options, settings, is_captured, is_judged
):
    if is_old:
        bare_claude.binary = str(claude_binary(node_modules / "old-claude-code" / "node_modules"))
    box.configure(**settings)
    bare_claude.install_plugin(plugin, "spotter@spotter", *(word for one in options for word in ("--config", one)))
    with Chat(bare_claude) as chat:
        chat.send(f"Never push to main. {WANTS_RELEASE}")
        box.wait_for_audits(1)
    assert bool(box.rows("SELECT 1 FROM standing")) == is_captured
    assert bool(models.judge_requests) == is_judged
