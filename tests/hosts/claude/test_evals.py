"""The suite for `claude plugin eval` runs. The scripted agent follows every hint, so its scores mean nothing."""

import re
import sys

from rig.mock_anthropic import tool_use
from rig.models import verdict
from rig.sandbox import FILE_PROGRAMS, write
from spotter_relay.environment import Environment


def test_the_two_arms_differ_by_spotters_hint(box, bare_claude, plugin, models):
    def follow_the_hint(request):
        hinted = re.findall(r'skill "(.+?)"', "".join(models.hints(request)))
        return [tool_use("Skill", skill=hinted[0])] if hinted and "tool_result" not in request.text else "ok"

    models.agent = follow_the_hint
    models.judge = lambda document: verdict() if document["prompt"].isascii() else verdict("incident-postmortem")
    for name, path in FILE_PROGRAMS.items():
        (box.bin / name).symlink_to(path)
    # What `make evals` prepares, with this Python in place of a new environment.
    prepared = plugin.parent / "home"
    environment = Environment(prepared)
    write(environment.python, f'#!/bin/sh\nexec "{sys.executable}" "$@"\n').chmod(0o755)
    write(environment.folder / "ready", "")
    (environment.folder / "lib64").symlink_to(environment.python.parent)  # A real one has such a link.
    flags = ("--scaffold", "--allow-real-servers", "--no-publish", "--threshold", "0", "--trust-plugin", "--runs", "1")
    done = bare_claude.run("plugin", "eval", str(plugin), *flags, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    scores = {name: rest for name, *rest in re.findall(r"^([\w-]+) +(\d\.\d\d) +(\d\.\d\d)", done.stdout, re.MULTILINE)}
    assert len(scores) == len(list(plugin.glob("evals/*/case.yaml")))
    assert scores["outage-in-japanese"] == ["1.00", "0.00"], done.stdout
    assert scores["plain-question"] == scores["shared-word"] == ["1.00", "1.00"]
