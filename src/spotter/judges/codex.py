"""Codex's small model, through the user's own `codex exec`."""

import json
import tempfile
from pathlib import Path

from spotter.hosts.codex.config import servers_in_files
from spotter.judges import codex_exec
from spotter.judges.codex_exec import configured, features_off
from spotter.judges.protocol import Answer, Judge
from spotter.settings import Settings

# With any of these missing, the judge could act, or be sent the user's files.
_NO_REACH = [
    ("-s", "read-only"),
    *features_off("shell_tool", "view_image", "image_generation"),
    *configured('web_search="disabled"', 'developer_instructions=""', "project_doc_max_bytes=0"),
    *configured("skills.include_instructions=false"),
]
_SMALL_REQUEST = [
    *features_off("goals", "sleep_tool", "model_catalog_lookup"),
    *configured("include_permissions_instructions=false", "include_environment_context=false"),
    *configured("tools.experimental_request_user_input.enabled=false"),
]


class CodexJudge(Judge):
    def __init__(self, name: str, settings: Settings) -> None:
        self._exec = codex_exec.CodexExec(name)
        self._model, self._effort = settings.codex_cli_model, settings.codex_cli_reasoning_effort

    def ask(self, instructions: str, schema: str, document: str, seconds: float) -> Answer:
        with tempfile.TemporaryDirectory() as empty:
            # The real instructions go with the prompt, so they survive a Codex that rejects this setting.
            role = Path(empty, "role.md")
            role.write_text("Follow the user's instructions. Use no tools.", encoding="utf-8")
            chosen = configured(
                f"model_reasoning_effort={json.dumps(self._effort)}",
                f"model_instructions_file={json.dumps(str(role))}",
            )
            required = [("-m", self._model), *codex_exec.isolation(servers_in_files()), *_NO_REACH]
            prompt = instructions + "\n\n" + document.replace("$", "\\u0024")  # `$name` would pull in that skill.
            return self._exec.run(required, chosen + _SMALL_REQUEST, schema, prompt, Path(empty), seconds)

    def credential(self) -> str:
        return codex_exec.credential()
