"""Codex's small model, through the user's own Codex: its app server if possible, or else `codex exec`."""

import json
import logging
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import anyio

from spotter.hosts.codex.app_server import UnusableServerError
from spotter.hosts.codex.binary import current_launch
from spotter.hosts.codex.config import servers_in_files
from spotter.judges import codex_exec
from spotter.judges.codex_exec import Option, configured, features_off
from spotter.judges.codex_server import CodexSession, WebSocketsRefusedError
from spotter.judges.host_bridge import HostBridge
from spotter.judges.protocol import WAITING_ROLE, Answer, Judge, JudgeError, Question
from spotter.judges.standby import WarmProcess
from spotter.settings import Settings
from spotter.support.tasks import Tasks

log = logging.getLogger(__name__)

SMALL_MODEL_SUFFIX = "-luna"
LISTING_SECONDS = 5

# With any of these missing, the judge could act, or be sent the user's files.
_NO_REACH = [
    *features_off("shell_tool", "view_image", "image_generation"),
    *configured('web_search="disabled"', 'developer_instructions=""', "project_doc_max_bytes=0"),
    *configured("skills.include_instructions=false"),
]
_SMALL_REQUEST = [
    *features_off("goals", "sleep_tool", "model_catalog_lookup"),
    *configured("include_permissions_instructions=false", "include_environment_context=false"),
    *configured("tools.experimental_request_user_input.enabled=false"),
    # The user's own choices for these would be inherited, and cost more.
    *configured('service_tier="default"', 'model_verbosity="low"', 'model_reasoning_summary="none"'),
]


class CodexJudge(Judge):
    def __init__(self, settings: Settings, bridge: HostBridge, tasks: Tasks) -> None:
        self._tasks = tasks
        self._model = settings.codex_cli_model
        self._may_change_model = self._model == Settings.model_fields["codex_cli_model"].default
        self._transport: list[Option] = []
        effort = configured(f"model_reasoning_effort={json.dumps(settings.codex_cli_reasoning_effort)}")
        self._optional = effort + _SMALL_REQUEST
        self._exec = codex_exec.CodexExec("codex-cli")
        self._server = WarmProcess(self._start_server, tasks)
        # The app server takes no profile, and does not read this key.
        self._has_server = not current_launch().profile and not os.environ.get("CODEX_API_KEY")

    async def ask(self, question: Question) -> Answer:
        try:
            return await self._ask_once(question)
        except JudgeError as error:
            if error.failure != "no_access" or not await self._change_model():
                raise
        return await self._ask_once(question)

    async def credential(self) -> str:
        return await codex_exec.credential()

    def close(self) -> None:
        self._server.end()

    async def _change_model(self) -> bool:
        """To another small one that Codex lists. That is tried once, and never in place of the user's own choice."""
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
            except UnusableServerError as error:  # It is experimental. `exec` also finds out which option is at fault.
                log.warning("Codex's app server cannot be used: %s", error)
                self._has_server = False
        return await self._ask_exec(question)

    async def _start_server(self) -> CodexSession:
        return await CodexSession.start(self._model, self._server_options)

    def _server_options(self) -> list[Option]:
        provider = [*codex_exec.conversations_provider(), *self._transport]
        return [*provider, *_isolation(), *codex_exec.THRIFT, *self._optional]

    async def _ask_server(self, question: Question) -> Answer:
        try:
            return await self._server.ask(question)
        except WebSocketsRefusedError:
            self._transport = codex_exec.without_websockets()
        try:
            return await self._server.ask(question)
        except WebSocketsRefusedError as error:  # An administrator's settings beat ours. `exec` waits its retries out.
            raise UnusableServerError(str(error)) from None

    async def _ask_exec(self, question: Question) -> Answer:
        if self._exec.met_refused_websockets:
            self._transport = codex_exec.without_websockets()
        with tempfile.TemporaryDirectory() as empty:
            role = Path(empty, "role.md")
            role.write_text(WAITING_ROLE, encoding="utf-8")
            required = [("-m", self._model), ("-s", "read-only"), *self._transport, *_isolation()]
            optional = self._optional + configured(f"model_instructions_file={json.dumps(str(role))}")
            schema = json.dumps(question.schema)
            return await self._exec.run(required, optional, schema, question.as_one_message, Path(empty))


def _isolation() -> list[Option]:
    return codex_exec.isolation(servers_in_files()) + _NO_REACH
