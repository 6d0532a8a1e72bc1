import re
import subprocess

import pytest

from rig.chat import Chat
from rig.examples import ORDINARY, TICKET, WANTS_RELEASE
from rig.mock_anthropic import tool_use
from rig.sandbox import PROGRAMS, wait_until, write
from spotter.command_line import command

needs_tmux = pytest.mark.skipif(not PROGRAMS["tmux"], reason="needs tmux")


@needs_tmux
def test_it_says_once_that_it_is_ready_with_every_tool_counted(box, claude, stocked):
    box.remove_spotter_home()
    box.add_server("tracker", box.scripted_server(TICKET))
    with Chat(claude) as headless:
        wait_until(lambda: headless.send(ORDINARY) and box.rows("SELECT 1 FROM seen_tools"))
    with claude.tui() as tui:
        wait_until(lambda: tui.submit(ORDINARY) or "is ready" in tui.screen(), 60)
        tui.submit(WANTS_RELEASE)
        screen = tui.wait_for("suggested the release-notes")
    assert headless.notices == []
    assert screen.count("ready, with 5 tools") == 1
    assert "/spotter:history" in screen
    assert "draw on your plan" in " ".join(screen.split())


@needs_tmux
def test_a_headless_run_does_not_use_up_the_notice_that_the_budget_is_spent(box, claude, stocked):
    box.configure(judge_budget=0)
    with Chat(claude) as headless:
        headless.send(ORDINARY)
    assert "budget" in headless.notices[0]
    with claude.tui() as tui:
        tui.submit(ORDINARY)
        tui.wait_for("spent today's budget")


def test_the_agents_shell_has_the_command(claude, models, stocked):
    models.agent_says([tool_use("Bash", command="spotter db list")])
    claude.prompt(ORDINARY, "--allowedTools", "Bash")
    assert "incident-postmortem  skill" in str(models.agent_requests[-1].body["messages"])


def test_a_message_gives_a_command_that_runs(box):
    script = write(box.spotter_home / "bin" / "spotter", '#!/bin/sh\necho "ran $*"')
    script.chmod(0o700)
    line = re.fullmatch("`(.*)`", command("db list"))[1]
    assert subprocess.run(["sh", "-c", line], capture_output=True, check=True).stdout == b"ran db list\n"
    (box.bin / "spotter").symlink_to(script)
    assert command("db list") == "`spotter db list`"
