"""One `codex app-server`, with a new thread for each question."""

import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Self

from spotter.hosts.codex.app_server import AppServer
from spotter.judges.codex_exec import Option, classify, is_about_websockets, require_codex
from spotter.judges.protocol import WAITING_ROLE, Answer, Question, child_environment, refused, wrong_model
from spotter.model import Usage
from spotter.support.processes import Message, ProcessEndedError

# After an error Codex would try again for longer than a verdict is of use, and the cause would be lost in a timeout.
_LAST_EVENTS = ("turn/completed", "error")


class WebSocketsRefusedError(Exception):
    """The question has reached no model."""


class CodexSession:
    """The next question's thread is started ahead of time."""

    def __init__(
        self,
        server: AppServer,
        folder: tempfile.TemporaryDirectory[str],
        model: str,
        are_options_current: Callable[[], bool],
    ) -> None:
        self.questions_asked = 0
        self._server = server
        self._folder = folder
        self._model = model
        self._are_options_current = are_options_current
        self._thread_request = 0

    @classmethod
    async def start(cls, model: str, current_options: Callable[[], list[Option]]) -> Self:
        options = current_options()
        # Unless it is strict, it passes over an isolating option that it no longer knows.
        flags = ["--strict-config", *itertools.chain(*options)]
        empty = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        server = await AppServer.start(require_codex(), flags, Path(empty.name), child_environment("codex-cli"))
        return cls(server, empty, model, lambda: current_options() == options)

    async def ask(self, question: Question) -> Answer:
        started = await self._server.result_of(self._thread_request or await self._start_thread())
        self._require_model(started["model"])
        thread = started["thread"]["id"]
        text = [{"type": "text", "text": question.as_one_message}]
        await self._server.call("turn/start", threadId=thread, outputSchema=question.schema, input=text)
        try:
            events = await self._server.process.read_until(lambda event: event.get("method") in _LAST_EVENTS)
        except ProcessEndedError as ended:
            raise classify(str(ended)) from None
        answer = self._answer(events)
        await self._server.send("thread/unsubscribe", threadId=thread)
        if self.is_usable():
            self._thread_request = await self._start_thread()
        return answer

    async def listed_models(self) -> list[str]:
        listing = await self._server.call("model/list")
        return [model["model"] for model in listing["data"]]

    def is_usable(self) -> bool:
        """Each thread reads the user's configuration afresh, and would start a server that was added to it."""
        return self._server.process.is_running and self._are_options_current()

    async def end(self) -> None:
        await self._server.process.end()
        self._folder.cleanup()

    async def _start_thread(self) -> int:
        return await self._server.send(
            "thread/start",
            model=self._model,
            ephemeral=True,
            sandbox="read-only",
            approvalPolicy="never",
            cwd=self._folder.name,
            baseInstructions=WAITING_ROLE,
        )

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
