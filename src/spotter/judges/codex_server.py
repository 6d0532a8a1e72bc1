"""One `codex app-server`, with a new thread for each question."""

import itertools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from spotter.judges.codex_exec import Option, classify, is_about_websockets, require_codex
from spotter.judges.protocol import WAITING_ROLE, Answer, Question, child_environment, refused, wrong_model
from spotter.model import Usage
from spotter.support.json_process import JsonProcess, Message, ProcessEndedError
from spotter.support.plugin_files import version

# After an error Codex would try again for longer than a verdict is of use, and the cause would be lost in a timeout.
_LAST_EVENTS = ("turn/completed", "error")


class UnusableServerError(Exception):
    """It refused our options or our requests, before any question reached a model."""


class WebSocketsRefusedError(Exception):
    """The question has reached no model."""


class CodexSession:
    """The next question's thread is started ahead of time."""

    def __init__(self, judge: str, model: str, current_options: Callable[[], list[Option]]) -> None:
        self._model, self._current_options = model, current_options
        self._options = current_options()
        self._ids = itertools.count(1)
        self._empty = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        # Unless it is strict, it passes over an isolating option that it no longer knows.
        command = [
            require_codex(),
            "app-server",
            "--strict-config",
            *(word for option in self._options for word in option),
        ]
        self._process = JsonProcess(command, Path(self._empty.name), child_environment(judge))
        self._request("initialize", clientInfo={"name": "spotter", "version": version()})
        self._process.send({"method": "initialized"})
        self._thread_request = self._start_thread()

    def ask(self, question: Question, seconds: float) -> Answer:
        deadline = time.monotonic() + seconds
        started = self._response_to(self._thread_request, deadline)
        self._require_model(started["model"])
        thread = started["thread"]["id"]
        text = [{"type": "text", "text": question.as_one_message}]
        self._response_to(
            self._request("turn/start", threadId=thread, outputSchema=question.schema, input=text), deadline
        )
        try:
            events = self._process.read_until(lambda event: event.get("method") in _LAST_EVENTS, deadline)
        except ProcessEndedError as ended:
            raise classify(str(ended)) from None
        answer = self._answer(events)
        self._request("thread/unsubscribe", threadId=thread)
        if self.is_usable():
            self._thread_request = self._start_thread()
        else:
            self.end()
        return answer

    def listed_models(self, seconds: float) -> list[str]:
        listing = self._response_to(self._request("model/list"), time.monotonic() + seconds)
        return [model["model"] for model in listing["data"]]

    def is_usable(self) -> bool:
        """Each thread reads the user's configuration afresh, and would start a server that was added to it."""
        return self._process.is_running and self._options == self._current_options()

    def end(self) -> None:
        self._process.end()
        self._empty.cleanup()

    def _start_thread(self) -> int:
        return self._request(
            "thread/start",
            model=self._model,
            ephemeral=True,
            sandbox="read-only",
            approvalPolicy="never",
            cwd=self._empty.name,
            baseInstructions=WAITING_ROLE,
        )

    def _request(self, method: str, **params: object) -> int:
        request_id = next(self._ids)
        self._process.send({"id": request_id, "method": method, "params": params})
        return request_id

    def _response_to(self, request_id: int, deadline: float) -> Any:
        def is_response(message: Message) -> bool:
            return message.get("id") == request_id and "method" not in message

        try:
            response = self._process.read_until(is_response, deadline)[-1]
        except ProcessEndedError as ended:
            raise UnusableServerError(str(ended)) from None
        if "result" not in response:
            raise UnusableServerError(str(response.get("error")))
        return response["result"]

    def _answer(self, events: list[Message]) -> Answer:
        text, usage = None, None
        for event in events:
            match event.get("method"), event.get("params"):
                case "item/completed", {"item": {"type": "agentMessage", "text": str(message)}}:
                    text = message
                case "thread/tokenUsage/updated", {"tokenUsage": {"total": dict(total)}}:
                    usage = Usage(total.get("inputTokens"), total.get("outputTokens"))
                case "model/rerouted", {"toModel": str(model)}:
                    self._require_model(model)
                case ("turn/completed", {"turn": {"error": dict(error)}}) | ("error", {"error": dict(error)}):
                    raise _failure(error)
        if text is None:
            raise refused()
        return Answer(text, "process", usage)

    def _require_model(self, model: str) -> None:
        if model != self._model:
            raise wrong_model(model, self._model, 'Set codex_cli_model to one that you may use, or judge = "none".')


def _failure(error: Message) -> Exception:
    said = " ".join(str(error[key]) for key in ("additionalDetails", "message", "codexErrorInfo") if error.get(key))
    if is_about_websockets(said):
        return WebSocketsRefusedError(said)
    return classify(said)
