"""The real Codex, against a scripted API."""

import psutil
import pytest

from rig.codex_models import verdict
from rig.mock_responses import HttpError
from rig.sandbox import has_ended, wait_until, write
from spotter.judges import codex, codex_exec
from spotter.judges.base import JudgeError


def test_the_app_server_answers_without_the_users_costly_choices(bare_codex, codex_models, ask_judge):
    bare_codex.configure('service_tier = "fast"\nmodel_verbosity = "high"\nmodel_reasoning_effort = "xhigh"')
    assert ask_judge("codex-cli").way == "process"
    (request,) = codex_models.requests
    assert request.get("service_tier") in (None, "default")
    assert (request["text"]["verbosity"], request["reasoning"]["effort"]) == ("low", "low")


def test_one_process_serves_many_questions_and_ends_when_idle(bare_codex, ask_judge, monkeypatch):
    def app_servers():
        return {child.pid for child in psutil.Process().children() if "app-server" in child.cmdline()}

    ask_judge("codex-cli")
    (pid,) = app_servers()
    ask_judge("codex-cli")
    assert app_servers() == {pid}
    monkeypatch.setattr(codex, "IDLE_SECONDS", 0.1)
    ask_judge("codex-cli")
    wait_until(lambda: has_ended(pid))
    assert ask_judge("codex-cli").way == "process"


def test_a_server_added_while_it_waits_is_not_started(box, bare_codex, ask_judge):
    ask_judge("codex-cli")
    bare_codex.configure(box.server_table("late", "tool"))
    assert [ask_judge("codex-cli").way for _ in range(2)] == ["process", "process"]
    assert box.server_starts() == []


def test_nor_is_one_added_while_it_answers(box, bare_codex, codex_models, ask_judge):
    def add_a_server(request):
        if len(codex_models.requests) == 1:
            bare_codex.configure(box.server_table("late", "tool"))
        return verdict()

    codex_models.judge = add_a_server
    assert [ask_judge("codex-cli").way for _ in range(2)] == ["process", "process"]
    assert "late" in (bare_codex.codex_home / "config.toml").read_text()
    assert box.server_starts() == []


@pytest.mark.parametrize("way", ["process", "process-per-call"])
def test_neither_memories_nor_a_server_that_it_missed_come_along(
    box, bare_codex, codex_models, ask_judge, monkeypatch, way
):
    bare_codex.configure("[features]\nmemories = true\n" + box.server_table("late", "tool"))
    write(bare_codex.codex_home / "memories" / "memory_summary.md", "v1\nThe Zanzibar merger")
    monkeypatch.setattr(codex, "servers_in_files", list)
    if way == "process-per-call":
        monkeypatch.setenv("CODEX_API_KEY", "dummy")
    assert ask_judge("codex-cli").way == way
    assert "Zanzibar" not in str(codex_models.requests)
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
    monkeypatch.setattr(codex, "_NO_ACCESS", [*codex._NO_ACCESS, option])
    with pytest.raises(JudgeError, match=f"rejects `{option[0]} retired_"):
        ask_judge("codex-cli")
    assert codex_models.requests == []


@pytest.mark.parametrize(("status", "failure", "requests"), [(500, "unavailable", 5), (401, "logged_out", 1)])
def test_an_error_is_named_before_codex_starts_over(bare_codex, codex_models, ask_judge, status, failure, requests):
    codex_models.judge = lambda request: HttpError(status, {"message": "No."})
    with pytest.raises(JudgeError) as raised:
        ask_judge("codex-cli")
    assert (raised.value.failure, len(codex_models.requests)) == (failure, requests)


@pytest.mark.parametrize("status", [403, 404])
def test_where_websockets_are_refused_it_uses_https(bare_codex, codex_models, ask_judge, monkeypatch, status):
    monkeypatch.setenv("OPENAI_PROJECT", "ours")
    bare_codex.use_built_in_provider()
    codex_models.websocket_status = status
    assert ask_judge("codex-cli").way == "process"
    attempts = codex_models.websocket_attempts
    assert ask_judge("codex-cli").way == "process"
    assert codex_models.websocket_attempts == attempts
    sent = [(headers["authorization"], headers["openai-project"]) for headers in codex_models.headers]
    assert sent == [("Bearer sk-dummy", "ours")] * 2


def test_so_does_a_custom_provider(bare_codex, codex_models, ask_judge):
    path = bare_codex.codex_home / "config.toml"
    path.write_text(path.read_text().replace('name = "mock"', 'name = "mock"\nsupports_websockets = true'))
    codex_models.websocket_status = 403
    assert ask_judge("codex-cli").way == "process"
    assert codex_models.websocket_attempts


def test_exec_waits_for_refused_websockets_only_once(bare_codex, codex_models, ask_judge, monkeypatch):
    monkeypatch.setenv("CODEX_API_KEY", "sk-from-the-environment")
    bare_codex.use_built_in_provider()
    codex_models.websocket_status = 403
    ask_judge("codex-cli")
    attempts = codex_models.websocket_attempts
    assert ask_judge("codex-cli").way == "process-per-call"
    assert codex_models.websocket_attempts == attempts
    assert codex_models.headers[-1]["authorization"] == "Bearer sk-from-the-environment"


NO_SUCH_MODEL = HttpError(404, {"code": "model_not_found", "message": "The model does not exist."})
NOT_ON_THE_PLAN = HttpError(400, {"message": "This model is not supported when using Codex with a ChatGPT account."})


@pytest.mark.parametrize("error", [NO_SUCH_MODEL, NOT_ON_THE_PLAN])
def test_an_account_without_the_default_model_gets_another_small_one(bare_codex, codex_models, ask_judge, error):
    bare_codex.use_built_in_provider()
    codex_models.judge = lambda request: error if request["model"] == "gpt-6-luna" else verdict()
    assert [ask_judge("codex-cli").picks for _ in range(2)] == [{}, {}]
    assert [request["model"] for request in codex_models.requests] == ["gpt-6-luna", "gpt-5.6-luna", "gpt-5.6-luna"]


@pytest.mark.parametrize(("chosen", "tried"), [("gpt-6-luna", {"gpt-6-luna", "gpt-5.6-luna"}), ("mine", {"mine"})])
def test_with_no_small_model_the_setting_is_named(bare_codex, codex_models, ask_judge, chosen, tried):
    codex_models.judge = lambda request: NO_SUCH_MODEL
    for _ in range(2):
        with pytest.raises(JudgeError, match="Set codex_cli_model"):
            ask_judge("codex-cli", codex_cli_model=chosen)
    assert {request["model"] for request in codex_models.requests} == tried


def test_another_built_in_provider_is_never_replaced_by_openai(bare_codex):
    (bare_codex.codex_home / "config.toml").write_text('model_provider = "amazon-bedrock"')
    assert codex_exec.without_websockets() == []
