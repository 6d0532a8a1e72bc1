"""Each judge's real binary and scripted API, behind one face. A new judge adds an entry to `RIGS`."""

from types import SimpleNamespace

from rig import codex_models, mock_chat, models
from rig.mock_anthropic import ApiError, Refusal
from rig.mock_responses import HttpError, say


def _haiku(box, fixture):
    fixture("claude_on_path")
    return SimpleNamespace(
        api=fixture("models"),
        verdict=models.verdict,
        document=models.judge_document,
        prose=str,
        error=ApiError,
        refusal=Refusal(),
        out_of_credit=ApiError(400, "Your credit balance is too low to access the Anthropic API."),
        body=lambda request: request.body,
        make_unreachable=(box.bin / "claude").unlink,
        settings={},
    )


def _codex(box, fixture):
    fixture("bare_codex")
    return SimpleNamespace(
        api=fixture("codex_models"),
        verdict=codex_models.verdict,
        document=codex_models.judge_document,
        prose=say,
        error=lambda status: HttpError(status, {"message": "no"}),
        refusal=HttpError(400, {"code": "cyber_policy", "message": "This request was stopped."}),
        out_of_credit=HttpError(429, {"type": "insufficient_quota", "code": "insufficient_quota", "message": "No."}),
        body=dict,
        make_unreachable=(box.bin / "codex").unlink,
        settings={},
    )


def _http(box, fixture):
    api = fixture("endpoint")
    return SimpleNamespace(
        api=api,
        verdict=models.verdict,
        document=mock_chat.judge_document,
        prose=str,
        error=ApiError,
        refusal=mock_chat.completion(None, "content_filter"),
        out_of_credit=ApiError(429, "insufficient_quota"),
        body=dict,
        make_unreachable=api.stop,
        settings={"judge_url": api.url, "judge_model": "small"},
    )


RIGS = {"haiku": _haiku, "codex-cli": _codex, "http": _http}
