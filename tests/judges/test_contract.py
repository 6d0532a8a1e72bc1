"""What every judge must do, through its real binary against a scripted API."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig.examples import DEPLOY
from rig.judges import RIGS
from rig.sandbox import wait_until, write, write_skill
from spotter.judges import JUDGES
from spotter.judges.base import JudgeError


@pytest.fixture(params=JUDGES)
def backend(request, box, ask_judge):
    rig = RIGS[request.param](box, request.getfixturevalue)
    rig.ask = lambda prompt="ship it", seconds=15: ask_judge(
        request.param, prompt, judge_timeout=seconds, **rig.settings
    )
    return rig


def failure_of(backend, **options):
    with pytest.raises(JudgeError) as caught:
        backend.ask(**options)
    return caught.value.failure


def test_it_answers_and_the_prompt_pulls_nothing_in(box, backend):
    write_skill(box.home / ".agents" / "skills" / "private", "PULLED IN")
    prompt = f"$private @{write(box.project / 'secret', 'PULLED IN')} 設定"
    backend.api.judge_picks("deploy", "invented")
    verdict = backend.ask(prompt)
    assert (list(verdict.picks), verdict.usage.input_tokens) == ([DEPLOY], 100)
    (request,) = backend.api.judge_requests
    assert backend.document(request)["prompt"] == prompt
    assert "PULLED IN" not in json.dumps(backend.body(request))
    assert not any(box.home.glob(".c*/[ps]*/**/*.jsonl"))


@pytest.mark.parametrize(
    ("status", "failure"),
    [(401, "logged_out"), (403, "no_access"), (429, "rate_limited"), (529, "overloaded"), (400, "unavailable")],
)
def test_api_errors_are_told_apart(backend, status, failure):
    backend.api.judge = lambda _: backend.error(status)
    assert failure_of(backend) == failure


def test_low_credit_and_a_refusal_are_told_apart(backend):
    backend.api.judge = lambda _: backend.out_of_credit
    assert failure_of(backend) == "no_credit"
    backend.api.judge = lambda _: backend.refusal
    assert failure_of(backend) == "refused"


def test_prose_and_invented_ids_are_unreadable(backend):
    for answer in (backend.prose("You should deploy."), backend.verdict("invented")):
        backend.api.judge = lambda _, answer=answer: answer
        assert failure_of(backend) == "unreadable"


def test_silence_times_out_and_a_missing_binary_is_unavailable(box, backend):
    backend.api.judge_may_answer.clear()
    assert failure_of(backend, seconds=1) == "timed_out"
    backend.make_unreachable()
    assert failure_of(backend) == "unavailable"


def test_no_question_sees_the_one_before(backend):
    for prompt in ("FIRST PROMPT", "second", "third"):
        backend.ask(prompt)
    bodies = [json.dumps(backend.body(request)) for request in backend.api.judge_requests]
    assert ["FIRST PROMPT" in body for body in bodies] == [True, False, False]


def test_questions_may_overlap(backend):
    backend.api.judge_may_answer.clear()
    backend.api.judge_picks("deploy")
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(backend.ask) for _ in range(2)]
        wait_until(lambda: len(backend.api.judge_requests) == 2)
        backend.api.judge_may_answer.set()
    assert [list(call.result().picks) for call in calls] == [[DEPLOY], [DEPLOY]]


def test_a_silent_judge_gets_only_three_calls_at_once(backend):
    backend.api.judge_may_answer.clear()
    with ThreadPoolExecutor() as pool:
        calls = [pool.submit(backend.ask, seconds=15) for _ in range(3)]
        wait_until(lambda: len(backend.api.judge_requests) == 3)
        assert [failure_of(backend) for _ in range(6)] == ["busy"] * 6
        backend.api.judge_may_answer.set()
    assert [call.result().picks for call in calls] == [{}] * 3
