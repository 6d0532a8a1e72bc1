"""Haiku, through the user's own Claude Code and its credentials."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from spotter.hosts.claude.binary import find_claude
from spotter.hosts.claude.credentials import conversations_authority
from spotter.judges.protocol import Answer, Judge, JudgeError, child_environment, timed_out, unreadable
from spotter.model import Usage
from spotter.settings import Settings
from spotter.support.masking import mask_secrets
from spotter.support.processes import run_bounded
from spotter.support.text import clip, one_line

STATUS_SECONDS = 15
_FLAGS = (
    *("-p", "--safe-mode", "--no-session-persistence", "--tools", ""),
    *("--model", "haiku", "--effort", "low", "--max-turns", "2", "--output-format", "json"),
)
_ENVIRONMENT = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_MAX_RETRIES": "1",
    "MAX_THINKING_TOKENS": "0",
}
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class HaikuJudge(Judge):
    def __init__(self, name: str, settings: Settings) -> None:
        self._name = name

    def ask(self, instructions: str, schema: str, document: str, seconds: float) -> Answer:
        # The user's settings could turn attachments back on, and then `@path` would send that file.
        escaped = document.replace("@", "\\u0040")
        with tempfile.TemporaryDirectory() as scratch:
            # In a file: on Windows an argument cannot hold a line break.
            prompt_file = Path(scratch, "instructions.md")
            prompt_file.write_text(instructions, encoding="utf-8")
            arguments = [*_FLAGS, "--system-prompt-file", str(prompt_file), "--json-schema", schema]
            done = self._run(arguments, escaped, seconds)
        result = _result(done.stdout)
        if done.returncode or result.get("is_error"):
            raise _classify(result, done)
        usage = result.get("usage") or {}
        read = sum(usage.get(count) or 0 for count in _INPUT_COUNTS) if usage else None
        content = result.get("structured_output") or result.get("result") or done.stdout
        return Answer(content, Usage(read, usage.get("output_tokens"), result.get("total_cost_usd")))

    def credential(self) -> str:
        status = _result(self._run(["auth", "status"], "", STATUS_SECONDS).stdout)
        if not status.get("loggedIn"):
            raise _logged_out()
        if status.get("apiProvider") not in (None, "firstParty"):
            return str(status["apiProvider"])
        # A key in the environment outranks a subscription, and is billed by use.
        source = status.get("apiKeySource")
        return f"API key ({source})" if source else str(status.get("authMethod"))

    def _run(self, arguments: list[str], stdin: str, seconds: float) -> subprocess.CompletedProcess[str]:
        claude = find_claude()
        if not claude:
            raise JudgeError("unavailable", 'The judge needs `claude`. Put it on PATH, or set judge = "none".')
        env = child_environment(self._name) | _ENVIRONMENT
        try:
            with tempfile.TemporaryDirectory() as scratch:
                authority = conversations_authority(Path(scratch))
                for name in authority.withheld_variables:
                    env.pop(name, None)
                settings = authority.write_settings(Path(scratch))
                command = [claude, *authority.flags, "--settings", str(settings), *arguments]
                return run_bounded(command, stdin=stdin, seconds=seconds, cwd=authority.folder, env=env)
        except subprocess.TimeoutExpired:
            raise timed_out(seconds) from None
        except OSError as error:
            raise JudgeError("unavailable", f"The judge could not start: {error}. Check `claude`.") from error


def _logged_out() -> JudgeError:
    remedy = "Run /login, or check your API key. CLAUDE_CODE_OAUTH_TOKEN reaches it only from the settings' env."
    return JudgeError("logged_out", f"The judge is not logged in. {remedy}")


def _result(output: str) -> dict[str, Any]:
    try:
        parsed = json.loads(output)
    except ValueError:
        return {}
    last = parsed[-1] if parsed and isinstance(parsed, list) else parsed  # A list when `verbose` is set.
    return last if isinstance(last, dict) else {}


def _classify(result: dict[str, Any], done: subprocess.CompletedProcess[str]) -> JudgeError:
    status = result.get("api_error_status")
    said = one_line(str(result.get("result") or done.stderr or ("" if result else done.stdout))[:2000])
    if status in (401, 403) or result.get("api_error") == "no_credential" or "/login" in said:
        return _logged_out()
    if status == 429:
        return JudgeError("rate_limited", "The judge is rate limited. Wait, or lower judge_budget.")
    if str(result.get("subtype")).startswith("error_max"):
        return unreadable("it did not fit the schema")
    cause = clip(mask_secrets(said), 160) or f"exit status {done.returncode}"
    return JudgeError("unavailable", f"The judge failed ({cause}). Check that `claude -p --model haiku` works.")
