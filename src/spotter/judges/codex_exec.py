"""Runs `codex exec` for a structured answer. The Codex judge and the second pass share it."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import anyio

from spotter.command_line import command
from spotter.hosts.codex.config import custom_provider, provider_settings, servers_setting
from spotter.hosts.codex.launch import NOT_FOUND, current_launch, find_codex
from spotter.judges.base import Answer, JudgeError, no_credit, overloaded, rate_limited, refused
from spotter.model import Usage
from spotter.support.json_values import parse_object
from spotter.support.masking import mask_secrets
from spotter.support.processes import Message, run_process
from spotter.support.text import clip, one_line

Option = tuple[str, str]

STATUS_SECONDS = 15
_REJECTION = re.compile(r"unknown|unexpected argument|unrecognized|unsupported|no longer", re.IGNORECASE)
_PROVIDER_KEYS = ("model_provider", "openai_base_url", "chatgpt_base_url", "forced_", "cli_auth_", "profile")
_OPENAI_HEADERS = 'env_http_headers={OpenAI-Organization="OPENAI_ORGANIZATION", OpenAI-Project="OPENAI_PROJECT"}'
FEWER_REQUESTS = (("--disable", "unbounded_connection_retries"), ("-c", "analytics.enabled=false"))


def require_codex() -> str:
    if codex := find_codex():
        return codex
    raise JudgeError("unavailable", NOT_FOUND)


def features_off(*names: str) -> list[Option]:
    return [("--disable", name) for name in names]


def configured(*settings: str) -> list[Option]:
    return [("-c", setting) for setting in settings]


def isolation(servers: Iterable[str]) -> list[Option]:
    """Options that disable the user's hooks, plugins and servers. Their configuration is still needed to log in."""
    servers_off = servers_setting(dict.fromkeys(servers, "enabled=false"))
    return features_off("hooks", "plugins", "apps") + configured(
        'approval_policy="never"', "notify=[]", "agents.enabled=false", servers_off
    )


class CodexExec:
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._rejected: set[Option] = set()
        self.were_websockets_refused = False

    async def run(
        self, required: Sequence[Option], optional: Sequence[Option], schema: str, prompt: str, folder: Path
    ) -> Answer:
        """Run `codex exec`. An optional setting that Codex rejects is dropped, so that an upgrade cannot end audits."""
        required = [*conversations_provider(), *required]
        while True:
            options = required + [option for option in (*FEWER_REQUESTS, *optional) if option not in self._rejected]
            try:
                done = await self._run_once(options, schema, prompt, folder)
            except OSError as error:
                raise JudgeError("unavailable", f"Codex could not start: {error}. Check `codex`.") from error
            has_refused_to_start = done.returncode and not done.stdout.strip()
            rejected = _rejected_options(options, done.stderr) if has_refused_to_start else []
            if not rejected:
                events = [parse_object(line) for line in done.stdout.split("\n")]
                errors = [event for event in events if event.get("type") == "error"]
                self.were_websockets_refused |= is_about_websockets(str(errors))
                return _answer(done, events)
            for flag, value in set(rejected).intersection(required):
                name = f"{flag} {value.partition('=')[0]}"
                text = f"This Codex rejects `{name}`, and Spotter does not run it without that. Update Spotter."
                raise JudgeError("unavailable", text)
            self._rejected.update(rejected)

    async def _run_once(
        self, options: list[Option], schema: str, prompt: str, folder: Path
    ) -> subprocess.CompletedProcess[str]:
        command = [require_codex(), "exec", "--json", "--ephemeral", "--skip-git-repo-check"]
        command += [word for option in options for word in option]
        with tempfile.TemporaryDirectory() as scratch:
            schema_file = Path(scratch, "schema.json")
            schema_file.write_text(schema, encoding="utf-8")
            command += ["--output-schema", str(schema_file), "-"]
            return await run_process(command, stdin=prompt, cwd=folder, env=self._environment)


def conversations_provider() -> list[Option]:
    """Options that send the judge's call where the host's own flags send the conversation."""
    launch = current_launch()
    if launch.uses_local_model:
        text = 'Codex runs with --oss, so nothing is sent to your usual provider. Set judge = "none" for such runs.'
        raise JudgeError("unavailable", text)
    options = configured(*(override for override in launch.overrides if override.startswith(_PROVIDER_KEYS)))
    if launch.profile:
        options.append(("--profile", launch.profile))
    return options


