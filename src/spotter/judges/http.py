"""A judge that asks any endpoint with OpenAI's chat completions API, such as Ollama, llama.cpp or a gateway."""

import json
import os
from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Any, NamedTuple

import httpx2

from spotter.command_line import command
from spotter.hosts.claude.credentials import variables_set_by_project
from spotter.judges.base import (
    MAX_ANSWER_TOKENS,
    Answer,
    Judge,
    JudgeError,
    Question,
    no_access,
    no_credit,
    overloaded,
    rate_limited,
    refused,
    unavailable,
    unreadable,
)
from spotter.judges.host_bridge import HostBridge
from spotter.judges.prices import priced
from spotter.model import Usage
from spotter.settings import VARIABLES, Settings
from spotter.support.json_values import parse_object, table, tables, text_field
from spotter.support.tasks import Tasks
from spotter.support.text import byte_size

RESPONSE_BYTES = 1_000_000
MOST_BYTES_PER_TOKEN = 5.5  # Our questions average about 4 bytes per token.
SMALLEST_CONTEXT = 500
_CONTEXT_REMEDY = "judge_model needs a context of 8,000 tokens; in Ollama, set OLLAMA_CONTEXT_LENGTH."
_OWN_MACHINE = ("localhost", "127.0.0.1", "::1")
_SETTINGS = ("judge", "judge_url", "judge_model", "judge_key_variable")
_DECIDING_VARIABLES = {"SPOTTER_HOME", "XDG_DATA_HOME", "HOME", *(VARIABLES[name] for name in _SETTINGS)}


class _Response(NamedTuple):
    status: int
    body: str
    retry_after: str


