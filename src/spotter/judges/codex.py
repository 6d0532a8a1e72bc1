"""Codex's small model, through the user's own Codex: its app server if possible, or else `codex exec`."""

import json
import logging
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from spotter.hosts.codex.binary import current_launch
from spotter.hosts.codex.config import servers_in_files
from spotter.judges import codex_exec
from spotter.judges.codex_exec import Option, configured, features_off
from spotter.judges.codex_server import CodexSession, UnusableServerError, WebSocketsRefusedError
from spotter.judges.couriers import Couriers
from spotter.judges.protocol import WAITING_ROLE, Answer, Judge, JudgeError, Question, seconds_until
from spotter.judges.standby import Standby
from spotter.settings import Settings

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
    def __init__(self, name: str, settings: Settings, couriers: Couriers) -> None:
        self._name, self._model = name, settings.codex_cli_model
        self._may_change_model = self._model == Settings.model_fields["codex_cli_model"].default
        self._transport: list[Option] = []
        effort = configured(f"model_reasoning_effort={json.dumps(settings.codex_cli_reasoning_effort)}")
        self._optional = effort + _SMALL_REQUEST
        self._exec = codex_exec.CodexExec(name)
        self._standby = Standby(lambda: CodexSession(name, self._model, self._server_options))
        # The app server takes no profile, and does not read this key.
        self._has_server = not current_launch().profile and not os.environ.get("CODEX_API_KEY")

    def ask(self, question: Question, seconds: float) -> Answer:
        deadline = time.monotonic() + seconds
        try:
            return self._ask_once(question, seconds)
        except JudgeError as error:
            if error.failure != "no_access" or not self._change_model():
                raise
        return self._ask_once(question, seconds_until(deadline))

    def credential(self) -> str:
        return codex_exec.credential()

    def close(self) -> None:
        self._standby.close()

    def _change_model(self) -> bool:
        """To another small one that Codex lists. That is tried once, and never in place of the user's own choice."""
        if not self._may_change_model:
            return False
        self._may_change_model = False
        session, listed = CodexSession(self._name, self._model, self._server_options), []
        with suppress(UnusableServerError, TimeoutError):
            listed = session.listed_models(LISTING_SECONDS)
        session.end()
        others = [model for model in listed if model.endswith(SMALL_MODEL_SUFFIX) and model != self._model]
        if others:
            log.warning("Codex refuses %s, so the judge uses %s", self._model, others[0])
            self._model = others[0]
            self._standby.rest()
        return bool(others)

    def _ask_once(self, question: Question, seconds: float) -> Answer:
        if self._has_server:
            try:
                return self._ask_server(question, seconds)
            except UnusableServerError as error:  # It is experimental. `exec` also finds out which option is at fault.
                log.warning("Codex's app server cannot be used: %s", error)
                self._has_server = False
        return self._ask_exec(question, seconds)

    def _server_options(self) -> list[Option]:
        provider = [*codex_exec.conversations_provider(), *self._transport]
        return [*provider, *_isolation(), *codex_exec.THRIFT, *self._optional]

    def _ask_server(self, question: Question, seconds: float) -> Answer:
        deadline = time.monotonic() + seconds
        try:
            return self._standby.ask(question, seconds)
        except WebSocketsRefusedError:
            self._transport = codex_exec.without_websockets()
        try:
            return self._standby.ask(question, seconds_until(deadline))
        except WebSocketsRefusedError as error:  # An administrator's settings beat ours. `exec` waits its retries out.
            raise UnusableServerError(str(error)) from None

    def _ask_exec(self, question: Question, seconds: float) -> Answer:
        if self._exec.met_refused_websockets:
            self._transport = codex_exec.without_websockets()
        with tempfile.TemporaryDirectory() as empty:
            role = Path(empty, "role.md")
            role.write_text(WAITING_ROLE, encoding="utf-8")
            required = [("-m", self._model), ("-s", "read-only"), *self._transport, *_isolation()]
            optional = self._optional + configured(f"model_instructions_file={json.dumps(str(role))}")
            schema = json.dumps(question.schema)
            return self._exec.run(required, optional, schema, question.as_one_message, Path(empty), seconds)


def _isolation() -> list[Option]:
    return codex_exec.isolation(servers_in_files()) + _NO_REACH
