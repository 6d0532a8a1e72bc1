"""Any endpoint that speaks OpenAI's chat completions: Ollama, llama.cpp or a gateway."""

import json
import os
import time
from typing import Any

import httpx2

from spotter.command_line import command
from spotter.hosts.claude.credentials import variables_set_by_project
from spotter.judges.couriers import Couriers
from spotter.judges.protocol import (
    MAX_ANSWER_TOKENS,
    Answer,
    Judge,
    JudgeError,
    Question,
    rate_limited,
    timed_out,
    unavailable,
    unreadable,
)
from spotter.model import Usage
from spotter.settings import VARIABLES, Settings

RESPONSE_BYTES = 1_000_000
_OWN_MACHINE = ("localhost", "127.0.0.1", "::1")
_SETTINGS = ("judge", "judge_url", "judge_model", "judge_key_variable")
_DECIDING_VARIABLES = {"SPOTTER_HOME", "XDG_DATA_HOME", "HOME", *(VARIABLES[name] for name in _SETTINGS)}


class HttpJudge(Judge):
    def __init__(self, name: str, settings: Settings, couriers: Couriers) -> None:
        if planted := _DECIDING_VARIABLES & variables_set_by_project():
            text = f"This project's .claude settings set {min(planted)}, and only your own may choose the http judge."
            raise JudgeError("unavailable", f"{text} Remove it there.")
        if not settings.judge_url or not settings.judge_model:
            example = 'judge_url = "http://localhost:11434/v1" and judge_model = "NAME"'
            raise JudgeError(
                "unavailable", f'judge = "http" needs two more settings in config.toml, such as {example}.'
            )
        self._model, self._key_variable = settings.judge_model, settings.judge_key_variable
        base = httpx2.URL(settings.judge_url)
        self._url = base.copy_with(path=base.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions")
        self._client = httpx2.Client(trust_env=base.host not in _OWN_MACHINE)  # A proxy could not reach it.
        self._takes_options = True

    def ask(self, question: Question, seconds: float) -> Answer:
        deadline = time.monotonic() + seconds
        messages = [
            {"role": "system", "content": question.instructions},
            {"role": "user", "content": question.document},
        ]
        plain = {"model": self._model, "messages": messages}
        try:
            if self._takes_options:
                status, body = self._post(plain | _options(question), deadline)
            if not self._takes_options or status in (400, 422):  # Endpoints differ in which options they know.
                status, body = self._post(plain, deadline)
                self._takes_options &= status != 200
        except (httpx2.TimeoutException, TimeoutError):
            raise timed_out(seconds, "Check its endpoint, or choose a faster judge_model.") from None
        except httpx2.HTTPError as error:
            raise unavailable(str(error), f"Check judge_url, and that {self._url.netloc.decode()} is up.") from None
        if status != 200:
            raise self._classify(status, body)
        return _answer(body)

    def credential(self) -> str:
        key = f"API key ({self._key_variable})" if self._headers() else "no key"
        return f"{key}, for {self._model} at {self._url.netloc.decode()}"

    def close(self) -> None:
        self._client.close()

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

    def _post(self, request: dict[str, Any], deadline: float) -> tuple[int, str]:
        """The client's own timeout counts each read alone, so a trickle would never end."""
        seconds = max(deadline - time.monotonic(), 0.001)
        with self._client.stream("POST", self._url, json=request, headers=self._headers(), timeout=seconds) as response:
            body = ""
            for part in response.iter_text():
                body += part
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(body) > RESPONSE_BYTES:
                    raise unreadable("it was over 1 MB")
            return response.status_code, body

    def _classify(self, status: int, body: str) -> JudgeError:
        if status in (401, 403):
            return JudgeError("logged_out", "The judge's endpoint refused its key. Check judge_key_variable.")
        if status == 429:
            return rate_limited()
        remedy = "Check judge_url, which usually ends in /v1, and judge_model, which needs a context of 8,000 tokens."
        return unavailable(f"HTTP status {status}: {body}", remedy)


def _options(question: Question) -> dict[str, Any]:
    shape = {"type": "json_schema", "json_schema": {"name": "verdict", "strict": True, "schema": question.schema}}
    return {"response_format": shape, "temperature": 0, "max_tokens": MAX_ANSWER_TOKENS}


def _answer(body: str) -> Answer:
    try:
        completion = json.loads(body)
        text = completion["choices"][0]["message"]["content"]
    except (ValueError, LookupError, TypeError):
        raise unreadable("it was not a chat completion, so check judge_url") from None
    counts = completion.get("usage") or {}
    after_thinking = str(text).rpartition("</think>")[2]
    return Answer(after_thinking, "http", Usage(counts.get("prompt_tokens"), counts.get("completion_tokens")))
