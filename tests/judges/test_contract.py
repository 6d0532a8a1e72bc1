"""What every judge must do, through its real binary against a scripted API."""

import json

import pytest

from rig.judges import RIGS
from rig.sandbox import write, write_skill
from spotter.judges import JUDGES
from spotter.judges.owner import Judges
from spotter.judges.protocol import JudgeError
from spotter.model import Request, Tool
from spotter.settings import Settings

TOOL = Tool("deploy", "skill", "deploy", "Deploys the app")


@pytest.fixture(params=JUDGES)
def backend(request, box):
    rig, judges = RIGS[request.param](box, request.getfixturevalue), Judges(request.param)

    def ask(prompt="ship it", seconds=15):
        return judges.get(Settings(judge_timeout=seconds)).consult(Request(prompt), [TOOL])

    rig.ask = ask
    yield rig
    judges.close()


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
    assert backend.document(request)["prompt"] == prompt
    assert "PULLED IN" not in json.dumps(backend.body(request))
    assert not any(box.home.glob(".c*/[ps]*/**/*.jsonl"))


@pytest.mark.parametrize(("status", "failure"), [(401, "logged_out"), (429, "rate_limited"), (400, "unavailable")])
def test_api_errors_are_told_apart(backend, status, failure):
    backend.api.judge = lambda _: backend.error(status)
    assert failure_of(backend) == failure


def test_prose_and_invented_ids_are_unreadable(backend):
    for answer in (backend.prose("You should deploy."), backend.verdict("invented")):
        backend.api.judge = lambda _, answer=answer: answer
        assert failure_of(backend) == "unreadable"


def test_silence_times_out_and_a_missing_binary_is_unavailable(box, backend):
    backend.api.judge_may_answer.clear()
    assert failure_of(backend, seconds=1) == "timed_out"
    backend.make_unreachable()
    assert failure_of(backend) == "unavailable"
