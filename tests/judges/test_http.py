"""The judge at an OpenAI-compatible endpoint."""

import socket
import threading
import time
from contextlib import nullcontext, suppress
from functools import partial

import anyio
import pytest

from rig.chat import Chat
from rig.examples import DEPLOY, MAYBE_RELEASE
from rig.mock_anthropic import ApiError
from rig.mock_chat import completion
from rig.models import verdict
from rig.sandbox import write
from spotter.judges.base import JudgeError, Question
from spotter.judges.http import HttpJudge
from spotter.settings import Settings


@pytest.fixture
def ask(ask_judge, endpoint):
    return partial(ask_judge, "http", judge_url=endpoint.url, judge_model="small")


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions"])
def test_the_address_may_be_written_in_any_usual_way(ask, endpoint, ending):
    assert ask(judge_url=endpoint.url + ending).way == "http"


def test_it_sends_only_the_key_that_is_named(ask, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not for this endpoint")
    ask()
    with pytest.raises(JudgeError, match="judge_key_variable"):
        ask(judge_key_variable="GATEWAY_KEY")
    monkeypatch.setenv("GATEWAY_KEY", "secret\n")
    ask(judge_key_variable="GATEWAY_KEY")
    assert endpoint.keys == [None, "Bearer secret"]


OPTIONS = {"reasoning_effort", "temperature", "max_tokens", "response_format"}


def test_it_asks_for_no_thinking(ask, endpoint):
    ask()
    assert endpoint.judge_requests[0]["reasoning_effort"] == "none"


@pytest.mark.parametrize("option", sorted(OPTIONS))
def test_a_refused_option_alone_is_left_out_from_then_on(ask, endpoint, option):
    endpoint.judge = lambda request: ApiError(400, f"Unknown: {option}") if option in request else verdict("deploy")
    assert [list(ask().picks) for _ in range(2)] == [[DEPLOY], [DEPLOY]]
    assert [OPTIONS - request.keys() for request in endpoint.judge_requests] == [set(), {option}, {option}]


def test_the_schema_goes_last_if_the_endpoint_does_not_say_what_it_refuses(ask, endpoint):
    endpoint.judge = lambda request: ApiError(400) if "max_tokens" in request else verdict("deploy")
    assert list(ask().picks) == [DEPLOY]
    assert "response_format" in endpoint.judge_requests[-1]
    ask()
    assert OPTIONS - endpoint.judge_requests[-1].keys() == {"max_tokens"}


@pytest.mark.parametrize(
    "reply", [completion("", "length"), completion(None, "length"), completion(f"<think>Perhaps {verdict('deploy')}")]
)
def test_unfinished_thinking_is_no_verdict(ask, endpoint, reply):
    endpoint.judge = lambda request: reply
    with pytest.raises(JudgeError, match="without thinking"):
        ask()


@pytest.mark.parametrize(("tokens_read", "was_cut"), [(2050, True), (4096, True), (3300, False), (0, False)])
def test_a_context_that_drops_the_instructions_is_noticed(endpoint, tokens_read, was_cut):
    endpoint.judge = lambda request: completion(verdict(), prompt_tokens=tokens_read)
    judge = HttpJudge(Settings(judge_url=endpoint.url, judge_model="small"), None, None)
    with pytest.raises(JudgeError, match="OLLAMA_CONTEXT_LENGTH") if was_cut else nullcontext():
        assert anyio.run(judge.ask, Question("word " * 600, {}, "word " * 2000, "user_input")).text == verdict()


def test_a_wait_that_the_endpoint_asks_for_is_passed_on(ask, endpoint):
    endpoint.judge = lambda request: ApiError(429, headers={"retry-after": "90"})
    with pytest.raises(JudgeError, match="a wait of about 90 s"):
        ask()


def test_headers_that_drip_do_not_escape_the_timeout(ask):
    def drip():
        with suppress(OSError), server.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nX-Endless: ")
            while True:
                connection.sendall(b"x")
                time.sleep(0.1)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=drip, daemon=True).start()
        with pytest.raises(JudgeError, match="timed out after 1 s"):
            ask(judge_url=f"http://127.0.0.1:{server.getsockname()[1]}/v1", judge_timeout=1)


