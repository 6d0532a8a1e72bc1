"""The history of a day with Spotter on agrees with what the live audit found."""

import pytest

from rig.chat import Chat
from rig.examples import MAYBE_RELEASE, MIGRATION, ORDINARY, POSTMORTEM, RELEASE, WANTS_MIGRATION, WANTS_RELEASE
from rig.mock_anthropic import tool_use
from rig.mock_responses import shell
from rig.sandbox import write_skill

pytestmark = pytest.mark.usefixtures("nothing_is_new")


def states(history):
    return {tool["id"]: tool["state"] for tool in history["tools"]}


def missed(history):
    return [(miss["tool"], miss["source"], miss["excerpt"]) for miss in history["missed"]]


@pytest.mark.usefixtures("stocked")
def test_on_claude_code(box, claude, claude_on_path, models):
    box.configure(wait="always", wait_seconds=8)
    with Chat(claude) as chat:
        models.judge_picks()
        chat.send(WANTS_MIGRATION)  # Local ranking is sure, and the judge refuses.
        models.judge_picks(RELEASE[0])
        chat.send(MAYBE_RELEASE)  # Only the judge sees the need, and the agent passes over its hint.
        models.judge_picks(POSTMORTEM[0])
        models.agent_says([tool_use("Skill", skill=POSTMORTEM[0])])
        chat.send("Write up what went wrong in Tuesday's outage")
    paid_for = len(models.judge_requests)

    history = box.cli_json("history", "--judge")
    assert len(models.judge_requests) == paid_for
    assert missed(history) == [(RELEASE[0], "judge", MAYBE_RELEASE)]
    expected = {RELEASE[0]: "skipped", POSTMORTEM[0]: "used", MIGRATION[0]: "never_needed"}
    assert states(history).items() >= expected.items()
    assert history["groups"][0]["never_needed"] == [MIGRATION[0]]


def test_on_codex(box, codex, codex_models):
    box.configure(wait="always", wait_seconds=8)
    files = {name: write_skill(box.project / ".agents" / "skills" / name, text) for name, text in (RELEASE, MIGRATION)}
    codex_models.judge_picks()
    codex.turn(WANTS_RELEASE)
    codex_models.judge_picks(RELEASE[0])
    codex.turn(MAYBE_RELEASE, resume=True)
    codex_models.judge_picks(MIGRATION[0])
    codex_models.agent_says(shell(f"cat {files[MIGRATION[0]]}"))
    codex.turn(WANTS_MIGRATION, resume=True)
    codex_models.judge_picks()
    codex.turn(ORDINARY, resume=True)

    history = box.cli_json("history")
    assert missed(history) == [(RELEASE[0], "judge", MAYBE_RELEASE)]
    assert states(history) == {RELEASE[0]: "skipped", MIGRATION[0]: "used"}
