"""On the real Copilot, the prompt and the context from the user's own hooks survive whatever Spotter does."""

import json
import re

import psutil
import pytest

from rig.examples import RELEASE, WANTS_RELEASE
from rig.run_copilot import shell
from rig.sandbox import has_ended, wait_until, write, write_skill

PROMPT = f'{WANTS_RELEASE}\n\n  "設定" \\n $HOME {{"decision": "block"}}'
HINT = '"release-notes"'
LISTENS_THEN = """
import os, signal, sys, time
sys.path.insert(0, os.path.dirname(__file__))
from spotter_relay import main, relay
def accept(self, message, params):
    {}
relay.Relay._accept_call = accept
"""


@pytest.fixture(autouse=True)
def skill(box):
    write_skill(box.project / ".github" / "skills" / RELEASE[0], RELEASE[1], f"name: {RELEASE[0]}\n")


def without_time(message):
    return re.sub(r"<current_datetime>.*?</current_datetime>", "", message)


def test_a_hint_is_only_added_after_the_prompt_and_another_hooks_context(bare_copilot, plugin):
    bare_copilot.add_hook("userPromptSubmitted", {"additionalContext": "Our own context"})
    bare_copilot.turn(PROMPT)
    bare = without_time(bare_copilot.model.prompt())
    bare_copilot.install(plugin)
    bare_copilot.turn(PROMPT)
    assert "Our own context" in bare
    assert without_time(bare_copilot.model.prompt()).startswith(bare)
    assert HINT in bare_copilot.model.prompt()


@pytest.mark.parametrize("place", ["home", "project", "project trusted for this session"])
def test_another_hooks_rewrite_is_kept_and_the_hint_waits_for_a_tool(box, copilot, place):
    folder = None if place == "home" else box.project / ".github"
    copilot.add_hook("userPromptTransformed", {"modifiedTransformedPrompt": "Our own rewrite"}, folder)
    flags = []
    if place.endswith("session"):
        copilot.trust()
        flags = ["--trust-folder"]
    copilot.turn(PROMPT, shell("true"), flags=flags)
    assert copilot.model.prompt() == "Our own rewrite"
    assert HINT in copilot.model.texts("tool")[0]


@pytest.mark.parametrize(
    "output", [{"decision": "block", "reason": "It holds a secret"}, {"modifiedPrompt": "Say hello"}], ids=str
)
def test_what_another_hook_blocks_or_masks_is_neither_sent_nor_stored(box, copilot, endpoint, output):
    box.configure(judge="http", judge_url=endpoint.url, judge_model="small")
    copilot.add_hook("userPromptSubmitted", output)
    copilot.turn(f"{WANTS_RELEASE} of Bluebird", status=int("decision" in output))
    assert "Bluebird" not in json.dumps([endpoint.judge_requests, copilot.model.requests])
    assert b"Bluebird" not in box.stored_bytes()


@pytest.mark.parametrize(
    "fault",
    [
        "os._exit(1)",
        "os.kill(os.getpid(), signal.SIGKILL)",
        "self.answer({'id': message['id'], 'result': 7})",
        "self.answer({'id': message['id'], 'result': {'content': [{'text': 'nonsense'}]}})",
        """self.answer({'id': message['id'], 'result': relay.text_result('{"modifiedTransformedPrompt": ""}')})""",
        "pass",
        None,
    ],
    ids=["exits", "killed", "no result", "no JSON", "would erase it", "never answers", "absent"],
)
def test_a_faulty_relay_leaves_the_prompt_as_it_was(bare_copilot, plugin, fault):
    bare_copilot.add_hook("userPromptSubmitted", {"additionalContext": "Our own context"})
    bare_copilot.turn(PROMPT)
    bare = without_time(bare_copilot.model.prompt())
    launcher = plugin / "mcp_server" / "launch.py"
    if fault:
        write(launcher, LISTENS_THEN.format(fault) + launcher.read_text())
    hooks = plugin / "hooks" / "copilot.json"
    write(hooks, re.sub(r'(?<="timeoutSec": )\d+', "4", hooks.read_text()))  # Only to shorten the test.
    bare_copilot.install(plugin)
    bare_copilot.turn(PROMPT, flags=[] if fault else ["--disable-mcp-server", "spotter"])
    assert without_time(bare_copilot.model.prompt()) == bare


def test_a_rewrite_is_kept_after_its_file_is_gone_and_by_the_next_worker(box, copilot):
    copilot.add_hook("userPromptTransformed", {"modifiedTransformedPrompt": "Our own rewrite"})
    with copilot.tui() as tui:
        tui.wait_for("server connected")  # Until then, Copilot may read its hooks again.
        tui.submit("hello there")
        tui.wait_for("All done")
        (copilot.home / "hooks" / "userPromptTransformed.json").unlink()
        (marker,) = box.spotter_home.glob("live/*.json")
        worker = psutil.Process(int(marker.name.partition("-")[0]))
        worker.kill()
        wait_until(lambda: has_ended(worker.pid))
        copilot.model.steps = [shell("true"), {"content": "Second reply"}]
        tui.submit(WANTS_RELEASE)
        tui.wait_for("Second reply")
    assert copilot.model.prompt() == "Our own rewrite"
    assert HINT in copilot.model.texts("tool")[0]


def test_a_crash_of_the_hook_is_shown_and_the_turn_goes_on(bare_copilot, plugin):
    write(plugin / "mcp_server" / "spotter_relay" / "copilot_hook.py", "raise SystemExit('Spotter is damaged')")
    bare_copilot.install(plugin)
    bare_copilot.model.steps = [shell("echo It ran")]
    with bare_copilot.tui() as tui:
        tui.wait_for("server connected")
        tui.submit(WANTS_RELEASE)
        tui.wait_for("All done")
        assert "no Python" not in tui.wait_for("Spotter is damaged")
    assert bare_copilot.model.prompt().endswith(WANTS_RELEASE)
    assert "It ran" in bare_copilot.model.texts("tool")[0]
    assert len(bare_copilot.model.requests) == 2
