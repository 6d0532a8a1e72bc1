"""A judge that asks Codex's small model, through the user's own `codex app-server` or else `codex exec`."""

import itertools
import json
import logging
import os
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

import anyio

from spotter.hosts.codex.app_server import AppServer, UnusableServerError
from spotter.hosts.codex.config import servers_in_files
from spotter.hosts.codex.launch import current_launch
from spotter.judges import codex_exec
from spotter.judges.base import (
    PROCESS_ROLE,
    Answer,
    Judge,
    JudgeError,
    Question,
    child_environment,
    refused,
    wrong_model,
)
from spotter.judges.codex_exec import Option, classify, configured, features_off, is_about_websockets, require_codex
from spotter.judges.host_bridge import HostBridge
from spotter.judges.prices import priced
from spotter.model import Usage
from spotter.settings import Settings
from spotter.support.processes import Message, ProcessEndedError
from spotter.support.tasks import Task, Tasks

log = logging.getLogger(__name__)

SMALL_MODEL_SUFFIX = "-luna"
LISTING_SECONDS = 5
IDLE_SECONDS = 600
QUESTIONS_PER_PROCESS = 40  # The app server's memory grows with each question.

# With any of these missing, the judge could act, or be sent the user's files.
_NO_ACCESS = [
    *features_off("shell_tool", "view_image", "image_generation", "memories"),
    *configured('web_search="disabled"', 'developer_instructions=""', "project_doc_max_bytes=0"),
    *configured("skills.include_instructions=false"),
]
# MCP servers are turned off by name, which misses a server that the user adds just as a thread starts. This variable
# stops Codex from starting any program at all.
_NO_PROGRAMS = {"CODEX_EXEC_SERVER_URL": "none"}
_SMALL_REQUEST = [
    *features_off("goals", "sleep_tool", "model_catalog_lookup"),
    *configured("include_permissions_instructions=false", "include_environment_context=false"),
    *configured("tools.experimental_request_user_input.enabled=false"),
    # The user's own choices for these would be inherited, and cost more.
    *configured('service_tier="default"', 'model_verbosity="low"', 'model_reasoning_summary="none"'),
]

# An error ends the wait: Codex would retry until the verdict is too late, and a timeout would hide the cause.
_LAST_EVENTS = ("turn/completed", "error")


class WebSocketsRefusedError(Exception):
    """The endpoint refuses WebSockets, so the question has reached no model."""


class CodexSession:
    """A running `codex app-server` process. It starts the thread for the next question ahead of time."""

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
        # Without --strict-config, Codex silently ignores an isolating option that it no longer knows.
        flags = ["--strict-config", *itertools.chain(*options)]
        empty = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        server = await AppServer.start(require_codex(), flags, Path(empty.name), _environment())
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
        """Whether the process runs with current options. With old ones, it would contact a newly added MCP server."""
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
            baseInstructions=PROCESS_ROLE,
        )

    def _answer(self, events: list[Message]) -> Answer:
        text = None
        usage = None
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


class WaitingSession:
    """Keeps one session waiting between questions, since starting one takes longer than a prompt should wait.

    A question that finds the session busy starts another. Only one session is kept, and never a failed one.
    """

    def __init__(self, start: Callable[[], Awaitable[CodexSession]], tasks: Tasks) -> None:
        self._start = start
        self._tasks = tasks
        self._waiting: CodexSession | None = None
        self._idle_timer: Task | None = None

    async def ask(self, question: Question) -> Answer:
        if self._waiting and not self._waiting.is_usable():
            self.end()
        session = self._take() or await self._start()
        session.questions_asked += 1
        try:
            answer = await session.ask(question)
        except BaseException:  # This includes cancellation by the time limit.
            self._tasks.start(session.end)
            raise
        self._keep(session)
        return answer

    def end(self) -> None:
        """End the waiting process. The next question starts one."""
        if session := self._take():
            self._tasks.start(session.end)

    def _take(self) -> CodexSession | None:
        if self._idle_timer:
            self._idle_timer.cancel()
        session = self._waiting
        self._waiting = None
        return session

    def _keep(self, session: CodexSession) -> None:
        if self._waiting or session.questions_asked >= QUESTIONS_PER_PROCESS or not session.is_usable():
            self._tasks.start(session.end)
            return
        self._waiting = session
        self._idle_timer = self._tasks.group.start_soon(self._end_when_idle)

    async def _end_when_idle(self) -> None:
        await anyio.sleep(IDLE_SECONDS)
        self.end()


