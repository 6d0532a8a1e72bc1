"""Asks through the hooks module: no second process, and the conversation's own credentials."""

from collections.abc import Mapping
from typing import Any

from spotter.judges.haiku.results import ALLOW_HAIKU, MODEL, api_failure, require_haiku, usage_of
from spotter.judges.host_bridge import HostBridge
from spotter.judges.protocol import (
    MAX_ANSWER_TOKENS,
    Answer,
    CalledOffError,
    JudgeError,
    Question,
    refused,
    unavailable,
)

# The host reports its own timeout as it does a call that was called off, so ours must come first.
_HOSTS_MARGIN_SECONDS = 0.5


async def ask_in_host(bridge: HostBridge, question: Question, seconds: float) -> Answer | None:
    """None if the module did not come for it."""
    request = {
        "stage": question.stage,
        "model": MODEL,
        "effort": "low",
        "system": question.instructions,
        "prompt": question.document,
        "schema": question.schema,
        "maxTokens": MAX_ANSWER_TOKENS,
        "timeoutMs": round(1000 * (seconds + _HOSTS_MARGIN_SECONDS)),
    }
    result = await bridge.ask(request)
    if result is None:
        return None
    if not result.get("isAnswered"):
        raise _in_host_failure(result)
    require_haiku(str(result.get("model") or MODEL))
    return Answer(str(result.get("text")), "host", usage_of(result))


def _in_host_failure(result: Mapping[str, Any]) -> JudgeError:
    if failure := api_failure(result.get("status"), result.get("error")):
        return failure
    match result:
        case {"reason": "aborted"}:
            return CalledOffError()
        case {"reason": "empty-reply"}:
            return refused()
        case {"status": 401} | {"error": "authentication_failed"}:
            return JudgeError("logged_out", "The judge is not logged in. Run /login, or check your API key.")
        case {"refusal": refusal}:
            return unavailable(str(refusal), f"Claude Code refused the call. {ALLOW_HAIKU}")
    cause = f"{result.get('error')}, HTTP status {result.get('status') or 'none'}"
    return unavailable(cause, "Check the network, and that your provider offers Haiku.")
