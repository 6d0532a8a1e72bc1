"""The suite for `claude plugin eval` runs. The scripted agent follows every hint, so its scores mean nothing."""

import re
import subprocess
import sys

from rig.mock_anthropic import tool_use
from rig.models import verdict
from rig.sandbox import FILE_PROGRAMS, write
from spotter_relay.environment import Environment


def test_the_two_arms_differ_by_spotters_hint(box, bare_claude, plugin, models):
    def follow_the_hint(request):
        hinted = re.findall(r'skill "(.+?)"', "".join(models.hints(request)))
        return [tool_use("Skill", skill=hinted[0])] if hinted and "tool_result" not in request.text else "ok"

    def judge(document):
        if not document["prompt"].isascii():
            return verdict("incident-postmortem")
        picks = {"for the future": "team-memory", "ship 2.4": "database-migration", "tuple": "release-notes"}
        return verdict(*(tool for words, tool in picks.items() if words in document["prompt"]))

    models.agent = follow_the_hint
    models.judge = judge
    for name, path in FILE_PROGRAMS.items():
        (box.bin / name).symlink_to(path)
    # What `make evals` prepares, with this Python in place of a new environment.
    prepared = plugin.parent / "home"
    environment = Environment(prepared)
    write(environment.python, f'#!/bin/sh\nexec "{sys.executable}" "$@"\n').chmod(0o755)
    write(environment.folder / "ready", "")
    (environment.folder / "lib64").symlink_to(environment.python.parent)  # A real one has such a link.
    flags = ("--scaffold", "--allow-real-servers", "--no-publish", "--threshold", "0", "--trust-plugin", "--runs", "1")
    result = box.root / "result.json"
    done = bare_claude.run("plugin", "eval", str(plugin), *flags, "--json", str(result), timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    report = subprocess.check_output([sys.executable, plugin / "evals" / "report.py", result], text=True)
    assert "With Spotter: right 2 of 5, wrong 1 of 5, needless 1 of 2" in report
    assert "Without: right 0 of 5, wrong 0 of 5, needless 0 of 2" in report