def test_a_models_thinking_is_passed_over(ask, endpoint):
    endpoint.judge = lambda request: '<think>{"tools": []}? No.</think>' + verdict("deploy")
    assert list(ask().picks) == [DEPLOY]


def test_missing_settings_are_named(ask):
    with pytest.raises(JudgeError, match=r"judge_url = .* and judge_model"):
        ask(judge_model="")


def test_it_judges_a_conversation(box, stocked, claude, models, endpoint):
    box.configure(judge="http", judge_url=endpoint.url, judge_model="small")
    endpoint.judge_picks("release-notes")
    with Chat(claude) as chat:
        chat.send(MAYBE_RELEASE)
    assert "release-notes" in models.hints()[0]
    assert models.judge_requests == []


def test_a_project_cannot_choose_the_endpoint(box, stocked, claude, endpoint):
    env = {"SPOTTER_AUDITOR_BACKEND": "http", "SPOTTER_JUDGE_URL": endpoint.url, "SPOTTER_JUDGE_MODEL": "small"}
    write(box.project / ".claude" / "settings.json", {"env": env})
    with Chat(claude) as chat:
        chat.send(MAYBE_RELEASE)
    assert endpoint.judge_requests == []
    assert "only your own may choose the http judge" in chat.notices[0]


def test_a_filtered_prompt_is_sent_once_and_counts_as_a_refusal(ask, endpoint):
    endpoint.judge = lambda request: ApiError(400, {"code": "content_filter", "param": "prompt"})
    with pytest.raises(JudgeError, match="declined"):
        ask()
    assert len(endpoint.judge_requests) == 1


@pytest.mark.parametrize(("code", "failure"), [(429, "rate_limited"), ("402", "no_credit"), (None, "unavailable")])
def test_an_error_inside_a_200_is_that_error(ask, endpoint, code, failure):
    endpoint.judge = lambda request: {"error": {"code": code, "message": "Slow down"}}
    with pytest.raises(JudgeError) as raised:
        ask()
    assert raised.value.failure == failure


def test_every_option_that_was_refused_by_name_stays_out_and_the_limit_is_renamed(ask, endpoint):
    def judge(request):
        if "max_tokens" in request:
            return ApiError(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return ApiError(400, "Unsupported value: 'temperature'") if "temperature" in request else verdict("deploy")

    endpoint.judge = judge
    assert [list(ask().picks) for _ in range(2)] == [[DEPLOY], [DEPLOY]]
    assert ["max_completion_tokens" in request for request in endpoint.judge_requests] == [False, True, True, True]


def test_content_may_come_in_parts(ask, endpoint):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": verdict()}]}
    endpoint.judge = lambda request: completion([thinking, {"type": "text", "text": verdict("deploy")}])
    assert list(ask().picks) == [DEPLOY]


def test_an_endpoint_that_is_too_slow_is_told_once(box, stocked, claude, endpoint):
    box.configure(judge="http", judge_url=endpoint.url, judge_model="small", judge_timeout=1)
    endpoint.judge_may_answer.clear()
    with Chat(claude) as chat:
        for _ in range(3):
            chat.send(MAYBE_RELEASE)
    assert ["faster judge_model" in notice for notice in chat.notices if "timed out" in notice] == [True]


def test_an_endpoint_that_answers_only_after_each_turn_is_told_once(box, stocked, claude, models, endpoint):
    box.configure(judge="http", judge_url=endpoint.url, judge_model="small")
    endpoint.judge = lambda request: time.sleep(4) or verdict()
    models.agent = lambda request: time.sleep(0.5) or "ok"  # The judge is not asked about a turn that is already over.
    with Chat(claude) as chat:
        for turn in range(1, 6):
            chat.send(MAYBE_RELEASE)
            box.wait_for_audits(2 * turn)
    assert ["faster judge_model" in notice for notice in chat.notices if "takes about 4 s" in notice] == [True]
