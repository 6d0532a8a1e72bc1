"""The judge at an OpenAI-compatible endpoint."""

from functools import partial

import pytest

from rig.chat import Chat
from rig.examples import DEPLOY, MAYBE_RELEASE
from rig.mock_anthropic import ApiError
from rig.models import verdict
from rig.sandbox import write
from spotter.judges.protocol import JudgeError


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


def test_an_endpoint_that_rejects_the_options_is_asked_plainly_from_then_on(ask, endpoint):
    endpoint.judge = lambda request: ApiError(400) if "response_format" in request else verdict("deploy")
    assert [list(ask().picks) for _ in range(2)] == [[DEPLOY], [DEPLOY]]
    assert len(endpoint.judge_requests) == 3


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
