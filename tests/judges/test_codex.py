"""The real `codex exec`, against a scripted API."""

import pytest

from spotter.judges import codex
from spotter.judges.protocol import JudgeError
from spotter.judges.verdict import consult
from spotter.model import Request, Tool
from spotter.settings import Settings

TOOL = Tool("deploy", "skill", "deploy", "Deploys the app")


def test_options_that_a_later_codex_rejects_are_dropped(bare_codex, codex_models, monkeypatch):
    retired = [("--disable", "retired_feature"), ("-c", "retired_key=1"), ("-c", "skills.retired_too=1")]
    monkeypatch.setattr(codex, "_SMALL_REQUEST", codex._SMALL_REQUEST + retired)
    judge = codex.CodexJudge("codex-cli", Settings(codex_cli_model="gpt-6-sol", codex_cli_reasoning_effort="high"))
    assert consult(judge, Request("p"), [TOOL], 60).picks == {}
    assert (codex_models.requests[0]["model"], codex_models.requests[0]["reasoning"]["effort"]) == ("gpt-6-sol", "high")


def test_an_option_that_isolates_the_judge_is_never_dropped(bare_codex, codex_models, monkeypatch):
    monkeypatch.setattr(codex, "_NO_REACH", [*codex._NO_REACH, ("--disable", "retired_feature")])
    with pytest.raises(JudgeError, match="rejects `--disable retired_feature`"):
        consult(codex.CodexJudge("codex-cli", Settings()), Request("p"), [TOOL], 60)
    assert codex_models.requests == []