class CodexJudge(Judge):
    def __init__(self, settings: Settings, bridge: HostBridge, tasks: Tasks) -> None:
        self._tasks = tasks
        self._model = settings.codex_cli_model
        self._may_change_model = self._model == Settings().codex_cli_model
        self._transport: list[Option] = []
        effort = configured(f"model_reasoning_effort={json.dumps(settings.codex_cli_reasoning_effort)}")
        self._optional = effort + _SMALL_REQUEST
        self._exec = codex_exec.CodexExec(_environment())
        self._server = WaitingSession(self._start_server, tasks)
        # The app server supports neither a profile nor CODEX_API_KEY.
        self._has_server = not current_launch().profile and not os.environ.get("CODEX_API_KEY")

    async def ask(self, question: Question) -> Answer:
        try:
            answer = await self._ask_once(question)
        except JudgeError as error:
            if error.failure != "no_access" or not await self._change_model():
                raise
            answer = await self._ask_once(question)
        return replace(answer, usage=priced(answer.usage, self._model))

    async def credential(self) -> str:
        return await codex_exec.credential()

    def close(self) -> None:
        self._server.end()

    async def _change_model(self) -> bool:
        """Switch to another small model that Codex lists. This is tried once, and not if the user chose the model."""
        if not self._may_change_model:
            return False
        self._may_change_model = False
        for model in await self._listed_models():
            if model.endswith(SMALL_MODEL_SUFFIX) and model != self._model:
                log.warning("Codex refuses %s, so the judge uses %s", self._model, model)
                self._model = model
                self._server.end()
                return True
        return False

    async def _listed_models(self) -> list[str]:
        session = await self._start_server()
        try:
            with anyio.move_on_after(LISTING_SECONDS), suppress(UnusableServerError):
                return await session.listed_models()
            return []
        finally:
            self._tasks.start(session.end)

    async def _ask_once(self, question: Question) -> Answer:
        if self._has_server:
            try:
                return await self._ask_server(question)
            except UnusableServerError as error:
                # The app server is experimental. `exec` is not, and it also finds out which option Codex rejects.
                log.warning("Codex's app server cannot be used: %s", error)
                self._has_server = False
        return await self._ask_exec(question)

    async def _start_server(self) -> CodexSession:
        return await CodexSession.start(self._model, self._server_options)

    def _server_options(self) -> list[Option]:
        provider = [*codex_exec.conversations_provider(), *self._transport]
        return [*provider, *_isolation(), *codex_exec.FEWER_REQUESTS, *self._optional]

    async def _ask_server(self, question: Question) -> Answer:
        try:
            return await self._server.ask(question)
        except WebSocketsRefusedError:
            self._transport = codex_exec.without_websockets()
        try:
            return await self._server.ask(question)
        except WebSocketsRefusedError as error:
            # An administrator's settings override ours. `exec` still works, as it waits until Codex turns to HTTPS.
            raise UnusableServerError(str(error)) from None

    async def _ask_exec(self, question: Question) -> Answer:
        if self._exec.were_websockets_refused:
            self._transport = codex_exec.without_websockets()
        with tempfile.TemporaryDirectory() as empty:
            role = Path(empty, "role.md")
            role.write_text(PROCESS_ROLE, encoding="utf-8")
            required = [("-m", self._model), ("-s", "read-only"), *self._transport, *_isolation()]
            optional = self._optional + configured(f"model_instructions_file={json.dumps(str(role))}")
            schema = json.dumps(question.schema)
            return await self._exec.run(required, optional, schema, question.as_one_message, Path(empty))


def _environment() -> dict[str, str]:
    return child_environment("codex-cli") | _NO_PROGRAMS


def _isolation() -> list[Option]:
    return codex_exec.isolation(servers_in_files()) + _NO_ACCESS
