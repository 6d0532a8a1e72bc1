import re
import subprocess

from rig.chat import Chat
from rig.examples import ORDINARY, TICKET
from rig.mock_anthropic import tool_use
from rig.sandbox import wait_until, write
from spotter.command_line import command


def test_it_says_once_that_it_is_ready_with_every_tool_counted(box, claude, stocked):
    box.remove_spotter_home()
    box.add_server("tracker", box.scripted_server(TICKET))
    with Chat(claude) as chat:
        wait_until(lambda: chat.send(ORDINARY) and chat.notices)
        chat.send(ORDINARY)
    with Chat(claude) as later:
        later.send(ORDINARY)
    (notice,) = chat.notices + later.notices
    assert "ready, with 5 tools" in notice
    assert "/spotter:history" in notice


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