def without_websockets() -> list[Option]:
    """Options that make Codex use only HTTPS. Otherwise each thread tries refused WebSockets for six seconds."""
    settings = provider_settings()
    if custom_provider():
        return configured(f"model_providers={{{json.dumps(settings['model_provider'])}={{supports_websockets=false}}}}")
    if settings.get("model_provider", "openai") != "openai":  # Another vendor's conversation must not go to OpenAI.
        return []
    # The built-in provider cannot be changed, so define a copy with the same address, login and headers.
    fields = ['name="OpenAI"', "requires_openai_auth=true", _OPENAI_HEADERS]
    if address := settings.get("openai_base_url"):
        fields.append(f"base_url={json.dumps(address)}")
    return configured('model_provider="spotter-https"', f"model_providers.spotter-https={{{', '.join(fields)}}}")


def is_about_websockets(message: str) -> bool:
    return bool(re.search(r"url: wss?://|websocket", message, re.IGNORECASE))


def _rejected_options(options: list[Option], errors: str) -> list[Option]:
    complaint = " ".join(line for line in errors.splitlines() if _REJECTION.search(line))
    words = set(re.findall(r"[\w.-]*\w", complaint))
    keys = [(option, option[1].partition("=")[0]) for option in options]
    # Prefer the most specific match, since Codex also names the flag when it rejects only one of its values.
    by_key = [option for option, key in keys if key in words]
    by_table = [option for option, key in keys if any(key.startswith(f"{word}.") for word in words)]
    by_flag = [option for option in options if option[0] in words and "unexpected argument" in complaint]
    return by_key or by_table or by_flag


def _answer(done: subprocess.CompletedProcess[str], events: list[Message]) -> Answer:
    text = None
    usage = None
    failure = ""
    for event in events:
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(message)}}:
                text = message
            case {"type": "turn.completed", "usage": {"input_tokens": int(read), "output_tokens": int(written)}}:
                usage = Usage(read, written)
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                failure = message
    if failure or done.returncode:
        raise classify(failure or done.stderr[-600:] or f"exit status {done.returncode}")
    if text is None:
        raise refused()
    return Answer(text, "process-per-call", usage)


def _missing_key(variable: str) -> JudgeError:
    remedy = f"Export it. Inside Codex, a plugin sees it only after {command('codex-hook install')} names it."
    return JudgeError("logged_out", f"Codex's provider needs {variable}. {remedy}")


def _logged_out() -> JudgeError:
    return JudgeError("logged_out", "Codex is not logged in. Run `codex login`, or check its API key.")


def classify(message: str) -> JudgeError:
    if variable := re.search(r"Missing environment variable\W+(\w+)", message):
        return _missing_key(variable[1])
    said = message.lower()
    if re.search(r"status:? 401|not logged in", said):
        return _logged_out()
    if re.search(r"status:? 403|model_?not_?found|model is not supported|not exist or you do not have access", said):
        remedy = 'Set codex_cli_model to a small one that you may use, or judge = "none".'
        return JudgeError("no_access", f"Your Codex account has no access to the judge's model. {remedy}")
    if re.search(r"status:? 402|quota exceeded", said):
        return no_credit()
    if re.search(r"status:? 429|usage limit", said):
        return rate_limited()
    if re.search(r"status:? (?:503|529)|overloaded|at capacity", said):
        return overloaded()
    if re.search(r"cyberpolicy|invalid prompt|flagged", said):
        return refused()
    remedy = "Check that `codex exec` works; SPOTTER_CODEX_CLI_MODEL chooses the judge's model."
    return JudgeError("unavailable", f"Codex failed ({clip(mask_secrets(one_line(message)), 200)}). {remedy}")


async def credential() -> str:
    codex = require_codex()
    provider = custom_provider()
    if variable := provider.get("env_key"):
        if not os.environ.get(str(variable)):
            raise _missing_key(str(variable))
        return f"API key ({variable})"
    if provider and not provider.get("requires_openai_auth"):
        return "a custom provider"
    if os.environ.get("CODEX_API_KEY"):
        return "API key (CODEX_API_KEY)"
    try:
        with anyio.fail_after(STATUS_SECONDS):
            done = await run_process([codex, "login", "status"], cwd=Path.home(), env=os.environ)
    except (OSError, TimeoutError) as error:
        raise JudgeError("unavailable", "`codex login status` did not answer. Run it by hand.") from error
    if done.returncode:
        raise _logged_out()
    return "ChatGPT login" if "ChatGPT" in done.stdout + done.stderr else "stored API key"
