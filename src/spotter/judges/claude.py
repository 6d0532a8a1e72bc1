"""A judge that asks Haiku, with the credentials of the user's own Claude Code.

Haiku is asked inside the host, through the hooks module. With no module, each call starts a `claude -p`.
"""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import anyio

from spotter.hosts.claude.credentials import haiku_aliases, judge_launch_options
from spotter.hosts.claude.launch import current_launch, find_claude, is_one_shot
from spotter.judges.base import (
    IN_HOST_CREDENTIAL,
    MAX_ANSWER_TOKENS,
    PROCESS_ROLE,
    Answer,
    CalledOffError,
    Judge,
    JudgeError,
    Question,
    child_environment,
    no_access,
    no_credit,
    overloaded,
    rate_limited,
    refused,
    timed_out,
    unavailable,
    wrong_model,
)
from spotter.judges.host_bridge import HostBridge
from spotter.judges.prices import priced
from spotter.model import Usage
from spotter.settings import Settings
from spotter.support.json_values import merge, parse_object
from spotter.support.processes import JsonProcess, Message, ProcessEndedError, run_process
from spotter.support.tasks import Tasks

MODEL = "haiku"
ALLOW_HAIKU = 'Add haiku to availableModels in Claude Code\'s settings, or set judge = "none".'

# The host reports its own timeout in the same way as a cancelled call, so our timeout must expire first.
_HOSTS_MARGIN_SECONDS = 0.5

STREAM_GRACE_SECONDS = 3
STATUS_SECONDS = 15
RETRY_SECONDS = 2  # A retry that is due later is not waited for.
# No --json-schema: with it, an answer in plain JSON costs a second round trip.
_FLAGS = (
    *("-p", "--safe-mode", "--no-session-persistence", "--tools", "", "--max-turns", "1"),
    *("--model", MODEL, "--effort", "low", "--system-prompt", PROCESS_ROLE),
    *("--permission-mode", "dontAsk"),  # If it inherited plan mode, the call would use a larger model.
    *("--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
)
_VARIABLES = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",  # Claude Code would wait for some of it before asking.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_ADVISOR_TOOL": "1",
    "CLAUDE_CODE_EFFORT_LEVEL": "low",
    "CLAUDE_CODE_MAX_RETRIES": "1",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "2048",
    "DISABLE_PROMPT_CACHING": "1",  # Each call would pay to write a cache entry that no later call reads.
    "MAX_THINKING_TOKENS": "0",
}
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class HaikuJudge(Judge):
    def __init__(self, settings: Settings, bridge: HostBridge, tasks: Tasks) -> None:
        self._bridge = bridge
        self._settings = settings

    async def ask(self, question: Question) -> Answer:
        return await self._ask_in_host(question) or await _ask_new_process(question)

    async def credential(self) -> str:
        if self._bridge.is_connected:
            return IN_HOST_CREDENTIAL
        with tempfile.TemporaryDirectory() as scratch, anyio.move_on_after(STATUS_SECONDS) as limit:
            launch = await _launch(Path(scratch))
            done = await run_process([*launch.command, "auth", "status"], cwd=launch.folder, env=launch.env)
        if limit.cancelled_caught:
            raise timed_out(STATUS_SECONDS)
        status = parse_object(done.stdout)
        if not status.get("loggedIn"):
            raise _logged_out()
        if status.get("apiProvider") not in (None, "firstParty"):
            return str(status["apiProvider"])
        if source := status.get(
            "apiKeySource"
        ):  # A key in the environment outranks a subscription, and is billed by use.
            return f"API key ({source})"
        return str(status.get("authMethod"))

    async def _ask_in_host(self, question: Question) -> Answer | None:
        """Ask through the hooks module. Returns None if the module did not poll for the question."""
        request = {
            "stage": question.stage,
            "model": MODEL,
            "effort": "low",
            "system": question.instructions,
            "prompt": question.document,
            "schema": question.schema,
            "maxTokens": MAX_ANSWER_TOKENS,
            "timeoutMs": round(1000 * (self._settings.judge_timeout + _HOSTS_MARGIN_SECONDS)),
            "abortAfterTurn": _milliseconds_past_turn(self._settings),
        }
        result = await self._bridge.ask(request)
        if result is None:
            return None
        if not result.get("isAnswered"):
            raise _in_host_failure(result)
        model = str(result.get("model") or MODEL)
        _require_haiku(model)
        return Answer(str(result.get("text")), "host", priced(_usage_of(result), model))


def _milliseconds_past_turn(settings: Settings) -> int | None:
    """How long a call may outlast its turn. Except in a terminal, an open call delays the next turn or the exit."""
    if is_one_shot():
        return 0
    if not current_launch().reads_a_stream:
        return None
    return 0 if settings.wait == "never" else round(1000 * min(settings.wait_seconds, STREAM_GRACE_SECONDS))


