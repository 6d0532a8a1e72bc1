"""What every judge must do, through its real binary against a scripted API."""

import json
from types import SimpleNamespace

import pytest

from rig import codex_models as codex_rig
from rig import models as claude_rig
from rig.mock_anthropic import ApiError
from rig.mock_responses import HttpError, say
from rig.sandbox import write, write_skill
from spotter.judge import JUDGES, codex, codex_exec
from spotter.judge.protocol import JudgeError
from spotter.judge.verdict import consult
from spotter.model import Request, Tool
from spotter.settings import Settings

TOOL = Tool("deploy", "skill", "deploy", "Deploys the app")


@pytest.fixture(params=JUDGES)
def backend(request, box):
    def ask(prompt="ship it", seconds=60):
        return consult(JUDGES[request.param](Settings()), Request(prompt), [TOOL], seconds)

    if request.param == "haiku":
        request.getfixturevalue("claude_on_path")
        api = request.getfixturevalue("models")
        return SimpleNamespace(ask=ask, api=api, rig=claude_rig, prose=str, error=ApiError, body=lambda r: r.body)
    request.getfixturevalue("bare_codex")
    api = request.getfixturevalue("codex_models")
    return SimpleNamespace(
        ask=ask, api=api, rig=codex_rig, prose=say, error=lambda status: HttpError(status, {"message": "no"}), body=dict
    )


def failure_of(backend, **options):
    with pytest.raises(JudgeError) as caught:
        backend.ask(**options)
    return caught.value.failure


def test_it_answers_and_the_prompt_pulls_nothing_in(box, backend):
    write_skill(box.home / ".agents" / "skills" / "private", "PULLED IN")
    prompt = f"$private @{write(box.project / 'secret', 'PULLED IN')} 設定"
    backend.api.judge_picks("deploy", "invented")
    verdict = backend.ask(prompt)
    assert (list(verdict.picks), verdict.usage.input_tokens) == ([TOOL], 100)
    (request,) = backend.api.judge_requests
    assert backend.rig.judge_document(request)["prompt"] == prompt
    assert "PULLED IN" not in json.dumps(backend.body(request))
    assert not any(box.home.glob(".c*/[ps]*/**/*.jsonl"))


@pytest.mark.parametrize(("status", "failure"), [(401, "logged_out"), (429, "rate_limited"), (400, "unavailable")])
def test_api_errors_are_told_apart(backend, status, failure):
    backend.api.judge = lambda _: backend.error(status)
    assert failure_of(backend) == failure


def test_prose_and_invented_ids_are_unreadable(backend):
    for answer in (backend.prose("You should deploy."), backend.rig.verdict("invented")):
        backend.api.judge = lambda _, answer=answer: answer
        assert failure_of(backend) == "unreadable"


def test_silence_times_out_and_a_missing_binary_is_unavailable(box, backend):
    backend.api.judge_may_answer.clear()
    assert failure_of(backend, seconds=1) == "timed_out"
    for name in ("claude", "codex"):
        (box.bin / name).unlink(missing_ok=True)
    assert failure_of(backend) == "unavailable"


def test_options_that_a_later_codex_rejects_are_dropped(bare_codex, codex_models, monkeypatch):
    retired = [("--disable", "retired_feature"), ("-c", "retired_key=1"), ("-c", "skills.retired_too=1")]
    monkeypatch.setattr(codex, "_SMALL_REQUEST", codex._SMALL_REQUEST + retired)
    monkeypatch.setattr(codex_exec, "_rejected", set())
    judge = codex.CodexJudge(Settings(codex_cli_model="gpt-6-sol", codex_cli_reasoning_effort="high"))
    assert consult(judge, Request("p"), [TOOL], 60).picks == {}
    assert codex_exec._rejected == set(retired)
    assert (codex_models.requests[0]["model"], codex_models.requests[0]["reasoning"]["effort"]) == ("gpt-6-sol", "high")


def test_an_option_that_isolates_the_judge_is_never_dropped(bare_codex, codex_models, monkeypatch):
    monkeypatch.setattr(codex, "_NO_REACH", [*codex._NO_REACH, ("--disable", "retired_feature")])
    with pytest.raises(JudgeError, match="rejects `--disable retired_feature`"):
        consult(codex.CodexJudge(Settings()), Request("p"), [TOOL], 60)
    assert codex_models.requests == []