class HttpJudge(Judge):
    remedy_if_slow = "Check its endpoint, or choose a faster judge_model."

    def __init__(self, settings: Settings, bridge: HostBridge, tasks: Tasks) -> None:
        if planted := _DECIDING_VARIABLES & variables_set_by_project():
            text = f"This project's .claude settings set {min(planted)}, and only your own may choose the http judge."
            raise JudgeError("unavailable", f"{text} Remove it there.")
        if not settings.judge_url or not settings.judge_model:
            example = 'judge_url = "http://localhost:11434/v1" and judge_model = "NAME"'
            raise JudgeError(
                "unavailable", f'judge = "http" needs two more settings in config.toml, such as {example}.'
            )
        self._model = settings.judge_model
        self._key_variable = settings.judge_key_variable
        base = httpx2.URL(settings.judge_url)
        self._url = base.copy_with(path=base.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions")
        self._uses_proxy = base.host not in _OWN_MACHINE  # A proxy could not reach this machine.
        self._refused_options: set[str] = set()

    async def ask(self, question: Question) -> Answer:
        try:
            response = await self._exchange(question)
        except httpx2.HTTPError as error:
            raise unavailable(str(error), f"Check judge_url, and that {self._url.netloc.decode()} is up.") from None
        if status := _error_status(response):
            raise self._classify(response._replace(status=status))
        answer = _answer(response.body, question)
        return replace(answer, usage=priced(answer.usage, self._model))

    async def credential(self) -> str:
        key = f"API key ({self._key_variable})" if self._headers() else "no key"
        return f"{key}, for {self._model} at {self._url.netloc.decode()}"

    def _headers(self) -> dict[str, str]:
        if not self._key_variable:
            return {}
        key = os.environ.get(self._key_variable, "").strip()
        if not key or not key.isascii() or not key.isprintable():
            remedy = f"Export it. Inside Codex, a plugin sees it only after {command('codex-hook install')} names it."
            raise JudgeError(
                "logged_out", f"The judge needs a key in the variable that judge_key_variable names. {remedy}"
            )
        return {"Authorization": f"Bearer {key}"}

    async def _exchange(self, question: Question) -> _Response:
        """Send the request, dropping options until the endpoint accepts it. Refused ones are not sent again."""
        messages = [
            {"role": "system", "content": question.instructions},
            {"role": "user", "content": question.document},
        ]
        left_out = set(self._refused_options)
        proven = set()
        suspect = ""
        async with httpx2.AsyncClient(trust_env=self._uses_proxy, timeout=None) as client:
            while True:
                options = _options(question, left_out)
                response = await self._post(client, {"model": self._model, "messages": messages, **options})
                if response.status not in (400, 422) or not options or _is_filtered(response):
                    break
                named = [name for name in options if name in response.body]
                suspect = (named or list(options))[0]
                left_out.add(suspect)
                proven.update(named[:1])
        if response.status == 200 and suspect:  # Others were dropped on a guess, and may be sound.
            self._refused_options |= {suspect, *proven}
        return response

    async def _post(self, client: httpx2.AsyncClient, request: dict[str, Any]) -> _Response:
        async with client.stream("POST", self._url, json=request, headers=self._headers()) as response:
            body = ""
            async for part in response.aiter_text():
                body += part
                if len(body) > RESPONSE_BYTES:
                    raise unreadable("it was over 1 MB")
            return _Response(response.status_code, body, response.headers.get("retry-after", ""))

    def _classify(self, response: _Response) -> JudgeError:
        status = response.status
        if _is_filtered(response):
            return refused()
        if status == 401:
            return JudgeError("logged_out", "The judge's endpoint refused its key. Check judge_key_variable.")
        if status == 403:
            return no_access(self._model, "Check judge_model, and the key that judge_key_variable names.")
        if status == 402 or "insufficient_quota" in response.body:
            return no_credit()
        if status == 429:
            return rate_limited(int(response.retry_after) if response.retry_after.isdecimal() else 0)
        if status in (503, 529):
            return overloaded()
        remedy = f"Check judge_url, which usually ends in /v1. {_CONTEXT_REMEDY}"
        return unavailable(f"HTTP status {status}: {response.body}", remedy)


def _options(question: Question, left_out: Set[str]) -> dict[str, Any]:
    """The request's optional fields, the least needed first."""
    shape = {"type": "json_schema", "json_schema": {"name": "verdict", "strict": True, "schema": question.schema}}
    limit = "max_completion_tokens" if "max_tokens" in left_out else "max_tokens"  # OpenAI has renamed it.
    options = {"reasoning_effort": "none", "temperature": 0, limit: MAX_ANSWER_TOKENS, "response_format": shape}
    return {name: value for name, value in options.items() if name not in left_out}


def _error_of(response: _Response) -> Mapping[str, Any]:
    return table(parse_object(response.body).get("error"))


def _is_filtered(response: _Response) -> bool:
    """Whether a content filter stopped the question, as Azure's does."""
    return _error_of(response).get("code") == "content_filter"


def _error_status(response: _Response) -> int | None:
    """The status of a failed request. A gateway that has already sent 200, as OpenRouter does, puts it in the body."""
    if response.status != 200:
        return response.status
    error = _error_of(response)
    if not error:
        return None
    code = str(error.get("code"))
    return int(code) if code.isdecimal() else response.status


def _text_of(content: object) -> str:
    """A message's text. Some endpoints give a list of parts, with the model's thinking in a part of its own."""
    if isinstance(content, list):
        return "".join(text_field(part, "text") for part in tables(content) if part.get("type") == "text")
    return str(content or "")


def _answer(body: str, question: Question) -> Answer:
    try:
        completion = json.loads(body)
        choice = completion["choices"][0]
        text = _text_of(choice["message"].get("content"))
        refusal = choice["message"].get("refusal")
    except (ValueError, LookupError, TypeError, AttributeError):
        raise unreadable("it was not a chat completion, so check judge_url") from None
    counts = completion.get("usage") or {}
    tokens_read = counts.get("prompt_tokens")
    if tokens_read and _was_cut(question, tokens_read):
        raise JudgeError(
            "unavailable", f"The judge read only {tokens_read:,} tokens of its question. {_CONTEXT_REMEDY}"
        )
    if refusal or choice.get("finish_reason") == "content_filter":
        raise refused()
    after_thinking = text.rpartition("</think>")[2]
    if choice.get("finish_reason") == "length" or "<think>" in after_thinking:
        remedy = "Choose a judge_model that can answer without thinking first."
        raise JudgeError("unreadable", f"The judge ran out of tokens before it had answered. {remedy}")
    return Answer(after_thinking, "http", Usage(tokens_read, counts.get("completion_tokens")))


def _was_cut(question: Question, tokens_read: int) -> bool:
    """Whether Ollama silently dropped the prompt's start, in which case it reads half its context or all of it."""
    if tokens_read in (4095, 4096):
        return True
    return SMALLEST_CONTEXT < tokens_read < byte_size(question.as_one_message) / MOST_BYTES_PER_TOKEN
