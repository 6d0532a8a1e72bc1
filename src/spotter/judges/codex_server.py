"""One `codex app-server`, with a new thread for each question."""

import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import anyio

from spotter.judges.codex_exec import Option, classify, is_about_websockets, require_codex
from spotter.judges.protocol import WAITING_ROLE, Answer, Question, child_environment, refused, wrong_model
from spotter.model import Usage
from spotter.support.plugin_files import version
from spotter.support.processes import JsonProcess, Message, ProcessEndedError

# After an error Codex would try again for longer than a verdict is of use, and the cause would be lost in a timeout.
_LAST_EVENTS = ("turn/completed", "error")


class UnusableServerError(Exception):
    """It refused our options or our requests, before any question reached a model."""


class WebSocketsRefusedError(Exception):
    """The question has reached no model."""


class CodexSession:
    """The next question's thread is started ahead of time."""

    def __init__(
        self,
        process: JsonProcess,
        folder: tempfile.TemporaryDirectory[str],
        model: str,
        are_options_current: Callable[[], bool],
    ) -> None:
        self.questions_asked = 0
        self._process = process
        self._folder = folder
        self._model = model
        self._are_options_current = are_options_current
        self._ids = itertools.count(1)
        self._thread_request = 0

    @classmethod
    async def start(cls, model: str, current_options: Callable[[], list[Option]]) -> Self:
        options = current_options()
        # Unless it is strict, it passes over an isolating option that it no longer knows.
        command = [require_codex(), "app-server", "--strict-config", *itertools.chain(*options)]
        empty = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        process = await JsonProcess.start(command, Path(empty.name), child_environment("codex-cli"))
        session = cls(process, empty, model, lambda: current_options() == options)
        with anyio.CancelScope(shield=True):  # Nobody could end the process before it is returned.
            await session._request("initialize", clientInfo={"name": "spotter", "version": version()})
            await process.send({"method": "initialized"})
            await session._start_thread()
        return session

    async def ask(self, question: Question) -> Answer:
        started = await self._response_to(self._thread_request)
        self._require_model(started["model"])
        thread = started["thread"]["id"]
        text = [{"type": "text", "text": question.as_one_message}]
        turn_request = await self._request("turn/start", threadId=thread, outputSchema=question.schema, input=text)
        await self._response_to(turn_request)
        try:
            events = await self._process.read_until(lambda event: event.get("method") in _LAST_EVENTS)
        except ProcessEndedError as ended:
            raise classify(str(ended)) from None
        answer = self._answer(events)
        await self._request("thread/unsubscribe", threadId=thread)
        if self.is_usable():
            await self._start_thread()
        return answer

    async def listed_models(self) -> list[str]:
        listing = await self._response_to(await self._request("model/list"))
        return [model["model"] for model in listing["data"]]

    def is_usable(self) -> bool:
        """Each thread reads the user's configuration afresh, and would start a server that was added to it."""
        return self._process.is_running and self._are_options_current()

    async def end(self) -> None:
        await self._process.end()
        self._folder.cleanup()

    async def _start_thread(self) -> None:
        self._thread_request = await self._request(
            "thread/start",
            model=self._model,
            ephemeral=True,
            sandbox="read-only",
            approvalPolicy="never",
            cwd=self._folder.name,
            baseInstructions=WAITING_ROLE,
        )

    async def _request(self, method: str, **params: object) -> int:
        request_id = next(self._ids)
        await self._process.send({"id": request_id, "method": method, "params": params})
        return request_id

    async def _response_to(self, request_id: int) -> Any:
        def is_response(message: Message) -> bool:
            return message.get("id") == request_id and "method" not in message

        try:
            *_, response = await self._process.read_until(is_response)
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
