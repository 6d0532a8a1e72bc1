"""The real Codex, against a scripted API."""

import pytest

from rig.mock_responses import HttpError
from spotter.judges import codex
from spotter.judges.protocol import JudgeError


def test_the_app_server_answers_without_the_users_costly_choices(bare_codex, codex_models, ask_judge):
    bare_codex.configure('service_tier = "fast"\nmodel_verbosity = "high"\nmodel_reasoning_effort = "xhigh"')
    assert ask_judge("codex-cli").way == "process"
    (request,) = codex_models.requests
    assert request.get("service_tier") in (None, "default")
    assert (request["text"]["verbosity"], request["reasoning"]["effort"]) == ("low", "low")


def test_a_server_added_while_it_waits_is_not_started(box, bare_codex, ask_judge):
    ask_judge("codex-cli")
    bare_codex.configure(box.server_table("late", "tool"))
    assert [ask_judge("codex-cli").way for _ in range(2)] == ["process", "process"]
    assert box.server_starts() == []


def test_a_key_that_only_exec_reads_is_used(bare_codex, ask_judge, monkeypatch):
    monkeypatch.setenv("CODEX_API_KEY", "dummy")
    assert ask_judge("codex-cli").way == "process-per-call"


def test_options_that_a_later_codex_rejects_are_dropped(bare_codex, codex_models, ask_judge, monkeypatch):
    retired = [("--disable", "retired_feature"), ("-c", "retired_key=1"), ("-c", "skills.retired_too=1")]
    monkeypatch.setattr(codex, "_SMALL_REQUEST", codex._SMALL_REQUEST + retired)
    assert ask_judge("codex-cli", codex_cli_model="gpt-6-sol", codex_cli_reasoning_effort="high").picks == {}
    assert (codex_models.requests[0]["model"], codex_models.requests[0]["reasoning"]["effort"]) == ("gpt-6-sol", "high")


@pytest.mark.parametrize("option", [("--disable", "retired_feature"), ("-c", "retired_key=1")])
def test_an_option_that_isolates_the_judge_is_never_dropped(bare_codex, codex_models, ask_judge, monkeypatch, option):
    monkeypatch.setattr(codex, "_NO_REACH", [*codex._NO_REACH, option])
    with pytest.raises(JudgeError, match=f"rejects `{option[0]} retired_"):
        ask_judge("codex-cli")
    assert codex_models.requests == []


@pytest.mark.parametrize(("status", "failure", "requests"), [(500, "unavailable", 5), (401, "logged_out", 1)])
def test_an_error_is_named_before_codex_starts_over(bare_codex, codex_models, ask_judge, status, failure, requests):
    codex_models.judge = lambda request: HttpError(status, {"message": "No."})
    with pytest.raises(JudgeError) as raised:
        ask_judge("codex-cli")
    assert (raised.value.failure, len(codex_models.requests)) == (failure, requests)