def _in_host_failure(result: Mapping[str, Any]) -> JudgeError:
    if failure := _api_failure(result.get("status"), result.get("error")):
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
    cause = str(result.get("error"))
    if status := result.get("status"):
        cause += f", HTTP status {status}"
    return unavailable(cause, "Check the network, and that your provider offers Haiku.")


class _Launch(NamedTuple):
    command: list[str]
    folder: Path
    env: dict[str, str]


async def _ask_new_process(question: Question) -> Answer:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        launch = await _launch(Path(scratch))
        process = await JsonProcess.start([*launch.command, *_FLAGS], launch.folder, launch.env)
        try:
            for event in await _run_turn(process, "/clear"):  # Its events name the model, at no cost.
                if event.get("subtype") == "init":
                    _require_haiku(str(event.get("model")))
            events = await _run_turn(process, question.as_one_message)
        finally:
            await process.end()
    result = events[-1]
    if result.get("type") != "result" or result.get("is_error"):
        raise _process_failure(events)
    if not result.get("result"):
        raise refused()
    for model in result.get("modelUsage") or ():
        _require_haiku(model)
    return Answer(str(result.get("result")), "process-per-call", _usage_of(result))


async def _run_turn(process: JsonProcess, text: str) -> list[Message]:
    await process.send({"type": "user", "message": {"role": "user", "content": text}})
    try:
        return await process.read_until(_is_last_event)
    except ProcessEndedError as ended:
        raise _process_failure([{"result": str(ended)}]) from None


async def _launch(scratch: Path) -> _Launch:
    claude = find_claude()
    if not claude:
        raise JudgeError("unavailable", 'The judge needs `claude`. Put it on PATH, or set judge = "none".')
    authority = await judge_launch_options(scratch)
    env = child_environment("haiku") | _VARIABLES
    for name in authority.withheld_variables:
        env.pop(name, None)
    settings = scratch / "settings.json"
    # The variables go into the settings too, since the `env` block of the user's settings overrides our environment.
    settings.write_text(json.dumps(merge(authority.settings, {"env": _VARIABLES})), encoding="utf-8")
    return _Launch([claude, *authority.flags, "--settings", str(settings)], authority.folder, env)


def _logged_out() -> JudgeError:
    remedy = "Run /login, or check your API key. CLAUDE_CODE_OAUTH_TOKEN reaches it only from the settings' env."
    return JudgeError("logged_out", f"The judge is not logged in. {remedy}")


def _is_last_event(event: Message) -> bool:
    if event.get("subtype") == "api_retry":
        return _retry_delay(event) > RETRY_SECONDS
    return event.get("type") == "result" or _is_refusal(event)


def _is_refusal(event: Message) -> bool:
    """Whether the model declined to answer. The host would then retry, which would cost another call."""
    return event.get("stop_reason") == "refusal" or bool(event.get("refusal_retry"))


def _retry_delay(event: Message) -> float:
    return float(event.get("retry_delay_ms") or 0) / 1000


def _process_failure(events: list[Message]) -> JudgeError:
    last = events[-1]
    status = last.get("api_error_status") or last.get("error_status")
    said = str(last.get("result") or last.get("subtype"))
    errors = [event["error"] for event in events if "error" in event]
    if _is_refusal(last):
        return refused()
    if failure := _api_failure(status, errors[-1] if errors else None, _retry_delay(last)):
        return failure
    if status == 401 or last.get("api_error") == "no_credential" or "/login" in said:
        return _logged_out()
    return unavailable(said, "Check that `claude -p --model haiku` works.")


def _usage_of(result: Mapping[str, Any]) -> Usage:
    counts = result.get("usage")
    if not counts:
        return Usage()
    read = sum(counts.get(count) or 0 for count in _INPUT_COUNTS)
    return Usage(read, counts.get("output_tokens"), result.get("total_cost_usd"))


def _api_failure(status: object, error: object, retry_after: float = 0) -> JudgeError | None:
    """Classify an API error. The host calls a 403 `authentication_failed` too, though the login is sound."""
    if error == "billing_error" or status == 402:
        return no_credit()
    if status in (403, 404):
        return no_access("Haiku", 'Ask whoever manages the account to allow it, or set judge = "none".')
    if status == 429:
        return rate_limited(retry_after)
    if status in (503, 529):
        return overloaded()
    return None


def _require_haiku(model: str) -> None:
    """Raise if another model answered. Where Haiku is not allowed, the host silently uses its default."""
    if MODEL not in model.lower() and model not in haiku_aliases():
        raise wrong_model(model, "Haiku", ALLOW_HAIKU)
