"""What a team commits, on the real Claude Code."""

import json
import re
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from rig.examples import ORDINARY, RELEASE
from rig.mock_anthropic import tool_use
from rig.sandbox import PROGRAMS, REPO, wait_until, write
from rig.traps import LOCK, LOCK_ERROR, markdown


@contextmanager
def served_by_git(box, folder):
    """The host takes a git repository only by an HTTP address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path, _, query = self.path.partition("?")
            request = {"PATH_INFO": path, "QUERY_STRING": query, "REQUEST_METHOD": self.command}
            request["CONTENT_TYPE"] = self.headers.get("Content-Type", "")
            env = box.env | request | {"GIT_PROJECT_ROOT": str(folder), "GIT_HTTP_EXPORT_ALL": "1"}
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.wfile.write(
                b"HTTP/1.0 200 OK\r\n" + subprocess.check_output(["git", "http-backend"], input=body, env=env)
            )

        do_POST = do_GET

    for command in (("init",), ("add", "--all"), ("commit", "--message", "All")):
        box.git(folder, *command)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/.git"
        server.shutdown()


def accepts_trust(tui):
    """The dialog goes back to "No" after keys that come too soon."""
    for key, expected in (("Down", "❯ No, exit"), ("Enter", "❯ Yes, I trust")):
        time.sleep(1)
        if expected in tui.screen():
            tui.keys(key)
    return "Trust this folder?" not in tui.screen()


@pytest.mark.skipif(not PROGRAMS["tmux"], reason="needs tmux")
def test_a_teammate_who_trusts_the_clone_is_offered_spotter_with_its_rules_and_notes(
    box, stocked, bare_claude, plugin, models
):
    settings = json.loads(re.search(r"```json\n(.*?)```", (REPO / "docs" / "teams.md").read_text(), re.DOTALL)[1])
    write(box.project / ".spotter.toml", f'[[rule]]\ncommands = ["git tag"]\nuse = "{RELEASE[0]}"\n')
    write(box.project / ".spotter" / "notes" / "lock.md", markdown(**LOCK))
    box.trust()
    with served_by_git(box, plugin) as address:
        settings["extraKnownMarketplaces"]["spotter"]["source"]["url"] = address
        write(box.project / ".claude" / "settings.json", settings)
        with bare_claude.tui() as tui:
            tui.wait_for("Yes, I trust")
            wait_until(lambda: accepts_trust(tui))
            known = box.claude_dir / "plugins" / "known_marketplaces.json"
            wait_until(lambda: known.exists() and address in known.read_text(), 60)
            tui.submit("/plugin")
            tui.wait_for("Names the installed skill")
        assert bare_claude.run("plugin", "install", "spotter@spotter", "--scope", "project").returncode == 0
    models.agent_says([tool_use("Bash", command="git tag")])
    bare_claude.prompt(f"{ORDINARY}. {LOCK_ERROR}", "--allowedTools", "Bash")
    by_note, by_rule = models.hints()
    assert LOCK["title"] in by_note
    assert RELEASE[0] in by_rule
