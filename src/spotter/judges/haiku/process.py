"""Asks a second Claude Code, for hosts that run no hooks module and for the `spotter` command."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple, Self

import anyio

from spotter.catalog.disk import merge
from spotter.hosts.claude.binary import find_claude
from spotter.hosts.claude.credentials import conversations_authority
from spotter.hosts.jsonl import parse_object
from spotter.judges.haiku.results import MODEL, api_failure, require_haiku, usage_of
from spotter.judges.protocol import (
    WAITING_ROLE,
    Answer,
    JudgeError,
    Question,
    child_environment,
    refused,
    timed_out,
    unavailable,
)
from spotter.support.processes import JsonProcess, Message, ProcessEndedError, run_process

STATUS_SECONDS = 15
RETRY_SECONDS = 2  # A retry that is due later is not waited for.
# No --json-schema: with it, an answer in plain JSON costs a second round trip.
_FLAGS = (
    *("-p", "--safe-mode", "--no-session-persistence", "--tools", "", "--max-turns", "1"),
    *("--model", MODEL, "--effort", "low", "--system-prompt", WAITING_ROLE),
    *("--permission-mode", "dontAsk"),  # In the user's plan mode it would run on a larger model.
    *("--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
)
_VARIABLES = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",  # It waits for some of that before its request.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_ADVISOR_TOOL": "1",
    "CLAUDE_CODE_EFFORT_LEVEL": "low",
    "CLAUDE_CODE_MAX_RETRIES": "1",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "2048",
    "DISABLE_PROMPT_CACHING": "1",  # Each call would pay to write an entry that none can read.
    "MAX_THINKING_TOKENS": "0",
}
_CHECK_IT = "Check that `claude -p --model haiku` works."


class _Launch(NamedTuple):
    command: list[str]
    folder: Path
    env: dict[str, str]


class ClaudeSession:
    """Each question follows a `/clear`, which is sent ahead of time. Its result names the model, at no cost."""

    def __init__(self, process: JsonProcess, scratch: tempfile.TemporaryDirectory[str]) -> None:
        self.questions_asked = 0
        self._process = process
        self._scratch = scratch

    @classmethod
    async def start(cls) -> Self:
        scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        launch = await _launch(Path(scratch.name))
        session = cls(await JsonProcess.start([*launch.command, *_FLAGS], launch.folder, launch.env), scratch)
        with anyio.CancelScope(shield=True):  # Nobody could end the process before it is returned.
            await session._say("/clear")
        return session

    async def ask(self, question: Question) -> Answer:
        for event in await self._read_turn():
            if event.get("subtype") == "init":
                require_haiku(str(event.get("model")))
        await self._say(question.as_one_message)
        events = await self._read_turn()
        result = events[-1]
        if result.get("type") != "result" or result.get("is_error"):
            raise _classify(events)
        if not result.get("result"):
            raise refused()
        for model in result.get("modelUsage") or ():
            require_haiku(model)
        await self._say("/clear")
        return Answer(str(result.get("result")), "process", usage_of(result))

    def is_usable(self) -> bool:
        return self._process.is_running

    async def end(self) -> None:
        await self._process.end()
        self._scratch.cleanup()

    async def _say(self, text: str) -> None:
        await self._process.send({"type": "user", "message": {"role": "user", "content": text}})

    async def _read_turn(self) -> list[Message]:
        try:
            return await self._process.read_until(_ends_the_wait)
        except ProcessEndedError as ended:
            raise _classify([{"result": str(ended)}]) from None


async def process_credential() -> str:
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
    if source := status.get("apiKeySource"):  # A key in the environment outranks a subscription, and is billed by use.
        return f"API key ({source})"
    return str(status.get("authMethod"))


async def _launch(scratch: Path) -> _Launch:
    claude = find_claude()
    if not claude:
        raise JudgeError("unavailable", 'The judge needs `claude`. Put it on PATH, or set judge = "none".')
    authority = await conversations_authority(scratch)
    env = child_environment("haiku") | _VARIABLES
    for name in authority.withheld_variables:
        env.pop(name, None)
    settings = scratch / "settings.json"
    # In the settings too, since the user's own `env` block beats our environment.
    settings.write_text(json.dumps(merge(authority.settings, {"env": _VARIABLES})), encoding="utf-8")
    return _Launch([claude, *authority.flags, "--settings", str(settings)], authority.folder, env)


def _logged_out() -> JudgeError:
    remedy = "Run /login, or check your API key. CLAUDE_CODE_OAUTH_TOKEN reaches it only from the settings' env."
    return JudgeError("logged_out", f"The judge is not logged in. {remedy}")


def _ends_the_wait(event: Message) -> bool:
    if event.get("subtype") == "api_retry":
        return _retry_delay(event) > RETRY_SECONDS
    return event.get("type") == "result" or _is_refusal(event)


def _is_refusal(event: Message) -> bool:
    """After one the host would ask again, at our cost."""
    return event.get("stop_reason") == "refusal" or bool(event.get("refusal_retry"))


def _retry_delay(event: Message) -> float:
    return float(event.get("retry_delay_ms") or 0) / 1000


def _classify(events: list[Message]) -> JudgeError:
    last = events[-1]
    status = last.get("api_error_status") or last.get("error_status")
    said = str(last.get("result") or last.get("subtype"))
    errors = [event["error"] for event in events if "error" in event]
    if _is_refusal(last):
        return refused()
    if failure := api_failure(status, errors[-1] if errors else None, _retry_delay(last)):
        return failure
    if status == 401 or last.get("api_error") == "no_credential" or "/login" in said:
        return _logged_out()
    return unavailable(said, _CHECK_IT)
